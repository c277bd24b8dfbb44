//! A registry of the API's Python classes, so that Rust can build their instances by name.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyType};

fn registry(py: Python<'_>) -> &Bound<'_, PyDict> {
    static CLASSES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    CLASSES.get_or_init(py, || PyDict::new(py).unbind()).bind(py)
}

/// Registers a class. This decorates each Python class whose instances are built in Rust.
#[pyfunction]
pub fn register(cls: Bound<'_, PyType>) -> PyResult<Bound<'_, PyType>> {
    registry(cls.py()).set_item(cls.name()?, &cls).and(Ok(cls))
}

pub fn class<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyType>> {
    if !registry(py).contains(name)? {
        py.import("paneproof._exports")?;
    }
    let class = registry(py).get_item(name)?;
    Ok(class
        .ok_or_else(|| PyRuntimeError::new_err(format!("The class {name} is not registered.")))?
        .cast_into()?)
}

/// Builds a dict of named fields, as in `fields!(py, id = 1, owner = "a")`.
macro_rules! fields {
    ($py:expr $(, $name:ident = $value:expr)* $(,)?) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(pyo3::intern!($py, stringify!($name)), $value)?;)*
        fields
    }};
}

/// Builds an instance of a registered class, as in `build!(py, Gone(reason = "absent"))`.
macro_rules! build {
    ($py:expr, $class:ident($($fields:tt)*)) => {
        $crate::classes::class($py, stringify!($class))?
            .call((), Some(&$crate::classes::fields!($py, $($fields)*)))?
    };
}

pub(crate) use {build, fields};
