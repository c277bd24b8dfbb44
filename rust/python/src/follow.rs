//! The key-following rule.

use paneproof_core::follow::{self, Plan, Record, Terminal};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::error::detached;

type Key = Option<String>;
type RecordParts = (String, Key, Key, bool, Key, Key, Vec<String>);
type MoveParts = (&'static str, String, String, Key);
type PlanParts = (Vec<MoveParts>, Vec<RecordParts>, Vec<String>, Vec<(String, &'static str)>);

fn plan_parts(plan: Plan) -> PlanParts {
    let moves = plan.moves.into_iter().map(|it| (it.kind, it.terminal, it.source, it.target));
    let stored = plan.stored.into_iter().map(|Record { terminal: it, source, target, left }| {
        (it.id, it.exported, it.shown, it.connected, source, target, left)
    });
    (moves.collect(), stored.collect(), plan.exited, plan.cleared)
}

/// Hands `read` the id, the two keys and the state of a `paneproof.Terminal`, without a copy.
fn with_parts<T>(
    terminal: &Bound<'_, PyAny>,
    read: impl FnOnce(&str, [Option<&str>; 2], bool) -> T,
) -> PyResult<T> {
    let py = terminal.py();
    let get = |name| terminal.getattr(name);
    let (id, connected) = (get(intern!(py, "id"))?, get(intern!(py, "connected"))?);
    let (exported, shown) = (get(intern!(py, "exported"))?, get(intern!(py, "shown"))?);
    let keys = [exported.extract::<Option<&str>>()?, shown.extract()?];
    Ok(read(
        id.extract()?,
        keys.map(|key| key.filter(|key| !key.is_empty())),
        connected.is_truthy()?,
    ))
}

/// A tuple of frozen terminals, and its copy in Rust.
#[pyclass(frozen, module = "paneproof._native")]
pub struct Inventory {
    given: Py<PyTuple>,
    terminals: Vec<Terminal>,
}

#[pymethods]
impl Inventory {
    #[new]
    fn new(terminals: Bound<'_, PyTuple>) -> PyResult<Self> {
        let copy = |id: &str, [exported, shown]: [Option<&str>; 2], connected| Terminal {
            id: id.into(),
            exported: exported.map(String::from),
            shown: shown.map(String::from),
            connected,
        };
        let copies = terminals
            .iter()
            .map(|terminal| with_parts(&terminal, copy))
            .collect::<PyResult<_>>()?;
        Ok(Self { given: terminals.unbind(), terminals: copies })
    }

    fn equals(&self, terminals: &Bound<'_, PyTuple>) -> PyResult<bool> {
        let given = self.given.bind(terminals.py());
        if given.is(terminals) || given.len() != terminals.len() {
            return Ok(given.is(terminals));
        }
        for ((new, old), copy) in
            terminals.iter_borrowed().zip(given.iter_borrowed()).zip(&self.terminals)
        {
            let is_copy = |id: &str, keys: [Option<&str>; 2], connected| {
                id == copy.id
                    && keys == [copy.exported.as_deref(), copy.shown.as_deref()]
                    && connected == copy.connected
            };
            if !new.is(old) && !with_parts(&new, is_copy)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// One state of the follower's store.
#[pyclass(frozen, module = "paneproof._native")]
pub struct Aliases(Vec<Record>);

#[pymethods]
impl Aliases {
    #[new]
    fn new(records: Vec<RecordParts>) -> Self {
        let record = |(id, exported, shown, connected, source, target, left)| Record {
            terminal: Terminal { id, exported, shown, connected },
            source,
            target,
            left,
        };
        Self(records.into_iter().map(record).collect())
    }

    fn plan(&self, py: Python<'_>, inventory: &Inventory) -> PyResult<PlanParts> {
        detached(py, || follow::plan(&self.0, &inventory.terminals).map(plan_parts))
    }

    fn transfer(&self, py: Python<'_>, terminal: &str, key: &str) -> PyResult<PlanParts> {
        detached(py, || follow::transfer(&self.0, terminal, key).map(plan_parts))
    }

    fn explain(&self, terminal: &str) -> String {
        follow::explain(&self.0, terminal)
    }
}
