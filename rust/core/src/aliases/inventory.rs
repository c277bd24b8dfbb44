//! Turns a snapshot's panes into terminals, by reading the key that each process exports.
//!
//! An `exec` can change a process's environment, and the kernel does not report it. So each
//! occupant's environment is read when the occupant is new, and again on this schedule:
//!
//! | The occupant | Is read again |
//! |---|---|
//! | Has not started its program | After a quarter of its age, and within [`BATCH`] |
//! | Has a key, and is younger than [`STARTING`] | When its age has doubled |
//! | Has a key, and is older | Never |
//! | Has no key | When its age has doubled, its shown key changes, or its slot comes ([`SLOT`]) |

use std::mem::take;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::terminal::Terminal;
use crate::identity::program::{STARTING, exported, value};
use crate::identity::{Origin, Pane, Snapshot};
use crate::limits;
use crate::os::{self, Process};
use crate::proof::Result;
use crate::tmux::PaneId;

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
/// Occupants with no key are read one per slot of this length. So the cost for each second stays
/// the same, however many there are.
const SLOT: Duration = Duration::from_micros(31_250);
/// The slots within this time are read together, because the first read of a batch costs the most.
const BATCH: Duration = Duration::from_millis(250);

/// The exported keys that will not be read again, by environment variable and process.
///
/// A client keeps these, so that a new [`Inventory`] need not read them either.
#[derive(Default)]
pub struct Exports(Mutex<HashMap<String, HashMap<Process, String>>>);

/// The terminals of a series of snapshots. `T` is the caller's own form of a terminal, which is
/// cached.
pub struct Inventory<T> {
    reader: EnvironmentReader,
    /// The index of the field that has each pane's shown key.
    shown: usize,
    snapshot: Weak<Snapshot>,
    /// An entry for each pane in the snapshot's order, with the time at which to read it again.
    entries: Vec<(Option<Duration>, Box<Entry<T>>)>,
}

struct Entry<T> {
    pane: PaneId,
    pid: u32,
    origin: Arc<Origin>,
    process: Option<Process>,
    has_started: bool,
    terminal: Terminal,
    /// The caller's form of the terminal. `None` if the terminal is new or has changed.
    cached: Option<T>,
}

/// Reads environments, and schedules the next reading of each. Its times count from `epoch`.
struct EnvironmentReader {
    variable: String,
    epoch: Instant,
    last_slot: Duration,
}

/// Whether a key is within the limit. Other keys are ignored, or one pane could make every sync
/// fail.
fn is_usable(key: &str) -> bool {
    (1..=limits::NAME).contains(&key.len())
}

impl EnvironmentReader {
    /// Reads the entry's exported key, and returns when to read it again, if ever.
    fn read<T>(&mut self, entry: &mut Entry<T>) -> Option<Duration> {
        let process = entry.process?;
        let (now, age) = (self.epoch.elapsed(), process.age(os::now()));
        // Reading one file is enough to show that nothing has changed. A new value takes four, to
        // be sure that it belongs to this very process.
        let is_same = entry.has_started
            && os::environment(process.pid).is_ok_and(|environment| {
                environment.is_some_and(|it| value(&it, &self.variable) == entry.terminal.exported)
            });
        if !is_same {
            let read = exported(process, &self.variable);
            entry.has_started = read.is_some();
            let key = read.flatten().filter(|key| is_usable(key));
            if key != entry.terminal.exported {
                (entry.terminal.exported, entry.cached) = (key, None);
            }
        }
        let doubled = now + age.max(SHORTEST_PAUSE);
        if !entry.has_started {
            return Some(now + BATCH.min(age / 4));
        }
        if entry.terminal.exported.is_some() {
            return (age <= STARTING).then_some(doubled);
        }
        let slot = self.last_slot.max(now) + SLOT;
        let batch = BATCH.mul_f64(slot.div_duration_f64(BATCH).ceil());
        if batch < doubled {
            self.last_slot = slot;
        }
        Some(batch.min(doubled))
    }
}

impl<T> Inventory<T> {
    /// Makes an empty inventory. The exported key is in `variable`, and the shown key in field
    /// `shown`.
    pub fn new(variable: &str, shown: usize) -> Self {
        let reader = EnvironmentReader {
            variable: variable.into(),
            epoch: Instant::now(),
            last_slot: Duration::ZERO,
        };
        Self { reader, shown, snapshot: Weak::new(), entries: Vec::new() }
    }

    /// Updates the inventory to `snapshot`, and reads the occupants that are new or due.
    ///
    /// Returns whether the terminals have changed. After an error, the inventory must be dropped.
    pub fn update(&mut self, snapshot: &Arc<Snapshot>, exports: &Exports) -> Result<bool> {
        let mut has_changed = false;
        if self.entries.is_empty() {
            // Do not wait for this lock, because a forked child may have inherited it in a held
            // state.
            let mut exports = exports.0.try_lock().ok();
            let known = exports.as_mut().and_then(|it| it.remove(&self.reader.variable));
            has_changed = self.rebuild(snapshot, known.unwrap_or_default())?;
            if let Some(exports) = &mut exports {
                exports.insert(self.reader.variable.clone(), self.final_keys());
            }
        } else if self.snapshot.as_ptr() != Arc::as_ptr(snapshot) {
            has_changed = self.rebuild(snapshot, HashMap::default())?;
        }
        let now = self.reader.epoch.elapsed();
        for (due, entry) in &mut self.entries {
            if due.is_some_and(|due| due <= now) {
                *due = self.reader.read(entry);
                has_changed |= entry.cached.is_none();
            }
        }
        Ok(has_changed)
    }

    /// Returns the time until the next occupant is due to be read, or `None` if none ever is.
    pub fn pause(&self) -> Option<Duration> {
        let due = self.entries.iter().filter_map(|(due, _)| *due).min()?;
        Some(due.saturating_sub(self.reader.epoch.elapsed()))
    }

    /// Returns each terminal with its cache, which is emptied whenever that terminal changes.
    pub fn terminals(&mut self) -> impl ExactSizeIterator<Item = (&Terminal, &mut Option<T>)> {
        self.entries.iter_mut().map(|(_, entry)| (&entry.terminal, &mut entry.cached))
    }

    fn final_keys(&self) -> HashMap<Process, String> {
        let finals = self.entries.iter().filter(|(due, _)| due.is_none());
        finals.filter_map(|(_, it)| it.process.zip(it.terminal.exported.clone())).collect()
    }

    /// Rebuilds the entries for a new snapshot, and returns whether the terminals have changed.
    ///
    /// A pane keeps its old entry if it has the same occupant. `known` has keys that need no
    /// reading.
    fn rebuild(
        &mut self,
        snapshot: &Arc<Snapshot>,
        mut known: HashMap<Process, String>,
    ) -> Result<bool> {
        let (mut old, mut skipped) = (take(&mut self.entries).into_iter(), HashMap::default());
        let mut has_changed = old.len() != snapshot.panes().len();
        self.entries.reserve(snapshot.panes().len());
        self.snapshot = Arc::downgrade(snapshot);
        for pane in snapshot.panes() {
            let found = match old.as_slice().first() {
                Some((_, next)) if next.pane == pane.row.id => old.next(),
                _ => {
                    has_changed = true;
                    skipped.remove(&pane.row.id).or_else(|| {
                        old.by_ref().find_map(|it| {
                            if it.1.pane == pane.row.id {
                                return Some(it);
                            }
                            skipped.insert(it.1.pane, it);
                            None
                        })
                    })
                }
            };
            let kept = match found {
                Some(mut it) => it.1.is_of(pane)?.then_some(it),
                None => None,
            };
            let (mut due, mut entry) = match kept {
                Some(kept) => kept,
                None => {
                    let mut entry = Entry::new(pane, &mut known)?;
                    (if entry.has_started { None } else { self.reader.read(&mut entry) }, entry)
                }
            };
            let shown = pane.row.fields.get(self.shown).map(|key| String::from_utf8_lossy(key));
            let shown = shown.filter(|key| is_usable(key));
            if shown.as_deref() != entry.terminal.shown.as_deref() {
                if entry.cached.take().is_some() {
                    due = due.and(Some(Duration::ZERO));
                }
                entry.terminal.shown = shown.map(Into::into);
            }
            has_changed |= entry.cached.is_none();
            self.entries.push((due, entry));
        }
        Ok(has_changed)
    }
}

impl<T> Entry<T> {
    fn new(pane: &Pane, known: &mut HashMap<Process, String>) -> Result<Box<Self>> {
        let process = pane.process()?;
        let exported = process.and_then(|process| known.remove(&process));
        let id = format!("{}:{}", pane.origin.server.name(), pane.row.id);
        Ok(Box::new(Self {
            pane: pane.row.id,
            pid: pane.row.pid,
            origin: pane.origin.clone(),
            process,
            has_started: exported.is_some(),
            terminal: Terminal { id, exported, shown: None, connected: !pane.is_dead() },
            cached: None,
        }))
    }

    /// Whether `pane`, which has this entry's id, also has the same server, occupant and state.
    fn is_of(&mut self, pane: &Pane) -> Result<bool> {
        if self.pid != pane.row.pid || self.terminal.connected == pane.is_dead() {
            return Ok(false);
        }
        if !Arc::ptr_eq(&self.origin, &pane.origin) {
            let is_same_server = self.origin.server.name() == pane.origin.server.name();
            if !is_same_server || self.process != pane.process()? {
                return Ok(false);
            }
            self.origin = pane.origin.clone();
        }
        Ok(true)
    }
}
