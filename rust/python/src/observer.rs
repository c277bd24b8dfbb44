//! Bindings for the observer, which is one wait on one occupant.

use paneproof_core::os::seconds;
use paneproof_core::proof::{Gone, Proof};
use paneproof_core::wait::{self, Observation, Subject};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::arguments::PinArgument;
use crate::callbacks;
use crate::client::Client;
use crate::error::{Raise, detached};
use crate::hub::{Hub, WakeupPipe};
use crate::values::{self, Value, text};

#[pyclass(module = "paneproof._native")]
pub struct Observer {
    inner: wait::Observer,
    /// Whether the screen in the last capture differs from the one before.
    #[pyo3(get)]
    has_changed: bool,
    /// Why the last capture failed, if it did.
    outage: Option<Proof>,
    end: Option<Gone>,
}

#[pymethods]
impl Observer {
    #[new]
    #[pyo3(signature = (hub, client, pin, *, subject, since, wakeup_pipe))]
    fn new(
        hub: &Bound<'_, Hub>,
        client: &Client,
        pin: PinArgument,
        subject: &str,
        since: Option<&str>,
        wakeup_pipe: Option<&WakeupPipe>,
    ) -> PyResult<Self> {
        let subject = match (subject, since.map(str::parse).transpose().raise(hub.py())?) {
            ("output", Some(mark)) => Subject::Output(mark),
            ("text", mark) => Subject::Text(mark),
            ("screen", _) => Subject::Screen,
            _ => Subject::Exit,
        };
        let wakeup_pipe = wakeup_pipe.map(|wakeup_pipe| wakeup_pipe.0.clone());
        let inner = wait::Observer::new(&hub.get().0, &client.core, pin.0, subject, wakeup_pipe);
        Ok(Self { inner, has_changed: false, outage: None, end: None })
    }

    #[getter]
    fn id(&self) -> u64 {
        self.inner.id()
    }

    fn set_filter(&mut self, searches: Vec<Py<PyAny>>) {
        self.inner.set_filter((!searches.is_empty()).then(|| callbacks::matcher(searches)));
    }

    fn due_in(&self) -> f64 {
        self.inner.due_in().map_or(f64::INFINITY, |time| time.as_secs_f64())
    }

    fn sleep(&self, py: Python<'_>, most: f64) -> PyResult<bool> {
        detached(py, || Ok(self.inner.sleep(seconds("timeout", most)?)))
    }

    fn capture(&mut self, py: Python<'_>, left: f64, may_share: bool) -> PyResult<()> {
        let observation =
            detached(py, || self.inner.capture(seconds("timeout", left)?, may_share))?;
        (self.has_changed, self.outage, self.end) = match observation {
            Observation::Known { has_changed, end } => (has_changed, None, end),
            Observation::Outage(cause) => (false, cause.proof(), None),
        };
        Ok(())
    }

    fn outage<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.outage.as_ref().map(|proof| values::proof(py, proof, &[])).transpose()
    }

    fn end<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let proof =
            |gone: &Gone| -> Value<'py> { values::proof(py, &Proof::Gone(gone.clone()), &[]) };
        self.end.as_ref().map(proof).transpose()
    }

    fn require_live(&self, py: Python<'_>) -> PyResult<()> {
        self.end.clone().map_or(Ok(()), |gone| Err(self.inner.not_live(gone))).raise(py)
    }

    fn text<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        text(py, self.inner.text())
    }

    fn screen<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        text(py, &self.inner.screen())
    }

    fn close(slf: &Bound<'_, Self>) {
        // A cancelled task may have left a capture running, which has the observer borrowed. The
        // observer then unregisters when it is dropped.
        slf.try_borrow().iter().for_each(|observer| observer.inner.unregister());
    }

    fn advance(&mut self) {
        self.inner.advance();
    }

    fn is_lost(&self) -> bool {
        self.inner.is_lost()
    }

    fn mark(&self) -> String {
        self.inner.mark().map(ToString::to_string).unwrap_or_default()
    }

    fn mark_after(&self, later: usize) -> String {
        self.inner.mark_after(later).map(|it| it.to_string()).unwrap_or_default()
    }
}
