//! Pins, panes and proofs as the plain values from which Python builds its own.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use paneproof_core::process::Stored;
use paneproof_core::{self as core, Error, Pane, Pin, Proof, Seal};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyString, PyType};
use pyo3::{IntoPyObjectExt, intern};

use crate::error::Raise;
use crate::slots::Slots;

/// A `paneproof.Pin`.
pub struct PinArgument(pub Pin);

impl FromPyObject<'_, '_> for PinArgument {
    type Error = PyErr;

    fn extract(pin: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let py = pin.py();
        let seal = pin.getattr(intern!(py, "_seal"))?;
        let seal = seal.extract::<Option<&str>>()?.map(|seal| {
            Seal::parse(seal).ok_or_else(|| Error::Invalid("the pin's seal is damaged".into()))
        });
        let socket: Option<OsString> = pin.getattr(intern!(py, "socket_path"))?.extract()?;
        Ok(Self(Pin {
            pane_id: pin
                .getattr(intern!(py, "pane_id"))?
                .cast::<PyString>()?
                .to_string_lossy()
                .into(),
            pid: pin.getattr(intern!(py, "pid"))?.extract()?,
            owner: pin.getattr(intern!(py, "owner"))?.extract()?,
            socket: socket.map(PathBuf::from),
            seal: seal.transpose().raise(py)?,
        }))
    }
}

pub fn pins(arguments: Vec<PinArgument>) -> Vec<Pin> {
    arguments.into_iter().map(|argument| argument.0).collect()
}

pub type PinParts = (String, Option<i64>, Option<String>, Option<OsString>, Option<String>);

pub fn pin_parts(pin: Pin) -> PinParts {
    let (socket, seal) = (pin.socket.map(OsString::from), pin.seal.map(|seal| seal.to_string()));
    (pin.pane_id, pin.pid, pin.owner, socket, seal)
}

pub fn stored(process: &str) -> core::Result<Stored> {
    Stored::parse(process)
        .ok_or_else(|| Error::Invalid(format!("{process:?} is no stored process")))
}

/// UTF-8, with any other byte kept as Python keeps it in a file's name.
pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyString>> {
    PyString::from_encoded_object(
        &PyBytes::new(py, bytes),
        Some(c"utf-8"),
        Some(c"surrogateescape"),
    )
}

/// The answer that a pane came from, kept so that its pin is built only if it is wanted.
#[pyclass(frozen, module = "paneproof._native")]
pub struct Origin(Arc<core::Origin>);

#[pymethods]
impl Origin {
    fn pin(
        &self,
        py: Python<'_>,
        id: String,
        pid: u32,
        dead: bool,
        owner: Option<String>,
    ) -> PyResult<PinParts> {
        self.0.pin(id, pid, dead, owner).map(pin_parts).raise(py)
    }
}

/// Converts panes, and shares between neighbours what they have in common.
pub struct Panes<'a, 'py> {
    py: Python<'py>,
    names: &'a [Py<PyString>],
    origin: Option<Bound<'py, Origin>>,
}

impl<'a, 'py> Panes<'a, 'py> {
    pub fn new(py: Python<'py>, names: &'a [Py<PyString>]) -> Self {
        Self { py, names, origin: None }
    }

    /// A `paneproof.Pane`.
    pub fn build(&mut self, pane: &Pane) -> PyResult<Bound<'py, PyAny>> {
        let (py, row) = (self.py, &pane.row);
        let origin =
            match self.origin.take().filter(|last| Arc::ptr_eq(&last.get().0, &pane.origin)) {
                Some(last) => last,
                None => Bound::new(py, Origin(pane.origin.clone()))?,
            };
        let fields = PyDict::new(py);
        for (name, value) in self.names.iter().zip(&row.fields) {
            fields.set_item(name, text(py, value)?)?;
        }
        let slots =
            PANE.get(py).ok_or_else(|| PyRuntimeError::new_err("import paneproof first"))?;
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
        ];
        slots.build(py, &values)
    }
}

static PANE: PyOnceLock<Slots> = PyOnceLock::new();
const PANE_SLOTS: [&str; 9] =
    ["id", "pid", "dead", "exit_status", "session_id", "window_id", "owner", "fields", "_origin"];

/// Takes `paneproof.Pane`, so that this module need not import the API.
#[pyfunction]
pub fn build_panes_as(py: Python<'_>, cls: Bound<'_, PyType>) -> PyResult<()> {
    PANE.get_or_try_init(py, || Slots::of(cls, &PANE_SLOTS)).map(drop)
}

fn id(py: Python<'_>, sigil: u8, number: u32) -> PyResult<Bound<'_, PyString>> {
    let (mut text, mut digits) = ([sigil; 11], itoa::Buffer::new());
    let digits = digits.format(number).as_bytes();
    text[1..=digits.len()].copy_from_slice(digits);
    PyString::from_bytes(py, &text[..=digits.len()])
}

pub type ProofParts<'py> =
    (&'static str, Option<&'static str>, Option<String>, Option<Bound<'py, PyAny>>);

pub fn proof<'py>(
    py: Python<'py>,
    proof: &Proof,
    names: &[Py<PyString>],
) -> PyResult<ProofParts<'py>> {
    let pane = proof.pane().map(|pane| Panes::new(py, names).build(pane)).transpose()?;
    let detail =
        if let Proof::Unavailable(cause) = proof { Some(cause.detail.clone()) } else { None };
    Ok((proof.status(), proof.reason(), detail, pane))
}
