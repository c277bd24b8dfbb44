//! Snapshots.

use std::sync::Arc;

use paneproof_core::aliases::{self, Exports};
use paneproof_core::identity;
use paneproof_core::proof::{self, Client, Error};
use paneproof_core::tmux::PaneId;
use pyo3::prelude::*;

use crate::aliases::Inventory;
use crate::arguments::{Fields, PinArgument};
use crate::classes::build;
use crate::error::detached;
use crate::values::{self, Panes, Value};

/// Where a snapshot came from, and what was asked for.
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
        known: Option<&Inventory>,
    ) -> Value<'py> {
        let index = self.source.fields.names.iter().position(|name| name.bind(py) == shown);
        let missing =
            || Error::Invalid(format!("{shown:?} is not among the fields; add it to fields="));
        let found = detached(py, || {
            self.source.exports.terminals(&self.inner, exported, index.ok_or_else(missing)?)
        })?;
        let terminal = |it: &aliases::Terminal| {
            let (id, exported, shown) = (&it.id, &it.exported, &it.shown);
            Ok(build!(
                py,
                Terminal(id = id, exported = exported, shown = shown, connected = it.connected)
            ))
        };
        let is_new = known.is_none_or(|known| known.terminals != found.terminals);
        let terminals = is_new.then(|| found.terminals.iter().map(terminal).collect());
        let terminals: Option<PyResult<Vec<_>>> = terminals;
        Ok(build!(
            py,
            Exported(terminals = terminals.transpose()?, starting = found.starting.map(Starting))
        ))
    }
}

#[pyclass(frozen, module = "paneproof._native")]
pub struct Starting(aliases::Starting);

#[pymethods]
impl Starting {
    fn is_unchanged(&self, py: Python<'_>) -> bool {
        py.detach(|| self.0.is_unchanged())
    }
}
