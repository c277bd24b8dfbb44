//! A base class for context managers whose cleanup Ctrl-C cannot skip.
//!
//! Python may run a signal handler as it enters any function, so an `__exit__` that is written in
//! Python can be interrupted before its first line. This class's `__exit__` calls `_finish` and
//! then `_release`, and calls `_release` again if that raises.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

#[pyclass(frozen, subclass, module = "paneproof._native")]
pub struct Finally;

#[pymethods]
impl Finally {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<'_, PyTuple>, _kwargs: Option<&Bound<'_, PyDict>>) -> Self {
        Self
    }

    #[pyo3(signature = (_kind, error, _trace, /))]
    fn __exit__(
        slf: &Bound<'_, Self>,
        _kind: &Bound<'_, PyAny>,
        error: &Bound<'_, PyAny>,
        _trace: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let finished = slf.call_method1("_finish", (error,));
        let released = slf.call_method0("_release");
        if released.is_err() {
            slf.call_method0("_release")?;
        }
        finished.and(released).map(drop)
    }
}
