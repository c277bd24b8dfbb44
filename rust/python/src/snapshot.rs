//! Bindings for a snapshot, and for the inventory of terminals that is made from it.

use std::sync::Arc;

use paneproof_core::aliases::{self, Exports};
use paneproof_core::identity;
use paneproof_core::proof::{self, Client, Error};
use paneproof_core::tmux::PaneId;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::aliases::terminal_slots;
use crate::arguments::{Fields, PinArgument};
use crate::classes::build;
use crate::error::{Raise, detached};
use crate::values::{self, Panes, Value};

/// The client that a snapshot came from, and the fields that were asked for.
#[derive(Clone)]
pub struct Source {
    pub client: Client,
    pub exports: Arc<Exports>,
    pub fields: Fields,
}

#[pyclass(frozen, module = "paneproof._native")]
pub struct Snapshot {
    pub inner: Arc<identity::Snapshot>,
    pub source: Source,
}

#[pymethods]
impl Snapshot {
    fn __len__(&self) -> usize {
        self.inner.panes().len()
    }

    fn panes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        Panes::new(py, &self.source.fields.names).build_all(self.inner.panes())
    }

    fn pane<'py>(&self, py: Python<'py>, id: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        let pane = PaneId::parse(id.as_bytes()).and_then(|id| self.inner.get(id));
        pane.map(|pane| Panes::new(py, &self.source.fields.names).build(pane)).transpose()
    }

    fn prove<'py>(&self, py: Python<'py>, pin: PinArgument) -> Value<'py> {
        let proof = detached(py, || proof::prove_in(&self.source.client, &self.inner, &pin.0))?;
        values::proof(py, &proof, &self.source.fields.names)
    }

    fn terminals<'py>(
        &self,
        py: Python<'py>,
        exported: &str,
        shown: &str,
        mut known: Option<PyRefMut<'_, Inventory>>,
    ) -> Value<'py> {
        let index = self.source.fields.names.iter().position(|name| name.bind(py) == shown);
        let missing = || {
            Error::Invalid(format!(
                "shown={shown:?} is not the name of one of the snapshot's fields. Add it to the \
                 fields argument of snapshot or watch."
            ))
        };
        let index = index.ok_or_else(missing).raise(py)?;
        let core = known.as_mut().and_then(|known| known.core.take());
        let mut core = core.unwrap_or_else(|| aliases::Inventory::new(exported, index));
        let has_changed = detached(py, || core.update(&self.inner, &self.source.exports))?;
        let pause = core.pause().map(|pause| pause.as_secs_f64());
        let Some(known) = &mut known else {
            return Ok(build!(py, Exported(terminals = objects(py, &mut core)?, pause = pause)));
        };
        if has_changed {
            known.terminals = PyTuple::new(py, objects(py, &mut core)?)?.unbind();
        }
        known.core = Some(core);
        Ok(build!(py, Exported(terminals = py.None(), pause = pause)))
    }
}

/// Returns the `Terminal` object of each pane. Only those that have changed are built anew.
fn objects<'py>(
    py: Python<'py>,
    inventory: &mut aliases::Inventory<Py<PyAny>>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let (slots, terminals) = (terminal_slots(py)?, inventory.terminals());
    let mut objects = Vec::with_capacity(terminals.len());
    for (terminal, cached) in terminals {
        if cached.is_none() {
            let values = [
                terminal.id.as_str().into_bound_py_any(py)?,
                terminal.exported.as_deref().into_bound_py_any(py)?,
                terminal.shown.as_deref().into_bound_py_any(py)?,
                terminal.connected.into_bound_py_any(py)?,
            ];
            *cached = Some(slots.build(py, &values)?.unbind());
        }
        objects.extend(cached.as_ref().map(|object| object.bind(py).clone()));
    }
    Ok(objects)
}

/// The cache that `Snapshot.terminals` keeps between snapshots, for one environment variable and
/// field.
#[pyclass(module = "paneproof._native")]
pub struct Inventory {
    core: Option<aliases::Inventory<Py<PyAny>>>,
    #[pyo3(get)]
    terminals: Py<PyTuple>,
}

#[pymethods]
impl Inventory {
    #[new]
    fn new(py: Python<'_>) -> Self {
        Self { core: None, terminals: PyTuple::empty(py).unbind() }
    }
}
