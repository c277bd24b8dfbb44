//! The key-following rule.

use paneproof_core::aliases::{self, Plan, Record, Terminal};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::classes::{build, class, fields};
use crate::error::detached;
use crate::slots::Slots;

/// A row of the follower's store.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct Row {
    id: String,
    exported: Option<String>,
    shown: Option<String>,
    connected: bool,
    source: Option<String>,
    target: Option<String>,
    places_left: Vec<String>,
}

fn plan(py: Python<'_>, plan: Plan) -> PyResult<Bound<'_, PyDict>> {
    let moves = plan.moves.into_iter().map(|it| {
        Ok(build!(
            py,
            Move(kind = it.kind, terminal = it.terminal, source = it.source, target = it.target)
        ))
    });
    let stored = plan.stored.into_iter().map(|Record { terminal, source, target, left }| {
        let Terminal { id, exported, shown, connected } = terminal;
        Row { id, exported, shown, connected, source, target, places_left: left }
    });
    let cleared =
        plan.cleared.into_iter().map(|(key, origin)| Ok(fields!(py, key = key, origin = origin)));
    Ok(fields!(
        py,
        moves = moves.collect::<PyResult<Vec<_>>>()?,
        stored = stored.collect::<Vec<_>>(),
        exited = plan.exited,
        cleared = cleared.collect::<PyResult<Vec<_>>>()?,
    ))
}

const TERMINAL_SLOTS: [&str; 4] = ["id", "exported", "shown", "connected"];

/// Hands `read` the id, the two keys and the state of a `paneproof.Terminal`, without a copy.
fn with_parts<T>(
    slots: &Slots,
    terminal: &Bound<'_, PyAny>,
    read: impl FnOnce(&str, [Option<&str>; 2], bool) -> T,
) -> PyResult<T> {
    let get = |index| slots.get(terminal, index);
    let (id, exported, shown, connected) = (get(0)?, get(1)?, get(2)?, get(3)?);
    let keys = [exported.extract::<Option<&str>>()?, shown.extract()?];
    Ok(read(
        id.extract()?,
        keys.map(|key| key.filter(|key| !key.is_empty())),
        connected.is_truthy()?,
    ))
}

/// Appends a terminal to `packed`. 0xff and 0xfe are in no UTF-8 text.
fn pack(packed: &mut Vec<u8>, id: &str, keys: [Option<&str>; 2], connected: bool) {
    for text in [id, keys[0].unwrap_or_default(), keys[1].unwrap_or_default()] {
        packed.extend_from_slice(text.as_bytes());
        packed.push(if connected { 0xff } else { 0xfe });
    }
}

/// A tuple of frozen terminals, and its copy in Rust.
#[pyclass(frozen, module = "paneproof._native")]
pub struct Inventory {
    #[pyo3(get)]
    given: Py<PyTuple>,
    pub terminals: Vec<Terminal>,
    /// The same in one run of memory, so that comparing it misses no cache.
    packed: Vec<u8>,
    slots: Slots,
}

#[pymethods]
impl Inventory {
    #[new]
    fn new(terminals: Bound<'_, PyTuple>) -> PyResult<Self> {
        let (slots, mut packed) =
            (Slots::of(class(terminals.py(), "Terminal")?, &TERMINAL_SLOTS)?, Vec::new());
        let mut copy = |id: &str, keys: [Option<&str>; 2], connected| {
            pack(&mut packed, id, keys, connected);
            let [exported, shown] = keys.map(|key| key.map(String::from));
            Terminal { id: id.into(), exported, shown, connected }
        };
        let copies = terminals
            .iter()
            .map(|terminal| with_parts(&slots, &terminal, &mut copy))
            .collect::<PyResult<_>>()?;
        Ok(Self { given: terminals.unbind(), terminals: copies, packed, slots })
    }

    fn equals(&self, terminals: &Bound<'_, PyTuple>) -> PyResult<bool> {
        let given = self.given.bind(terminals.py());
        if given.len() != terminals.len() {
            return Ok(false);
        }
        if given.is(terminals)
            || terminals.iter_borrowed().zip(given.iter_borrowed()).all(|(new, old)| new.is(old))
        {
            return Ok(true);
        }
        let mut packed = Vec::with_capacity(self.packed.len());
        for terminal in terminals.iter_borrowed() {
            with_parts(&self.slots, &terminal, |id, keys, connected| {
                pack(&mut packed, id, keys, connected)
            })?;
        }
        Ok(packed == self.packed)
    }
}

/// One state of the follower's store.
#[pyclass(frozen, module = "paneproof._native")]
pub struct Aliases(Vec<Record>);

#[pymethods]
impl Aliases {
    #[new]
    fn new(records: Vec<Row>) -> Self {
        let record = |Row { id, exported, shown, connected, source, target, places_left }| Record {
            terminal: Terminal { id, exported, shown, connected },
            source,
            target,
            left: places_left,
        };
        Self(records.into_iter().map(record).collect())
    }

    fn plan<'py>(&self, py: Python<'py>, inventory: &Inventory) -> PyResult<Bound<'py, PyDict>> {
        plan(py, detached(py, || aliases::plan(&self.0, &inventory.terminals))?)
    }

    fn transfer<'py>(
        &self,
        py: Python<'py>,
        terminal: &str,
        key: &str,
    ) -> PyResult<Bound<'py, PyDict>> {
        plan(py, detached(py, || aliases::transfer(&self.0, terminal, key))?)
    }

    fn explain(&self, terminal: &str) -> String {
        aliases::explain(&self.0, terminal)
    }
}
