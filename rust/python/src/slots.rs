//! Builds and reads the API's frozen Python values directly through their slots.
//!
//! Calling `__init__` would double the cost of building a value. Looking each attribute up by its
//! name would double the cost of reading one.

#![allow(unsafe_code, reason = "pyo3 has no safe way to call a descriptor's own functions")]

use std::ffi::c_void;
use std::mem::transmute;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi::{self, descrgetfunc, descrsetfunc};
use pyo3::prelude::*;
use pyo3::types::PyType;

/// A Python class, and the descriptors of its slots in the order that was given to [`Slots::of`].
pub struct Slots {
    class: Py<PyType>,
    slots: Vec<Slot>,
}

impl Slots {
    pub fn of(class: Bound<'_, PyType>, names: &[&str]) -> PyResult<Self> {
        let slots = names.iter().map(|name| Slot::of(&class, name)).collect::<PyResult<_>>()?;
        Ok(Self { class: class.unbind(), slots })
    }

    /// Returns a new instance, with one of `values` in each slot.
    pub fn build<'py>(
        &self,
        py: Python<'py>,
        values: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyAny>> {
        let class = self.class.bind(py).as_type_ptr();
        // SAFETY: `class` is a live type, and the call returns a new reference or sets an error.
        let object =
            unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyType_GenericAlloc(class, 0)) }?;
        self.slots.iter().zip(values).try_for_each(|(slot, value)| slot.set(&object, value))?;
        Ok(object)
    }

    /// Returns the value in slot number `index`. Raises `TypeError` for an object of another class.
    pub fn get<'py>(
        &self,
        object: &Bound<'py, PyAny>,
        index: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.slots[index].get(object)
    }
}

struct Slot {
    descriptor: Py<PyAny>,
    get: descrgetfunc,
    set: descrsetfunc,
}

impl Slot {
    fn of(class: &Bound<'_, PyType>, name: &str) -> PyResult<Self> {
        let descriptor = class.getattr(name)?;
        let kind = descriptor.get_type();
        // SAFETY: `kind` is a live type. Each of its two entries is null, which becomes `None`, or
        // a function of the type that it is given here.
        let functions = unsafe {
            let entry = |id| ffi::PyType_GetSlot(kind.as_type_ptr(), id);
            transmute::<*mut c_void, Option<descrgetfunc>>(entry(ffi::Py_tp_descr_get))
                .zip(transmute::<*mut c_void, Option<descrsetfunc>>(entry(ffi::Py_tp_descr_set)))
        };
        let (get, set) =
            functions.ok_or_else(|| PyTypeError::new_err(format!("{name} is not a slot")))?;
        Ok(Self { descriptor: descriptor.unbind(), get, set })
    }

    fn get<'py>(&self, object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (descriptor, class) = (self.descriptor.as_ptr(), object.get_type_ptr().cast());
        // SAFETY: all three are live objects. The call returns a new reference or sets an error.
        unsafe {
            Bound::from_owned_ptr_or_err(
                object.py(),
                (self.get)(descriptor, object.as_ptr(), class),
            )
        }
    }

    fn set(&self, object: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        // SAFETY: all three are live objects, and no reference is stolen.
        match unsafe { (self.set)(self.descriptor.as_ptr(), object.as_ptr(), value.as_ptr()) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(object.py())),
        }
    }
}
