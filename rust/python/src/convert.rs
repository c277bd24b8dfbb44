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
use pyo3::{IntoPyObjectExt, ffi, intern};

use crate::error::Raise;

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

    /// A `paneproof.Pane`. Its slots are filled here: `__init__` would double the cost.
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
        let class =
            PANE.get(py).ok_or_else(|| PyRuntimeError::new_err("import paneproof first"))?;
        let built = Slots::new(class.bind(py))?;
        built.set(intern!(py, "id"), id(py, b'%', row.id.0)?)?;
        built.set(intern!(py, "pid"), row.pid)?;
        built.set(intern!(py, "dead"), pane.is_dead())?;
        built.set(intern!(py, "exit_status"), pane.exit_status())?;
        built.set(intern!(py, "session_id"), id(py, b'$', row.session)?)?;
        built.set(intern!(py, "window_id"), id(py, b'@', row.window)?)?;
        built.set(intern!(py, "owner"), &row.owner)?;
        built.set(intern!(py, "fields"), fields)?;
        built.set(intern!(py, "_origin"), &*self.origin.insert(origin))?;
        Ok(built.0)
    }
}

static PANE: PyOnceLock<Py<PyType>> = PyOnceLock::new();

/// Takes `paneproof.Pane`, so that this module need not import the API.
#[pyfunction]
pub fn build_panes_as(py: Python<'_>, cls: Py<PyType>) {
    PANE.get_or_init(py, || cls);
}

fn id(py: Python<'_>, sigil: u8, number: u32) -> PyResult<Bound<'_, PyString>> {
    let (mut text, mut digits) = ([sigil; 11], itoa::Buffer::new());
    let digits = digits.format(number).as_bytes();
    text[1..=digits.len()].copy_from_slice(digits);
    PyString::from_bytes(py, &text[..=digits.len()])
}

/// A frozen object under construction: `object.__new__` and `object.__setattr__`.
struct Slots<'py>(Bound<'py, PyAny>);

#[allow(unsafe_code, reason = "pyo3 has no safe way past a class's own __setattr__")]
impl<'py> Slots<'py> {
    fn new(class: &Bound<'py, PyType>) -> PyResult<Self> {
        // SAFETY: `class` is a live type, and the call returns a new reference or sets an error.
        unsafe {
            Bound::from_owned_ptr_or_err(
                class.py(),
                ffi::PyType_GenericAlloc(class.as_type_ptr(), 0),
            )
        }
        .map(Self)
    }

    fn set(&self, name: &Bound<'py, PyString>, value: impl IntoPyObject<'py>) -> PyResult<()> {
        let value = value.into_bound_py_any(name.py())?;
        // SAFETY: all three are live objects, and no reference is stolen.
        match unsafe {
            ffi::PyObject_GenericSetAttr(self.0.as_ptr(), name.as_ptr(), value.as_ptr())
        } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(name.py())),
        }
    }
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
