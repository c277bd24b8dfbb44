//! Bindings for the input lock, and for a command that was entered in a shell.

use std::path::PathBuf;

use paneproof_core::input::{self, DraftCheck, ShellCommand};
use paneproof_core::os::seconds;
use paneproof_core::proof;
use pyo3::prelude::*;

use crate::arguments::{InputLock, PinArgument, pins};
use crate::client::Client;
use crate::error::detached;
use crate::values::{self, Value};

#[pymethods]
impl InputLock {
    #[new]
    fn new(py: Python<'_>, client: &Client, pin: PinArgument, patience: f64) -> PyResult<Self> {
        let take = || input::InputLock::within(&client.core, &pin.0, seconds("timeout", patience)?);
        Ok(Self(detached(py, take)?.into()))
    }

    #[getter]
    fn is_held(&self) -> bool {
        self.slot().is_some()
    }

    fn close(&self) {
        *self.slot() = None;
    }
}

#[pyclass(module = "paneproof._native")]
pub struct RunningCommand {
    inner: input::RunningCommand,
    client: proof::Client,
    drafts: DraftCheck,
}

impl RunningCommand {
    fn of(inner: input::RunningCommand, client: &Client) -> Self {
        Self { inner, client: client.core.clone(), drafts: DraftCheck::default() }
    }
}

#[pymethods]
impl RunningCommand {
    #[staticmethod]
    fn enter(
        py: Python<'_>,
        client: &Client,
        pin: PinArgument,
        text: &[u8],
        witnesses: Vec<PinArgument>,
        timeout: f64,
    ) -> PyResult<Self> {
        let entered = detached(py, || {
            let (witnesses, timeout) = (&pins(witnesses), seconds("timeout", timeout)?);
            input::enter(&client.core, &pin.0, &ShellCommand { text, witnesses, timeout })
        });
        Ok(Self::of(entered?, client))
    }

    #[staticmethod]
    fn find(
        py: Python<'_>,
        client: &Client,
        pin: PinArgument,
        record: Option<&str>,
    ) -> PyResult<Option<Self>> {
        let found = match record {
            Some(record) => input::RunningCommand::parse(record.as_bytes(), &pin.0),
            None => detached(py, || input::RunningCommand::latest(&client.core, &pin.0))?,
        };
        Ok(found.map(|inner| Self::of(inner, client)))
    }

    #[getter]
    fn pin<'py>(&self, py: Python<'py>) -> Value<'py> {
        values::pin(py, &self.inner.pin)
    }

    #[getter]
    fn record(&self) -> String {
        self.inner.value()
    }

    #[getter]
    fn nonce(&self) -> &str {
        &self.inner.nonce
    }

    #[getter]
    fn mark(&self) -> &str {
        &self.inner.mark
    }

    #[getter]
    fn shell(&self) -> &str {
        &self.inner.shell
    }

    #[getter]
    fn ends_pane(&self) -> bool {
        self.inner.ends_pane
    }

    #[getter]
    fn file(&self) -> Option<PathBuf> {
        self.inner.file(&self.client)
    }

    fn is_being_copied(&self, py: Python<'_>) -> bool {
        py.detach(|| self.inner.is_being_copied())
    }

    fn stop_copying(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.inner.stop_copying(&self.client))
    }

    fn is_abandoned(&mut self, py: Python<'_>, silence: f64) -> PyResult<bool> {
        detached(py, || {
            self.inner.is_abandoned(&self.client, &mut self.drafts, seconds("silence", silence)?)
        })
    }
}
