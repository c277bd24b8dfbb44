//! Bindings for the client, with a method for each call on one server.
#![allow(clippy::too_many_arguments, reason = "these mirror Python's keyword arguments")]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use paneproof_core::aliases::Exports;
use paneproof_core::fault::Why;
use paneproof_core::identity::Pin;
use paneproof_core::input::Prompt;
use paneproof_core::kill::Job;
use paneproof_core::os::seconds;
use paneproof_core::proof::{self, Error, Result};
use paneproof_core::tmux::{Address, Settings};
use paneproof_core::{input, kill, output, panes, spawn};

use paneproof_core::watcher::Output;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::arguments::{
    Fields, InputLock, InputStyle, JobOptions, PinArgument, RespawnOptions, SpawnOptions,
    TypingOptions, pins, with_paths,
};
use crate::callbacks::{self, Journal};
use crate::classes::build;
use crate::error::{Raise, attached, check_signals, detached};
use crate::hub::Hub;
use crate::snapshot::{Snapshot, Source};
use crate::values::{self, Panes, Value, text};
use crate::wakeup::Wakeup;
use crate::watcher::Watcher;

#[pyclass(frozen, module = "paneproof._native")]
pub struct Client {
    pub core: proof::Client,
    exports: Arc<Exports>,
}

impl Client {
    fn source(&self, fields: Fields) -> Source {
        Source { client: self.core.clone(), exports: self.exports.clone(), fields }
    }
}

/// Runs `work` without the GIL, and converts the pin that it returns.
fn pinned<'py>(py: Python<'py>, work: impl FnOnce() -> Result<Pin> + Send) -> Value<'py> {
    values::pin(py, &detached(py, work)?)
}

/// Runs `launch` without the GIL, with this process as its caller.
fn launched<'py>(
    py: Python<'py>,
    (store, warn): (Option<Py<PyAny>>, Option<Py<PyAny>>),
    parent: Option<Vec<OsString>>,
    launch: impl FnOnce(spawn::Caller<'_>) -> Result<Pin> + Send,
) -> Value<'py> {
    // While the GIL is held, no other Python thread can change the environment.
    let variables = std::env::vars_os().collect();
    let warn = &|text: &str| {
        warn.iter().try_for_each(|warn| attached(|py| warn.call1(py, (text,)).map(drop)))
    };
    pinned(py, || {
        launch(spawn::Caller { variables, parent, store: &mut callbacks::store(store), warn })
    })
}

#[pymethods]
impl Client {
    #[new]
    #[pyo3(signature = (*, path, name, timeout, transport, binary, config_file))]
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
        Ok(Self { core: proof::Client::new(settings).raise(py)?, exports: Arc::default() })
    }

    #[getter]
    fn settings(&self) -> (OsString, f64, &'static str, OsString) {
        let Settings { timeout, transport, binary, .. } = self.core.settings();
        (self.socket_path(), timeout.as_secs_f64(), transport.name(), binary.clone())
    }

    #[getter]
    fn socket_path(&self) -> OsString {
        self.core.settings().address.path().into()
    }

    fn prove<'py>(&self, py: Python<'py>, pin: PinArgument) -> Value<'py> {
        values::proof(py, &detached(py, || proof::prove(&self.core, &pin.0))?, &[])
    }

    #[pyo3(signature = (pin, *, pid=None, owner=None))]
    fn require_live<'py>(
        &self,
        py: Python<'py>,
        pin: PinArgument,
        pid: Option<i64>,
        owner: Option<String>,
    ) -> Value<'py> {
        let client = &self.core;
        let narrowed = || proof::require_live(client, &proof::narrow(client, pin.0, pid, owner)?);
        Panes::new(py, &[]).build(&detached(py, narrowed)?)
    }

    fn require_not_being_killed<'py>(&self, py: Python<'py>, pin: PinArgument) -> Value<'py> {
        pinned(py, || panes::require_uncondemned(&self.core, &pin.0))
    }

    fn resolve_pin<'py>(&self, py: Python<'py>, pin: PinArgument) -> Value<'py> {
        pinned(py, || proof::resolve_pin(&self.core, &pin.0))
    }

    fn snapshot(
        &self,
        py: Python<'_>,
        fields: Fields,
        no_server_ok: bool,
    ) -> PyResult<Option<Snapshot>> {
        let found = detached(py, || {
            self.core.unless_no_server(no_server_ok, || self.core.snapshot(&fields.formats))
        })?;
        Ok(found.map(|inner| Snapshot { inner: inner.into(), source: self.source(fields) }))
    }

    #[pyo3(signature = (*, session, window, owner, no_server_ok, fields))]
    fn find<'py>(
        &self,
        py: Python<'py>,
        session: Option<&str>,
        window: Option<&str>,
        owner: Option<&str>,
        no_server_ok: bool,
        fields: Fields,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let found = detached(py, || {
            let find = || panes::find(&self.core, session, window, owner, &fields.formats);
            self.core.unless_no_server(no_server_ok, find)
        })?;
        Panes::new(py, &fields.names).build_all(found.as_ref().map_or(&[], |it| it.panes()))
    }

    #[pyo3(signature = (*, nearest))]
    fn whoami<'py>(&self, py: Python<'py>, nearest: bool) -> PyResult<Option<Bound<'py, PyAny>>> {
        let found = detached(py, || {
            let client = if nearest { panes::nearest(&self.core)? } else { self.core.clone() };
            Ok(panes::whoami(&client)?.map(|pane| pane.pin()).transpose()?)
        })?;
        found.map(|pin| values::pin(py, &pin)).transpose()
    }

    #[pyo3(signature = (*, key, variable, owner, program, witnesses))]
    fn adopt<'py>(
        &self,
        py: Python<'py>,
        key: &str,
        variable: &str,
        owner: Option<&str>,
        program: Option<OsString>,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let program = program.as_ref().and_then(|program| program.to_str());
        let found = detached(py, || {
            panes::adopt(&self.core, key, variable, owner, program, &pins(witnesses))
        })?;
        found.map(|pin| values::pin(py, &pin)).transpose()
    }

    fn processes<'py>(
        &self,
        py: Python<'py>,
        pin: PinArgument,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let family = detached(py, || panes::processes(&self.core, &pin.0))?;
        family.iter().map(|relative| values::process(py, relative)).collect()
    }

    fn key_of(&self, py: Python<'_>, pin: PinArgument) -> PyResult<String> {
        detached(py, || panes::key_of(&self.core, &pin.0))
    }

    fn end_commands(
        &self,
        py: Python<'_>,
        pin: PinArgument,
        pids: Vec<u32>,
        grace: f64,
    ) -> PyResult<Vec<u32>> {
        detached(py, || kill::end_members(&self.core, &pin.0, &pids, seconds("grace", grace)?))
    }

    fn members(&self, py: Python<'_>, pin: PinArgument) -> PyResult<Vec<String>> {
        let family = match py.detach(|| panes::processes(&self.core, &pin.0)) {
            Err(Error::Unavailable(cause)) if cause.why == Why::ProcessesHidden => Vec::new(),
            family => family.raise(py)?,
        };
        Ok(family.iter().map(|relative| relative.process.store()).collect())
    }

    #[pyo3(signature = (job, *, pid, grace, authorize))]
    fn kill<'py>(
        &self,
        job: &Bound<'py, PyDict>,
        pid: Option<i64>,
        grace: f64,
        authorize: Option<Py<PyAny>>,
    ) -> Value<'py> {
        let (py, options) = (job.py(), job.extract::<JobOptions>()?);
        let outcome = detached(py, || {
            let mut authorize = authorize.map(callbacks::authorize);
            let authorize = authorize.as_mut().map(|authorize| authorize as _);
            kill::kill(&self.core, options.try_into()?, pid, seconds("grace", grace)?, authorize)
        })?;
        values::outcome(py, &job.as_any().get_item("pin")?, &outcome)
    }

    #[pyo3(signature = (jobs, *, grace, journal))]
    fn teardown<'py>(
        &self,
        py: Python<'py>,
        jobs: Vec<Bound<'py, PyAny>>,
        grace: f64,
        journal: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let options =
            jobs.iter().map(|job| job.extract()).collect::<PyResult<Vec<JobOptions>>>()?;
        let outcomes = detached(py, || {
            let jobs = options.into_iter().map(Job::try_from).collect::<Result<Vec<_>>>()?;
            let mut journal = journal.map(Journal);
            let journal = journal.as_mut().map(|journal| journal as _);
            kill::teardown(&self.core, &jobs, seconds("grace", grace)?, journal)
        })?;
        let pairs = jobs.iter().zip(&outcomes);
        pairs.map(|(job, outcome)| values::outcome(py, &job.get_item("pin")?, outcome)).collect()
    }

    #[pyo3(signature = (targets, *, witnesses))]
    fn exempt(
        &self,
        py: Python<'_>,
        targets: Vec<PinArgument>,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<Vec<bool>> {
        let witnesses = pins(witnesses);
        detached(py, || targets.iter().map(|pin| kill::is_exempt(&pin.0, &witnesses)).collect())
    }

    #[pyo3(signature = (options, *, store, parent, warn))]
    fn spawn<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = with_paths)] options: SpawnOptions,
        store: Option<Py<PyAny>>,
        parent: Option<Vec<OsString>>,
        warn: Py<PyAny>,
    ) -> Value<'py> {
        launched(py, (store, Some(warn)), parent, |caller| {
            spawn::spawn(&self.core, &options.into(), caller)
        })
    }

    #[pyo3(signature = (pin, options, *, store, parent))]
    fn respawn<'py>(
        &self,
        py: Python<'py>,
        pin: PinArgument,
        #[pyo3(from_py_with = with_paths)] options: RespawnOptions,
        store: Option<Py<PyAny>>,
        parent: Option<Vec<OsString>>,
    ) -> Value<'py> {
        launched(py, (store, None), parent, |caller| {
            spawn::respawn(&self.core, &pin.0, &options.try_into()?, caller)
        })
    }

    #[pyo3(signature = (pin, *, owner, witnesses))]
    fn claim<'py>(
        &self,
        py: Python<'py>,
        pin: PinArgument,
        owner: Option<&str>,
        witnesses: Vec<PinArgument>,
    ) -> Value<'py> {
        pinned(py, || panes::claim(&self.core, &pin.0, owner, &pins(witnesses)))
    }

    fn send(
        &self,
        py: Python<'_>,
        pin: PinArgument,
        text: &str,
        typing: TypingOptions,
    ) -> PyResult<()> {
        detached(py, || input::send(&self.core, &pin.0, text, &typing.try_into()?))
    }

    #[pyo3(signature = (pin, keys, typing, *, lock=None))]
    fn press(
        &self,
        py: Python<'_>,
        pin: PinArgument,
        keys: Vec<String>,
        typing: TypingOptions,
        lock: Option<&InputLock>,
    ) -> PyResult<()> {
        detached(py, || input::press(&self.core, &pin.0, &keys, &typing.under(lock)?))
    }

    #[pyo3(signature = (
        hub, pin, text, typing, *, timeouts, ready=None, style=None, in_pieces=false, lock=None
    ))]
    fn submit<'py>(
        &self,
        hub: &Bound<'py, Hub>,
        pin: PinArgument,
        text: &str,
        typing: TypingOptions,
        timeouts: (f64, f64),
        ready: Option<Py<PyAny>>,
        style: Option<&InputStyle>,
        in_pieces: bool,
        lock: Option<&InputLock>,
    ) -> Value<'py> {
        let (py, hub) = (hub.py(), &hub.get().0);
        let receipt = detached(py, || {
            let mut is_ready = ready.map(callbacks::readiness);
            let prompt = Prompt {
                text,
                is_ready: is_ready.as_mut().map(|it| it as _),
                style: style.map(|it| &it.0),
                is_in_pieces: in_pieces,
                timeout: seconds("timeout", timeouts.0)?,
                patience: seconds("timeout", timeouts.1)?,
                typing: typing.under(lock)?,
            };
            input::submit(&self.core, hub, &pin.0, prompt)
        })?;
        Ok(build!(
            py,
            Receipt(
                evidence = "screen",
                enters = receipt.enters,
                mark = receipt.mark.to_string(),
                after = receipt.after.to_string()
            )
        ))
    }

    #[pyo3(signature = (pin, *, history, join, escapes, witnesses))]
    fn capture<'py>(
        &self,
        py: Python<'py>,
        pin: PinArgument,
        history: Option<u32>,
        join: bool,
        escapes: bool,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<Bound<'py, PyString>> {
        let witnesses = pins(witnesses);
        let capture = || panes::capture(&self.core, &pin.0, history, join, escapes, &witnesses);
        text(py, &detached(py, capture)?)
    }

    #[pyo3(signature = (pin, words, *, witnesses))]
    fn command<'py>(
        &self,
        py: Python<'py>,
        pin: PinArgument,
        words: Vec<OsString>,
        witnesses: Vec<PinArgument>,
    ) -> PyResult<Bound<'py, PyString>> {
        let words: Vec<_> = words.into_iter().map(OsString::into_vec).collect();
        text(py, &detached(py, || panes::command(&self.core, &pin.0, &words, &pins(witnesses)))?)
    }

    #[pyo3(signature = (pin, *, since))]
    fn read<'py>(&self, py: Python<'py>, pin: PinArgument, since: Option<&str>) -> Value<'py> {
        let reading = detached(py, || {
            output::read(&self.core, &pin.0, since.map(str::parse).transpose()?.as_ref())
        })?;
        reading_value(py, &reading)
    }

    fn read_many<'py>(
        &self,
        py: Python<'py>,
        wanted: Vec<(PinArgument, Option<String>)>,
    ) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
        let readings = detached(py, || {
            let parsed = |(pin, since): (PinArgument, Option<String>)| {
                Ok((pin.0, since.as_deref().map(str::parse).transpose()?))
            };
            let wanted = wanted.into_iter().map(parsed).collect::<proof::Result<Vec<_>>>()?;
            output::read_many(&self.core, &wanted)
        })?;
        readings.iter().map(|it| it.as_ref().map(|it| reading_value(py, it)).transpose()).collect()
    }

    #[pyo3(signature = (wakeup, *, refresh, fields, output, agents))]
    fn watch(
        &self,
        wakeup: Bound<'_, Wakeup>,
        refresh: f64,
        fields: Fields,
        output: bool,
        agents: bool,
    ) -> PyResult<Watcher> {
        // An agent's state is checked again only after its pane has printed, so that needs output
        // events too.
        let output = match (output, agents) {
            (true, _) => Output::AtOnce,
            (false, true) => Output::AtRefresh,
            (false, false) => Output::Never,
        };
        let refresh = seconds("refresh", refresh).raise(wakeup.py())?;
        Watcher::new(wakeup, self.source(fields), refresh, output, None)
    }

    fn diagnose<'py>(&self, py: Python<'py>) -> Value<'py> {
        let found = py.detach(|| self.core.diagnose());
        let (server, problem) = match found.server {
            Err(Error::Unavailable(cause)) => (None, Some(cause.to_string())),
            server => (Some(server.raise(py)?), None),
        };
        Ok(build!(
            py,
            Diagnosis(
                handles = found.handles,
                unique_ids = found.unique_ids,
                notices = found.notices,
                version = server.as_ref().map(|server| &server.version),
                is_direct = server.as_ref().is_some_and(|server| server.is_direct),
                is_visible = server.as_ref().is_some_and(|server| server.is_visible),
                problem = problem,
            )
        ))
    }
}

fn reading_value<'py>(py: Python<'py>, reading: &output::Reading) -> Value<'py> {
    let (text, mark) = (text(py, &reading.text)?, reading.mark.to_string());
    Ok(build!(py, Reading(text = text, mark = mark, lost = reading.is_lost)))
}
