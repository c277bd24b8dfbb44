//! A snapshot's panes as terminals, with the key that each process exports.
//!
//! An environment changes at an `exec`, of which the kernel gives no notice. So an occupant is read
//! when it is new, and again on this schedule:
//!
//! | The occupant | Is read again |
//! |---|---|
//! | Has not started its program | After a quarter of its age, and within [`ROUND`] |
//! | Has a key, and is younger than [`STARTING`] | When its age has doubled |
//! | Has a key, and is older | Never |
//! | Has no key | When its age has doubled, its shown key changes, or its [`TURN`] comes |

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
/// Occupants that have no key take turns at this pace, so that their number costs a loop nothing.
const TURN: Duration = Duration::from_micros(31_250);
/// The turns that fall within this time are taken together, since the first read is the dear one.
const ROUND: Duration = Duration::from_millis(250);

/// The keys that are final, by variable and occupant. A new [`Inventory`] need not read them.
#[derive(Default)]
pub struct Exports(Mutex<HashMap<String, HashMap<Process, String>>>);

/// The terminals of successive snapshots. `T` is what the caller has made of one.
pub struct Inventory<T> {
    reader: Reader,
    /// The number of the field that has each pane's shown key.
    shown: usize,
    snapshot: Weak<Snapshot>,
    /// In the snapshot's order, each with the time at which it is to be read again.
    entries: Vec<(Option<Duration>, Box<Entry<T>>)>,
}

struct Entry<T> {
    pane: PaneId,
    pid: u32,
    origin: Arc<Origin>,
    process: Option<Process>,
    has_started: bool,
    terminal: Terminal,
    /// `None` while the terminal is new or has changed.
    made: Option<T>,
}

/// Reads environments, and says when to do so again. Its times count from `epoch`.
struct Reader {
    variable: String,
    epoch: Instant,
    last_turn: Duration,
}

/// One pane's absurd key must not make the whole inventory unusable.
fn is_usable(key: &str) -> bool {
    (1..=limits::NAME).contains(&key.len())
}

impl Reader {
    fn read<T>(&mut self, entry: &mut Entry<T>) -> Option<Duration> {
        let process = entry.process?;
        let (now, age) = (self.epoch.elapsed(), process.age(os::now()));
        // One file shows that nothing has changed. It takes four to be sure whose a new value is.
        let is_same = entry.has_started
            && os::environment(process.pid).is_ok_and(|environment| {
                environment.is_some_and(|it| value(&it, &self.variable) == entry.terminal.exported)
            });
        if !is_same {
            let read = exported(process, &self.variable);
            entry.has_started = read.is_some();
            let key = read.flatten().filter(|key| is_usable(key));
            if key != entry.terminal.exported {
                (entry.terminal.exported, entry.made) = (key, None);
            }
        }
        let doubled = now + age.max(SHORTEST_PAUSE);
        if !entry.has_started {
            return Some(now + ROUND.min(age / 4));
        }
        if entry.terminal.exported.is_some() {
            return (age <= STARTING).then_some(doubled);
        }
        let turn = self.last_turn.max(now) + TURN;
        let round = ROUND.mul_f64(turn.div_duration_f64(ROUND).ceil());
        if round < doubled {
            self.last_turn = turn;
        }
        Some(round.min(doubled))
    }
}

impl<T> Inventory<T> {
    /// An empty inventory of terminals that export `variable`, and are shown under field `shown`.
    pub fn new(variable: &str, shown: usize) -> Self {
        let reader =
            Reader { variable: variable.into(), epoch: Instant::now(), last_turn: Duration::ZERO };
        Self { reader, shown, snapshot: Weak::new(), entries: Vec::new() }
    }

    /// Moves on to `snapshot`, and reads the occupants that are new or due. Returns whether the
    /// terminals have changed. After an error, the inventory is of no more use.
    pub fn update(&mut self, snapshot: &Arc<Snapshot>, exports: &Exports) -> Result<bool> {
        let mut has_changed = false;
        if self.entries.is_empty() {
            // Never waited for: a forked child may have inherited the lock held.
            let mut exports = exports.0.try_lock().ok();
            let known = exports.as_mut().and_then(|it| it.remove(&self.reader.variable));
            has_changed = self.follow(snapshot, known.unwrap_or_default())?;
            if let Some(exports) = &mut exports {
                exports.insert(self.reader.variable.clone(), self.final_keys());
            }
        } else if self.snapshot.as_ptr() != Arc::as_ptr(snapshot) {
            has_changed = self.follow(snapshot, HashMap::default())?;
        }
        let now = self.reader.epoch.elapsed();
        for (due, entry) in &mut self.entries {
            if due.is_some_and(|due| due <= now) {
                *due = self.reader.read(entry);
                has_changed |= entry.made.is_none();
            }
        }
        Ok(has_changed)
    }

    /// How long it is until an occupant is due to be read again, if any ever is.
    pub fn pause(&self) -> Option<Duration> {
        let due = self.entries.iter().filter_map(|(due, _)| *due).min()?;
        Some(due.saturating_sub(self.reader.epoch.elapsed()))
    }

    /// Each terminal, and a place for what is made of it, which is emptied when it changes.
    pub fn terminals(&mut self) -> impl ExactSizeIterator<Item = (&Terminal, &mut Option<T>)> {
        self.entries.iter_mut().map(|(_, entry)| (&entry.terminal, &mut entry.made))
    }

    fn final_keys(&self) -> HashMap<Process, String> {
        let finals = self.entries.iter().filter(|(due, _)| due.is_none());
        finals.filter_map(|(_, it)| it.process.zip(it.terminal.exported.clone())).collect()
    }

    /// Gives each pane an entry, which is its old one if it has the same occupant.
    fn follow(
        &mut self,
        snapshot: &Arc<Snapshot>,
        mut known: HashMap<Process, String>,
    ) -> Result<bool> {
        let (mut old, mut passed) = (take(&mut self.entries).into_iter(), HashMap::default());
        let mut has_changed = old.len() != snapshot.panes().len();
        self.entries.reserve(snapshot.panes().len());
        self.snapshot = Arc::downgrade(snapshot);
        for pane in snapshot.panes() {
            let found = match old.as_slice().first() {
                Some((_, next)) if next.pane == pane.row.id => old.next(),
                _ => {
                    has_changed = true;
                    passed.remove(&pane.row.id).or_else(|| {
                        old.by_ref().find_map(|it| {
                            if it.1.pane == pane.row.id {
                                return Some(it);
                            }
                            passed.insert(it.1.pane, it);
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
                if entry.made.take().is_some() {
                    due = due.and(Some(Duration::ZERO));
                }
                entry.terminal.shown = shown.map(Into::into);
            }
            has_changed |= entry.made.is_none();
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
            made: None,
        }))
    }

    /// Whether `pane`, which has this entry's id, also has its server, occupant and state.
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
