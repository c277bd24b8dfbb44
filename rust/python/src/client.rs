//! The client.
#![allow(clippy::too_many_arguments, reason = "these mirror Python's keyword arguments")]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use paneproof_core::actions::{Debt, Job, Outcome, Place, Program, Spawn, Typing};
use paneproof_core::tmux::{Address, Settings};
use paneproof_core::{self as core, Pane, Pin, Why, seconds};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::convert::{self, Panes, PinArgument, PinParts, ProofParts, pin_parts, pins, text};
use crate::error::{Raise, attached, check_signals, detached};
use crate::snapshot::{Fields, Snapshot, panes};
use crate::watch::Watcher;

type ProgramParts = (Option<Vec<OsString>>, Vec<(String, Option<OsString>)>, Option<PathBuf>);
type JobParts = (PinArgument, Vec<PinArgument>, bool, Vec<String>, Option<String>);
type OutcomeParts = (&'static str, Option<&'static str>, Vec<u32>);
type DiagnosisParts = (bool, bool, bool, Option<(String, bool, bool)>, Option<String>);

fn program((argv, env, cwd): ProgramParts) -> Program {
    Program { argv, env, cwd }
}

fn outcome_parts(outcome: Outcome) -> OutcomeParts {
    let (status, reason) = outcome.status();
    (status, reason, outcome.survivors)
}

fn store_with(store: &Option<Py<PyAny>>) -> impl FnMut(&Pin) -> core::Result<()> {
    move |pin| {
        store
            .iter()
            .try_for_each(|store| attached(|py| store.call1(py, pin_parts(pin.clone())).map(drop)))
    }
}

#[pyclass(frozen, module = "paneproof._native")]
pub struct Client(core::Client);

#[pymethods]
impl Client {
    #[new]
    fn new(
        py: Python<'_>,
        path: Option<PathBuf>,
        name: Option<OsString>,
        timeout: f64,
        transport: &str,
        binary: PathBuf,
        config_file: Option<PathBuf>,
    ) -> PyResult<Self> {
        let settings = Settings {
            address: Address::find(path.as_deref(), name.as_deref()).raise(py)?,
            timeout: seconds("timeout", timeout).raise(py)?,
            transport: transport.parse().raise(py)?,
            binary: binary.into(),
            config_file,
            interrupt: check_signals,
        };
        core::Client::new(settings).map(Self).raise(py)
    }

    #[getter]
    fn socket_path(&self) -> OsString {
        self.0.settings().address.path().into()
    }

    fn prove<'py>(&self, py: Python<'py>, pin: PinArgument) -> PyResult<ProofParts<'py>> {
        convert::proof(py, &detached(py, || self.0.prove(&pin.0))?, &[])
    }

    fn require_live<'py>(
        &self,
        py: Python<'py>,
        pin: PinArgument,
        pid: Option<i64>,
        owner: Option<String>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let pane = detached(py, || self.0.require_live(&self.0.narrow(pin.0, pid, owner)?))?;
        Panes::new(py, &[]).build(&pane)
    }

    fn freeze(&self, py: Python<'_>, pin: PinArgument) -> PyResult<PinParts> {
        detached(py, || self.0.freeze(&pin.0).map(pin_parts))
    }

    fn snapshot(&self, py: Python<'_>, fields: Vec<(Py<PyString>, String)>) -> PyResult<Snapshot> {
        let fields = Fields::new(fields);
        let inner = detached(py, || self.0.snapshot(&fields.formats))?.into();
        Ok(Snapshot { client: self.0.clone(), inner, fields })
    }

    fn find(
        &self,
        py: Python<'_>,
        session: Option<&str>,
        window: Option<&str>,
        owner: Option<&str>,
        no_server_ok: bool,
    ) -> PyResult<Vec<Py<PyAny>>> {
        match py.detach(|| self.0.find(session, window, owner)) {
            Err(core::Error::Unavailable(cause)) if no_server_ok && cause.why == Why::NoServer => {
                Ok(Vec::new())
            }
            found => panes(py, found.raise(py)?.panes(), &[]),
        }
    }

    fn whoami(&self, py: Python<'_>, nearest: bool) -> PyResult<Option<PinParts>> {
        detached(py, || {
            let client = if nearest { self.0.nearest()? } else { self.0.clone() };
            client.whoami()?.map(|pane| pane.pin().map(pin_parts)).transpose()
        })
    }

    fn adopt(
        &self,
        py: Python<'_>,
        key: String,
        variable: String,
        owner: Option<&str>,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<Option<PinParts>> {
        detached(py, || Ok(self.0.adopt(&(key, variable), owner, &pins(witnesses))?.map(pin_parts)))
    }

    fn kill(
        &self,
        py: Python<'_>,
        pin: PinArgument,
        pid: Option<i64>,
        witnesses: Vec<PinArgument>,
        authorize: Option<Py<PyAny>>,
        reap: bool,
        grace: f64,
        allow_self: bool,
    ) -> PyResult<OutcomeParts> {
        detached(py, || {
            let grace = seconds("grace", grace)?;
            let pin = self.0.narrow(pin.0, pid, None)?;
            let job = Job { pin, witnesses: pins(witnesses), reap, allow_self, ..Job::default() };
            let mut authorize = authorize.as_ref().map(|authorize| {
                move |pane: &Pane| {
                    attached(|py| {
                        authorize.bind(py).call1((Panes::new(py, &[]).build(pane)?,))?.extract()
                    })
                }
            });
            self.0
                .kill(job, grace, authorize.as_mut().map(|authorize| authorize as _))
                .map(outcome_parts)
        })
    }

    fn teardown(
        &self,
        py: Python<'_>,
        jobs: Vec<JobParts>,
        replay: bool,
        grace: f64,
        commit: Option<Py<PyAny>>,
    ) -> PyResult<Vec<OutcomeParts>> {
        let job = |(pin, witnesses, reap, members, command): JobParts| {
            let members = members
                .iter()
                .map(|member| convert::stored(member))
                .collect::<core::Result<_>>()?;
            let debt = replay.then_some(Debt { command });
            Ok(Job {
                pin: pin.0,
                witnesses: pins(witnesses),
                reap,
                allow_self: false,
                members,
                debt,
            })
        };
        detached(py, || {
            let jobs = jobs.into_iter().map(job).collect::<core::Result<Vec<_>>>()?;
            let outcomes = self.0.teardown(&jobs, seconds("grace", grace)?, &mut |begun| {
                let Some(commit) = &commit else { return Ok(Vec::new()) };
                let stored = begun.into_iter().map(|(index, members)| {
                    (index, members.into_iter().map(|member| member.store()).collect::<Vec<_>>())
                });
                attached(|py| commit.bind(py).call1((stored.collect::<Vec<_>>(),))?.extract())
            })?;
            Ok(outcomes.into_iter().map(outcome_parts).collect())
        })
    }

    fn is_exempt(
        &self,
        py: Python<'_>,
        pin: PinArgument,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<bool> {
        detached(py, || self.0.is_exempt(&pin.0, &pins(witnesses)))
    }

    fn spawn(
        &self,
        py: Python<'_>,
        what: ProgramParts,
        owner: Option<String>,
        key: Option<(String, String)>,
        remain_on_exit: bool,
        history_limit: Option<u32>,
        session: Option<String>,
        new_session: Option<bool>,
        window_name: Option<String>,
        size: Option<(u32, u32)>,
        split: Option<PinArgument>,
        direction: String,
        length: Option<String>,
        witnesses: Vec<PinArgument>,
        store: Option<Py<PyAny>>,
    ) -> PyResult<PinParts> {
        let split = split.map(|pin| pin.0);
        let place = Place { session, new_session, window_name, size, split, direction, length };
        let spawn = Spawn {
            program: program(what),
            place,
            owner,
            key,
            remain_on_exit,
            history_limit,
            witnesses: pins(witnesses),
        };
        detached(py, || self.0.spawn(&spawn, &mut store_with(&store)).map(pin_parts))
    }

    fn respawn(
        &self,
        py: Python<'_>,
        pin: PinArgument,
        what: ProgramParts,
        witnesses: Vec<PinArgument>,
        store: Option<Py<PyAny>>,
    ) -> PyResult<PinParts> {
        detached(py, || {
            self.0
                .respawn(&pin.0, &program(what), &pins(witnesses), &mut store_with(&store))
                .map(pin_parts)
        })
    }

    fn claim(
        &self,
        py: Python<'_>,
        pin: PinArgument,
        owner: Option<&str>,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<PinParts> {
        detached(py, || self.0.claim(&pin.0, owner, &pins(witnesses)).map(pin_parts))
    }

    fn send(
        &self,
        py: Python<'_>,
        pin: PinArgument,
        text: &str,
        enter_after: Option<f64>,
        bracketed: bool,
        expect_command: Option<String>,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<()> {
        detached(py, || {
            let enter_after = enter_after.map(|delay| seconds("enter_delay", delay)).transpose()?;
            self.0.send(
                &pin.0,
                text,
                &Typing { enter_after, bracketed, expect_command },
                &pins(witnesses),
            )
        })
    }

    fn press(
        &self,
        py: Python<'_>,
        pin: PinArgument,
        keys: Vec<String>,
        expect_command: Option<&str>,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<()> {
        detached(py, || self.0.press(&pin.0, &keys, expect_command, &pins(witnesses)))
    }

    fn capture<'py>(
        &self,
        py: Python<'py>,
        pin: PinArgument,
        history: Option<u32>,
        join: bool,
        escapes: bool,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<Bound<'py, PyString>> {
        text(
            py,
            &detached(py, || self.0.capture(&pin.0, history, join, escapes, &pins(witnesses)))?,
        )
    }

    fn command<'py>(
        &self,
        py: Python<'py>,
        pin: PinArgument,
        words: Vec<OsString>,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<Bound<'py, PyString>> {
        let words: Vec<_> = words.into_iter().map(OsString::into_vec).collect();
        text(py, &detached(py, || self.0.command(&pin.0, &words, &pins(witnesses)))?)
    }

    fn watch(
        &self,
        py: Python<'_>,
        refresh: f64,
        fields: Vec<(Py<PyString>, String)>,
    ) -> PyResult<Watcher> {
        let fields = Fields::new(fields);
        let watcher = detached(py, || self.0.watch(seconds("refresh", refresh)?, &fields.formats))?;
        Watcher::new(watcher, self.0.clone(), fields).raise(py)
    }

    fn diagnose(&self, py: Python<'_>) -> PyResult<DiagnosisParts> {
        let found = py.detach(|| self.0.diagnose());
        let (server, problem) = match found.server {
            Err(core::Error::Unavailable(cause)) => (None, Some(cause.to_string())),
            server => (Some(server.raise(py)?), None),
        };
        Ok((found.handles, found.unique_ids, found.notices, server, problem))
    }
}
