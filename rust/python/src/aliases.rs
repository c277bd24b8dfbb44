//! Bindings for key following. They also find out quickly what has changed between two inventories.

use std::mem::take;

use paneproof_core::aliases::{self, Plan, Record, Terminal};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::classes::{build, class, fields};
use crate::error::Raise;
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
    let stored = plan.stored.into_iter().map(|Record { terminal, source, target, places_left }| {
        let Terminal { id, exported, shown, connected } = terminal;
        Row { id, exported, shown, connected, source, target, places_left }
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

/// Returns the slots of `paneproof.Terminal`, in the order of [`Terminal`]'s fields.
pub fn terminal_slots(py: Python<'_>) -> PyResult<Slots> {
    Slots::of(class(py, "Terminal")?, &["id", "exported", "shown", "connected"])
}

/// A terminal's id and its two keys in one buffer, which is quick to compare.
///
/// Each of the three ends with the byte 0xff, or with 0xfe if the terminal is not connected.
/// Neither byte occurs in UTF-8.
#[derive(Clone, Default, PartialEq)]
struct Packed(Vec<u8>);

impl Packed {
    fn read(&mut self, slots: &Slots, terminal: &Bound<'_, PyAny>) -> PyResult<&Self> {
        let not_one = |_| PyTypeError::new_err("Each terminal must be a paneproof.Terminal.");
        let end = if slots.get(terminal, 3).map_err(not_one)?.is_truthy()? { 0xff } else { 0xfe };
        self.0.clear();
        for index in 0..3 {
            let text = slots.get(terminal, index)?;
            if index == 0 || !text.is_none() {
                self.0.extend_from_slice(text.extract::<&str>()?.as_bytes());
            }
            self.0.push(end);
        }
        Ok(self)
    }

    fn text(&self, index: usize) -> &str {
        let text = self.0.split(|&byte| byte >= 0xfe).nth(index).unwrap_or_default();
        std::str::from_utf8(text).unwrap_or_default()
    }

    fn id(&self) -> &str {
        self.text(0)
    }

    fn unpack(&self) -> Terminal {
        let key = |index| Some(self.text(index)).filter(|key| !key.is_empty()).map(String::from);
        let connected = self.0.last() == Some(&0xff);
        Terminal { id: self.id().into(), exported: key(1), shown: key(2), connected }
    }
}

/// The follower's terminals, and the inventory that they were last synced with.
#[pyclass(module = "paneproof._native")]
pub struct Aliases {
    core: aliases::Aliases,
    slots: Slots,
    /// The last inventory. Holding it keeps its frozen terminals alive, so an address identifies
    /// one.
    last_inventory: Option<Py<PyTuple>>,
    /// The address and the value of each terminal in the last inventory.
    listed: Vec<(usize, Packed)>,
    /// One object from the latest inventory that had new objects but was equal to `last_inventory`.
    /// Meeting this object again shows that the caller is passing those same objects.
    copy: Option<Py<PyAny>>,
}

#[pymethods]
impl Aliases {
    #[new]
    fn new(py: Python<'_>, records: Vec<Row>) -> PyResult<Self> {
        let record = |Row { id, exported, shown, connected, source, target, places_left }| Record {
            terminal: Terminal { id, exported, shown, connected },
            source,
            target,
            places_left,
        };
        let core = py.detach(|| aliases::Aliases::new(records.into_iter().map(record)));
        Ok(Self {
            core,
            slots: terminal_slots(py)?,
            last_inventory: None,
            listed: Vec::new(),
            copy: None,
        })
    }

    fn is_synced(slf: &Bound<'_, Self>, terminals: &Bound<'_, PyTuple>) -> PyResult<bool> {
        // Another thread may be in the middle of a sync.
        slf.try_borrow_mut().map_or(Ok(false), |mut this| this.equals_last_inventory(terminals))
    }

    fn sync<'py>(&mut self, terminals: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyDict>> {
        let py = terminals.py();
        let (removed, added) = self.replace_terminals(&terminals)?;
        let stored: Vec<String> = match self.last_inventory.replace(terminals.unbind()) {
            Some(_) => Vec::new(),
            None => self.core.ids().map(String::from).collect(),
        };
        let removed = removed.iter().map(Packed::id).chain(stored.iter().map(String::as_str));
        plan(py, self.core.sync(&removed.collect::<Vec<_>>(), &added).raise(py)?)
    }

    fn transfer<'py>(
        &mut self,
        py: Python<'py>,
        terminal: &str,
        key: &str,
    ) -> PyResult<Bound<'py, PyDict>> {
        plan(py, self.core.transfer(terminal, key).raise(py)?)
    }

    fn explain(&self, terminal: &str) -> String {
        self.core.explain(terminal)
    }
}

impl Aliases {
    /// Whether `terminals` equals the last inventory, and a sync with it would change nothing.
    fn equals_last_inventory(&mut self, terminals: &Bound<'_, PyTuple>) -> PyResult<bool> {
        let Some(last) = self.last_inventory.as_ref().filter(|_| self.core.is_settled()) else {
            return Ok(false);
        };
        let is_same_tuple = terminals.is(last);
        if is_same_tuple || terminals.len() != self.listed.len() {
            return Ok(is_same_tuple);
        }
        let (mut scratch, mut copy) = (Packed::default(), None);
        for (terminal, (address, packed)) in terminals.iter_borrowed().zip(&self.listed) {
            if terminal.as_ptr().addr() != *address {
                if scratch.read(&self.slots, &terminal)? != packed {
                    return Ok(false);
                }
                copy.get_or_insert(terminal);
            }
        }
        // If the same new objects are passed twice, they will probably be passed again. Remember
        // them, since comparing addresses is quicker than comparing values.
        if copy.is_some_and(|copy| {
            self.copy.replace(copy.to_owned().unbind()).is_some_and(|it| copy.is(it))
        }) {
            self.replace_terminals(terminals)?;
            self.last_inventory = Some(terminals.clone().unbind());
        }
        Ok(true)
    }

    /// Replaces the remembered terminals, and returns the ones that were removed and added.
    ///
    /// A terminal whose value or position has changed may be in both lists.
    fn replace_terminals(
        &mut self,
        terminals: &Bound<'_, PyTuple>,
    ) -> PyResult<(Vec<Packed>, Vec<Terminal>)> {
        let mut old = take(&mut self.listed).into_iter();
        let (mut removed, mut added, mut scratch) = (Vec::new(), Vec::new(), Packed::default());
        self.listed.reserve(terminals.len());
        for (index, terminal) in terminals.iter_borrowed().enumerate() {
            let address = terminal.as_ptr().addr();
            if old.as_slice().first().is_some_and(|next| next.0 == address) {
                self.listed.extend(old.next());
                continue;
            }
            let new = scratch.read(&self.slots, &terminal)?;
            let is_next = old.as_slice().first().is_some_and(|next| next.1 == *new);
            // If this terminal was moved in front of the next old one, do not search for it. The
            // search would count all the terminals in between as removed.
            let interrupts = || {
                let pair = old.as_slice().first().zip(terminals.get_borrowed_item(index + 1).ok());
                pair.is_some_and(|(next, following)| next.0 == following.as_ptr().addr())
            };
            let mut kept = None;
            if is_next || (self.core.has(new.id()) && !interrupts()) {
                for (_, packed) in old.by_ref() {
                    if packed == *new {
                        kept = Some(packed);
                        break;
                    }
                    let is_its_old_value = packed.id() == new.id();
                    removed.push(packed);
                    if is_its_old_value {
                        break;
                    }
                }
            }
            added.extend(kept.is_none().then(|| new.unpack()));
            self.listed.push((address, kept.unwrap_or_else(|| new.clone())));
        }
        removed.extend(old.map(|(_, packed)| packed));
        Ok((removed, added))
    }
}
