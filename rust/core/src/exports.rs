//! The key that each pane's process exports, read from its real environment.

use std::sync::Mutex;
use std::time::Duration;

use foldhash::HashMap;

use crate::actions::is_starting;
use crate::follow::Terminal;
use crate::process::{self, Process, TICKS_PER_SECOND};
use crate::{Client, Result, Snapshot};

/// For this long a process may be a shell or an `env` on the way to its program.
pub(crate) const STARTING: Duration = Duration::from_millis(100);

/// What has been read of each occupant, by variable. Only keys are kept: a process without one may
/// yet `exec` a program that has it.
pub(crate) type Exports = Mutex<HashMap<String, HashMap<Process, String>>>;

/// A snapshot's panes as terminals.
pub struct Inventory {
    /// One for each pane. A dead one is not connected.
    pub terminals: Vec<Terminal>,
    /// False while a process is starting, so that the same snapshot may soon give more.
    pub is_settled: bool,
}

/// What `process` has in `variable`, or `None` if it has yet to start its program.
pub(crate) fn exported(process: Process, variable: &str) -> Option<Option<String>> {
    let Ok(Some((entry, _))) = process::inspect(process.pid) else { return Some(None) };
    if !entry.ended && (!entry.has_exec || is_starting(process.pid)) {
        return None;
    }
    let environment = process::environment(process.pid).unwrap_or_default();
    // It was the same process throughout only if it still is.
    let is_same = process.is_running().unwrap_or(false);
    let value =
        process::variable(&environment, variable).filter(|value| is_same && !value.is_empty());
    Some(value.map(|value| String::from_utf8_lossy(value).into_owned()))
}

impl Client {
    /// The terminals of `snapshot`, exporting `variable` and shown under its field number `shown`.
    pub fn terminals(
        &self,
        snapshot: &Snapshot,
        variable: &str,
        shown: usize,
    ) -> Result<Inventory> {
        // Never waited for: a forked child may have inherited the lock held.
        let mut exports = self.exports.try_lock().ok();
        let mut before =
            exports.as_mut().and_then(|exports| exports.remove(variable)).unwrap_or_default();
        let (mut kept, mut is_settled) = (HashMap::default(), true);
        let grown_up =
            process::now().saturating_sub(TICKS_PER_SECOND * STARTING.as_millis() as u64 / 1000);
        let server = snapshot.origin.server.name();

        let mut terminals = Vec::with_capacity(snapshot.panes().len());
        for pane in snapshot.panes() {
            let exported = pane.process()?.and_then(|process| {
                let read =
                    before.remove(&process).map(Some).or_else(|| exported(process, variable));
                let is_final = read.is_some() && process.birth.ticks < grown_up;
                is_settled &= is_final;
                let key = read.flatten()?;
                kept.extend(is_final.then(|| (process, key.clone())));
                Some(key)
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
        Ok(Inventory { terminals, is_settled })
    }
}
