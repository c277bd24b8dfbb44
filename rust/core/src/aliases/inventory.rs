//! The key that each pane's process exports, read from its real environment.

use std::sync::Mutex;

use foldhash::HashMap;

use super::terminal::Terminal;
use crate::identity::Snapshot;
use crate::identity::program::{Read, STARTING, exported, value};
use crate::os::{self, Process};
use crate::proof::Result;

/// What has been read of each occupant, by variable. Only keys are kept: a process without one may
/// yet `exec` a program that has it.
#[derive(Default)]
pub struct Exports(Mutex<HashMap<String, HashMap<Process, String>>>);

/// A snapshot's panes as terminals.
pub struct Inventory {
    /// One for each pane. A dead one is not connected.
    pub terminals: Vec<Terminal>,
    /// Unless the inventory is final, what may yet change it.
    pub starting: Option<Starting>,
}

/// The processes that may still be on the way to their programs, and what was read of each.
pub struct Starting {
    variable: String,
    reads: Vec<(Process, Read)>,
}

impl Starting {
    /// Whether the same snapshot would still give the same inventory. Reads no other process.
    pub fn is_unchanged(&self) -> bool {
        let now = os::now();
        self.reads.iter().all(|(process, read)| match read {
            _ if is_final(*process, read, now) => false,
            // Whose value it is gets checked when it differs, and again before it is kept.
            Some(before) => {
                let environment = os::environment(process.pid).ok().flatten();
                value(&environment.unwrap_or_default(), &self.variable) == *before
            }
            None => exported(*process, &self.variable).is_none(),
        })
    }
}

/// Whether a `read` that was made no earlier than the tick `now` can be kept.
fn is_final(process: Process, read: &Read, now: u64) -> bool {
    read.is_some() && process.age(now) > STARTING
}

impl Exports {
    /// The terminals of `snapshot`, exporting `variable` and shown under its field number `shown`.
    pub fn terminals(
        &self,
        snapshot: &Snapshot,
        variable: &str,
        shown: usize,
    ) -> Result<Inventory> {
        // Never waited for: a forked child may have inherited the lock held.
        let mut exports = self.0.try_lock().ok();
        let mut before =
            exports.as_mut().and_then(|exports| exports.remove(variable)).unwrap_or_default();
        let (mut kept, mut reads, now) = (HashMap::default(), Vec::new(), os::now());
        let server = snapshot.origin.server.name();

        let mut terminals = Vec::with_capacity(snapshot.panes().len());
        for pane in snapshot.panes() {
            let exported = pane.process()?.and_then(|process| {
                let read =
                    before.remove(&process).map(Some).or_else(|| exported(process, variable));
                if !is_final(process, &read, now) {
                    reads.push((process, read.clone()));
                } else if let Some(Some(key)) = &read {
                    kept.insert(process, key.clone());
                }
                read.flatten()
            });
            let shown = pane.row.fields.get(shown).filter(|key| !key.is_empty());
            let shown = shown.map(|key| String::from_utf8_lossy(key).into_owned());
            // One pane's absurd key must not make the whole inventory unusable.
            let [exported, shown] =
                [exported, shown].map(|key| key.filter(|key| key.len() <= crate::limits::NAME));
            terminals.push(Terminal {
                id: format!("{server}:{}", pane.row.id),
                exported,
                shown,
                connected: !pane.is_dead(),
            });
        }
        exports
            .iter_mut()
            .for_each(|exports| _ = exports.insert(variable.into(), std::mem::take(&mut kept)));
        let starting = (!reads.is_empty()).then(|| Starting { variable: variable.into(), reads });
        Ok(Inventory { terminals, starting })
    }
}
