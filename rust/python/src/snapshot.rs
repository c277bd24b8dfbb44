//! Snapshots.

use std::sync::Arc;

use paneproof_core::tmux::rows::PaneId;
use paneproof_core::{self as core, Pane};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::convert::{self, Panes, PinArgument, ProofParts};
use crate::error::detached;
use crate::follow::Inventory;

type TerminalParts = (String, Option<String>, Option<String>, bool);

/// The names of a caller's fields, and their formats.
#[derive(Clone, Default)]
pub struct Fields {
    pub names: Arc<[Py<PyString>]>,
    pub formats: Arc<[String]>,
}

impl Fields {
    pub fn new(pairs: Vec<(Py<PyString>, String)>) -> Self {
        let (names, formats): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        Self { names: names.into(), formats: formats.into() }
    }
}

pub fn panes(py: Python<'_>, panes: &[Pane], names: &[Py<PyString>]) -> PyResult<Vec<Py<PyAny>>> {
    let mut converter = Panes::new(py, names);
    panes.iter().map(|pane| Ok(converter.build(pane)?.unbind())).collect()
}

#[pyclass(frozen, module = "paneproof._native")]
pub struct Snapshot {
    pub client: core::Client,
    pub inner: Arc<core::Snapshot>,
    pub fields: Fields,
}

#[pymethods]
impl Snapshot {
    fn __len__(&self) -> usize {
        self.inner.panes().len()
    }

    fn panes(&self, py: Python<'_>) -> PyResult<Vec<Py<PyAny>>> {
        panes(py, self.inner.panes(), &self.fields.names)
    }

    fn pane<'py>(&self, py: Python<'py>, id: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        let pane = PaneId::parse(id.as_bytes()).and_then(|id| self.inner.get(id));
        pane.map(|pane| Panes::new(py, &self.fields.names).build(pane)).transpose()
    }

    fn prove<'py>(&self, py: Python<'py>, pin: PinArgument) -> PyResult<ProofParts<'py>> {
        convert::proof(
            py,
            &detached(py, || self.client.prove_in(&self.inner, &pin.0))?,
            &self.fields.names,
        )
    }

    fn terminals(
        &self,
        py: Python<'_>,
        exported: &str,
        shown: &str,
        known: Option<&Inventory>,
    ) -> PyResult<(Option<Vec<TerminalParts>>, Option<Starting>)> {
        let index = self.fields.names.iter().position(|name| name.bind(py) == shown);
        let missing = || {
            core::Error::Invalid(format!("{shown:?} is not among the fields; add it to fields="))
        };
        let found = detached(py, || {
            self.client.terminals(&self.inner, exported, index.ok_or_else(missing)?)
        })?;
        let is_new = known.is_none_or(|known| known.terminals != found.terminals);
        let terminals =
            found.terminals.into_iter().map(|it| (it.id, it.exported, it.shown, it.connected));
        Ok((is_new.then(|| terminals.collect()), found.starting.map(Starting)))
    }
}

#[pyclass(frozen, module = "paneproof._native")]
pub struct Starting(core::Starting);

#[pymethods]
impl Starting {
    fn is_unchanged(&self, py: Python<'_>) -> bool {
        py.detach(|| self.0.is_unchanged())
    }
}
