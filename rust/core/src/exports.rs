//! The key that each pane's process exports, read from its real environment.

use std::sync::Mutex;
use std::time::Duration;

use foldhash::HashMap;

use crate::actions::started_with;
use crate::follow::Terminal;
use crate::process::{self, Process};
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
    /// Unless the inventory is final, what may yet change it.
    pub starting: Option<Starting>,
}

/// The processes that may still be on the way to their programs, and what was read of each.
pub struct Starting {
    variable: String,
    reads: Vec<(Process, Read)>,
}

/// The value of a variable, if it has one; `None` for a process that has yet to start its program.
type Read = Option<Option<String>>;

impl Starting {
    /// Whether the same snapshot would still give the same inventory. Reads no other process.
    pub fn is_unchanged(&self) -> bool {
        let now = process::now();
        self.reads.iter().all(|(process, read)| match read {
            _ if is_final(*process, read, now) => false,
            // Whose value it is gets checked when it differs, and again before it is kept.
            Some(before) => {
                let environment = process::environment(process.pid).ok().flatten();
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

/// What `process` has in `variable`.
pub(crate) fn exported(process: Process, variable: &str) -> Read {
    let entry = match process::inspect(process.pid) {
        Ok(Some((entry, _))) if !entry.ended => entry,
        _ => return Some(None),
    };
    if !entry.has_exec {
        return None;
    }
    let environment = started_with(process.pid)?;
    // It was the same process throughout only if it still is.
    Some(value(&environment, variable).filter(|_| process.surely_runs()))
}

fn value(environment: &[u8], variable: &str) -> Option<String> {
    let value = process::variable(environment, variable).filter(|value| !value.is_empty())?;
    Some(String::from_utf8_lossy(value).into_owned())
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
        let (mut kept, mut reads, now) = (HashMap::default(), Vec::new(), process::now());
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

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    /// The first `count` readings of a shell that `command` starts, and that runs `script`.
    fn readings(command: &mut Command, script: &str, count: usize) -> Vec<Option<String>> {
        let command = command.args(["/bin/sh", "-c", script, script]).stdin(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let process = Process::at(child.id()).unwrap().unwrap();
        let readings = (0..).filter_map(|_| exported(process, "KEY")).take(count).collect();
        child.kill().unwrap();
        child.wait().unwrap();
        readings
    }

    #[test]
    fn a_key_is_never_cut_or_missed_while_its_process_execs() {
        let key = Some("k".repeat(100_000));
        let mut command = Command::new("env");
        command.envs((0..500).map(|n| (format!("V{n}"), "x"))).env("KEY", key.as_ref().unwrap());
        let readings = readings(&mut command, r#"exec /bin/sh -c "$0" "$0""#, 500);
        assert_eq!(readings.iter().filter(|reading| **reading != key).count(), 0);
    }

    #[test]
    fn a_program_with_no_variables_has_started_and_has_no_key() {
        assert_eq!(readings(Command::new("env").env_clear(), "read line", 2), [None, None]);
    }
}
