//! Converts the core's values into the API's Python objects.

use std::ffi::OsString;
use std::sync::Arc;

use paneproof_core::fault::Unavailable;
use paneproof_core::identity::{self, Pane, Pin};
use paneproof_core::kill::Outcome;
use paneproof_core::panes::{self, Relative};
use paneproof_core::proof::Proof;
use paneproof_core::watcher::Event;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyString, PyTuple};

use crate::arguments::PinArgument;
use crate::classes::{build, class};
use crate::error::{check_signals, detached};
use crate::failure;
use crate::slots::Slots;

pub type Value<'py> = PyResult<Bound<'py, PyAny>>;

pub fn pin<'py>(py: Python<'py>, pin: &Pin) -> Value<'py> {
    Ok(build!(
        py,
        Pin(
            pane_id = &pin.pane_id,
            pid = pin.pid,
            owner = &pin.owner,
            socket_path = pin.socket.as_ref().map(OsString::from),
            _seal = pin.seal.map(|seal| seal.to_string()),
        )
    ))
}

pub fn outcome<'py>(py: Python<'py>, pin: &Bound<'py, PyAny>, outcome: &Outcome) -> Value<'py> {
    Ok(build!(
        py,
        Outcome(
            pin = pin,
            status = outcome.status(),
            reason = outcome.reason(),
            survivors = PyTuple::new(py, &outcome.remains.survivors)?,
            spared = PyTuple::new(py, &outcome.remains.spared)?,
        )
    ))
}

pub fn process<'py>(py: Python<'py>, relative: &Relative) -> Value<'py> {
    let argv = relative.argv.iter().map(|word| text(py, word)).collect::<PyResult<Vec<_>>>()?;
    Ok(build!(
        py,
        Process(
            pid = relative.entry.pid,
            parent = relative.entry.parent,
            argv = PyTuple::new(py, argv)?,
            foreground = relative.entry.foreground,
            stopped = relative.entry.stopped,
            shared = relative.is_shared,
        )
    ))
}

/// Decodes UTF-8. Invalid bytes become lone surrogates, as they do in Python's file names.
pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyString>> {
    PyString::from_encoded_object(
        &PyBytes::new(py, bytes),
        Some(c"utf-8"),
        Some(c"surrogateescape"),
    )
}

/// The reply from tmux that a pane came from. A `Pane` keeps it, to get its pin and key on demand.
#[pyclass(frozen, module = "paneproof._native")]
pub struct Origin(Arc<identity::Origin>);

#[pymethods]
impl Origin {
    fn exported_key(&self, py: Python<'_>, pin: PinArgument) -> PyResult<Option<String>> {
        detached(py, || {
            let key = panes::exported_key(&pin.0, check_signals)?;
            if key.is_none() {
                self.0.note_no_key();
            }
            Ok(key)
        })
    }
    fn pin<'py>(
        &self,
        py: Python<'py>,
        id: String,
        pid: u32,
        dead: bool,
        owner: Option<String>,
    ) -> Value<'py> {
        pin(
            py,
            &self
                .0
                .pin(id, pid, dead, owner)
                .map_err(|it| failure::exception(py, &it.into(), None))?,
        )
    }
}

/// Converts panes. Consecutive panes from the same reply share one [`Origin`] object.
pub struct Panes<'a, 'py> {
    py: Python<'py>,
    names: &'a [Py<PyString>],
    origin: Option<Bound<'py, Origin>>,
}

impl<'a, 'py> Panes<'a, 'py> {
    pub fn new(py: Python<'py>, names: &'a [Py<PyString>]) -> Self {
        Self { py, names, origin: None }
    }

    pub fn build_all(&mut self, panes: &[Pane]) -> PyResult<Vec<Bound<'py, PyAny>>> {
        panes.iter().map(|pane| self.build(pane)).collect()
    }

    /// Builds a `paneproof.Pane`.
    pub fn build(&mut self, pane: &Pane) -> PyResult<Bound<'py, PyAny>> {
        self.build_with(pane, true)
    }

    /// Builds a `paneproof.Pane`. With `may_read_key`, a pane that has no key tag reads its key
    /// from its process on demand.
    fn build_with(&mut self, pane: &Pane, may_read_key: bool) -> PyResult<Bound<'py, PyAny>> {
        let (py, row) = (self.py, &pane.row);
        let origin =
            match self.origin.take().filter(|last| Arc::ptr_eq(&last.get().0, &pane.origin)) {
                Some(last) => last,
                None => Bound::new(py, Origin(pane.origin.clone()))?,
            };
        let key = match &row.key {
            None if may_read_key => origin.clone().into_any(),
            key => key.as_deref().into_bound_py_any(py)?,
        };
        let fields = PyDict::new(py);
        for (name, value) in self.names.iter().zip(&row.fields) {
            fields.set_item(name, text(py, value)?)?;
        }
        let slots = PANE.get_or_try_init(py, || Slots::of(class(py, "Pane")?, &PANE_SLOTS))?;
        let values: [_; PANE_SLOTS.len()] = [
            id(py, b'%', row.id.0)?.into_any(),
            row.pid.into_bound_py_any(py)?,
            pane.is_dead().into_bound_py_any(py)?,
            pane.exit_status().into_bound_py_any(py)?,
            id(py, b'$', row.session)?.into_any(),
            id(py, b'@', row.window)?.into_any(),
            row.owner.as_deref().into_bound_py_any(py)?,
            fields.into_any(),
            self.origin.insert(origin).clone().into_any(),
            pane.exit_signal().into_bound_py_any(py)?,
            key,
        ];
        slots.build(py, &values)
    }
}

static PANE: PyOnceLock<Slots> = PyOnceLock::new();
const PANE_SLOTS: [&str; 11] = [
    "id",
    "pid",
    "dead",
    "exit_status",
    "session_id",
    "window_id",
    "owner",
    "fields",
    "_origin",
    "exit_signal",
    "_key",
];

fn id(py: Python<'_>, sigil: u8, number: u32) -> PyResult<Bound<'_, PyString>> {
    let (mut text, mut digits) = ([sigil; 11], itoa::Buffer::new());
    let digits = digits.format(number).as_bytes();
    text[1..=digits.len()].copy_from_slice(digits);
    PyString::from_bytes(py, &text[..=digits.len()])
}

pub fn unavailable<'py>(py: Python<'py>, cause: &Unavailable) -> Value<'py> {
    static SLOTS: PyOnceLock<Slots> = PyOnceLock::new();
    let slots = SLOTS
        .get_or_try_init(py, || Slots::of(class(py, "Unavailable")?, &["reason", "detail"]))?;
    slots.build(py, &[cause.why.code(), &cause.detail].map(|it| PyString::new(py, it).into_any()))
}

/// Builds a `paneproof.Event` whose server is `tmux`, without running any Python code.
pub fn event<'py>(
    panes: &mut Panes<'_, 'py>,
    event: &Event,
    tmux: &Bound<'py, PyAny>,
) -> Value<'py> {
    static SLOTS: PyOnceLock<Slots> = PyOnceLock::new();
    const NAMES: [&str; 6] = ["kind", "pane", "before", "cause", "tmux", "agent"];
    let py = panes.py;
    let mut built = |pane: &Option<Pane>, may_read_key| {
        pane.as_ref().map(|pane| panes.build_with(pane, may_read_key)).transpose()
    };
    let values: [_; NAMES.len()] = [
        Some(PyString::new(py, event.kind.code()).into_any()),
        built(&event.pane, true)?,
        built(&event.before, !event.had_no_key)?,
        event.cause.as_ref().map(|cause| unavailable(py, cause)).transpose()?,
        Some(tmux.clone()),
        None,
    ];
    let slots = SLOTS.get_or_try_init(py, || Slots::of(class(py, "Event")?, &NAMES))?;
    slots.build(py, &values.map(|value| value.unwrap_or_else(|| py.None().into_bound(py))))
}

pub fn proof<'py>(py: Python<'py>, proof: &Proof, names: &[Py<PyString>]) -> Value<'py> {
    let pane = proof.pane().map(|pane| Panes::new(py, names).build(pane)).transpose()?;
    Ok(match proof {
        Proof::Live(_) => build!(py, Live(pane = pane)),
        Proof::Gone(_) => build!(py, Gone(reason = proof.reason(), pane = pane)),
        Proof::Changed(..) => build!(py, Changed(reason = proof.reason(), pane = pane)),
        Proof::Unavailable(cause) => unavailable(py, cause)?,
    })
}
