//! Reading the process table so that no process is missed.
//!
//! Listing the pids and inspecting each takes time, in which a process can fork and end. So the
//! pids are listed again until a listing has no process that ended before it was inspected. Every
//! process that runs after that was inspected, or descends from one that was.

use std::io;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::kernel::{InheritedVariables, Kernel};
use super::table::{Observed, Search, Table};
use crate::os::{Birth, Entry, OnTerm, Process};

/// After this many listings, a reading stops and is marked as not whole.
const MOST_LISTINGS: usize = 12;
/// A process that shows no environment for this long is no longer assumed to be in an `exec`.
const SLOWEST_EXEC: Duration = Duration::from_millis(100);

/// What is remembered of a listed process, so that an unrelated process is read only once.
struct Known {
    serial: u64,
    /// When the process was first listed. `listing` is the number of the last listing that had it.
    since: Instant,
    listing: u32,
    /// The process's entry. `None` if it has ended, or no pane can have started it.
    entry: Option<Entry>,
    /// The inherited variables of whichever process had the pid when it was read.
    inherited: Option<InheritedVariables>,
    /// The birth of that process, once it was seen running both before and after its variables were
    /// read.
    heir: Option<Birth>,
    is_in_scope: bool,
}

/// Reads the process table for one kill. Each reading after the first costs little more than two
/// listings.
pub(crate) struct Reader<K> {
    pub kernel: K,
    known: HashMap<u32, Known>,
    listings: u32,
    callers: Option<Vec<u32>>,
}

impl<K: Kernel> Reader<K> {
    pub fn new(kernel: K) -> Self {
        Self { kernel, known: HashMap::default(), listings: 0, callers: None }
    }

    /// Skips finding the caller's ancestors, which matter only if signals are to be sent.
    pub fn without_callers(self) -> Self {
        Self { callers: Some(Vec::new()), ..self }
    }

    pub fn read(&mut self, scope: &Search) -> io::Result<Table> {
        let ((began, tick), mut newest) = (self.kernel.now(), vec![self.kernel.newest_pid()]);
        let (rows, hidden) = (Vec::new(), Vec::new());
        let mut table = Table { began, tick, newest_pids: None, rows, hidden, is_whole: false };
        if self.callers.is_none() {
            self.callers = Some(self.kernel.callers()?);
        }
        self.known.retain(|_, known| known.serial != 0);
        // The pids of the processes in scope, and whether each has been inspected.
        let mut wanted: HashMap<u32, bool> =
            scope.processes.iter().map(|it| (it.pid, false)).collect();
        for _ in 0..MOST_LISTINGS {
            let (listed, mut is_clean) = self.list(scope, &mut wanted)?;
            while let Some(pids) = self.widen(&listed, scope, &mut wanted, &mut is_clean) {
                for pid in pids {
                    is_clean &= self.describe(pid, scope, &mut table)?;
                }
            }
            // A process whose variables could not be read is inspected again.
            let is_unread = |row: &&Observed| {
                self.known
                    .get(&row.process.pid)
                    .is_none_or(|it| it.entry.is_some() && it.heir != Some(row.process.birth))
            };
            wanted.extend(table.rows.iter().filter(is_unread).map(|row| (row.process.pid, false)));
            // When pids wrap around, a child can have a lower pid than its parent, and one listing
            // can miss both. A listing is safe if the previous one had that parent, or if the pids
            // have not wrapped since.
            newest.push(self.kernel.newest_pid());
            if is_clean && newest.last_chunk::<3>().is_some_and(|it| it.is_sorted()) {
                table.is_whole = true;
                break;
            }
        }
        self.add_sockets(scope, &mut table.rows);
        for row in &mut table.rows {
            row.has_outlasted = self.kernel.runs_in(row.process, row.entry.session);
        }
        table.newest_pids = newest[0].zip(newest[newest.len() - 1]);
        Ok(table)
    }

    /// Lists the pids. Returns those that a founder may have started, and whether every new pid was
    /// still running when its entry was read.
    fn list(
        &mut self,
        scope: &Search,
        wanted: &mut HashMap<u32, bool>,
    ) -> io::Result<(Vec<u32>, bool)> {
        let (mut young, mut is_clean, now) = (Vec::new(), true, self.kernel.now().0);
        self.listings += 1;
        for (pid, serial) in self.kernel.list()? {
            if let Some(known) = self.known.get_mut(&pid).filter(|known| known.serial == serial) {
                known.listing = self.listings;
            } else {
                let entry = match self.kernel.has_session(pid).then(|| self.kernel.entry(pid)) {
                    Some(Err(error)) if error.kind() != io::ErrorKind::PermissionDenied => {
                        return Err(error);
                    }
                    Some(Ok(entry)) => {
                        let entry = entry.filter(|entry| !entry.ended);
                        is_clean &= entry.is_some();
                        entry
                    }
                    Some(Err(_)) | None => None,
                };
                let known = Known {
                    serial,
                    since: now,
                    listing: self.listings,
                    entry,
                    inherited: None,
                    heir: None,
                    is_in_scope: false,
                };
                // If the pid was reused a moment ago, the new process has yet to be inspected.
                if self.known.insert(pid, known).is_some() && wanted.get(&pid) == Some(&true) {
                    wanted.remove(&pid);
                }
            }
            young.extend(self.young(pid, scope).map(|entry| entry.pid));
        }
        Ok((young, is_clean))
    }

    /// The entry of a listed process, unless it is known to be older than every founder.
    fn young(&self, pid: u32, scope: &Search) -> Option<&Entry> {
        let entry =
            self.known.get(&pid).filter(|known| known.listing == self.listings)?.entry.as_ref()?;
        (!entry.surely_started_before(scope.since.unwrap_or(0))).then_some(entry)
    }

    /// Returns the pids in scope that have yet to be inspected, or `None` if there are none.
    fn widen(
        &mut self,
        listed: &[u32],
        scope: &Search,
        wanted: &mut HashMap<u32, bool>,
        is_clean: &mut bool,
    ) -> Option<Vec<u32>> {
        for &pid in listed {
            let Some(&Entry { parent, session, .. }) = self.young(pid, scope) else { continue };
            let is_kin = wanted.contains_key(&parent) || scope.sessions.contains(&session);
            // An orphan is adopted by an ancestor of the server, which is older than any founder.
            let is_pane = parent != 1 && scope.panes.iter().next().is_some_and(|it| it.0 == parent);
            let may_be_orphan = self.young(parent, scope).is_none_or(Entry::hides_start);
            let may_be_heir = !is_pane && (scope.wants_every_heir || may_be_orphan);
            let Some(known) = self.known.get_mut(&pid) else { continue };
            if known.inherited.is_none() && may_be_heir && !is_kin {
                known.inherited = inherited(&mut self.kernel, pid, known.since);
                *is_clean &= known.inherited.is_some();
            }
            let is_heir =
                known.inherited.as_ref().is_some_and(|InheritedVariables { marker, pane }| {
                    marker.as_ref().is_some_and(|it| scope.sessions.contains(&it.founder.pid))
                        || pane.is_some_and(|it| scope.panes.contains(&it))
                });
            known.is_in_scope |= is_kin || is_heir;
            if known.is_in_scope {
                wanted.entry(pid).or_insert(false);
            }
        }
        let due = wanted
            .iter_mut()
            .filter_map(|(pid, is_done)| (!std::mem::replace(is_done, true)).then_some(*pid));
        let mut pids: Vec<_> = due.collect();
        pids.sort_unstable();
        (!pids.is_empty()).then_some(pids)
    }

    /// Adds the row of `pid`. Returns false if the process has ended, and so may have left a child
    /// unlisted, or if its variables could not be read.
    fn describe(&mut self, pid: u32, scope: &Search, table: &mut Table) -> io::Result<bool> {
        let (entry, birth) = match self.kernel.inspect(pid) {
            Ok(Some((entry, birth))) if !entry.ended => (entry, birth),
            Ok(_) => {
                self.known.entry(pid).and_modify(|known| known.entry = None);
                return Ok(false);
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                table.hidden.extend(scope.processes.iter().filter(|it| it.pid == pid));
                return Ok(true);
            }
            Err(error) => return Err(error),
        };
        let process = Process { pid, birth };
        let mut known = self.known.get_mut(&pid);
        if let Some(known) = known.as_mut().filter(|known| known.heir != Some(birth)) {
            known.inherited = inherited(&mut self.kernel, pid, known.since);
            let is_its_own =
                known.inherited.is_some() && self.kernel.runs_in(process, entry.session);
            known.heir = is_its_own.then_some(birth);
        }
        let inherited =
            known.filter(|it| it.heir == Some(birth)).and_then(|it| it.inherited.clone());
        let is_clean = inherited.is_some();
        table.rows.retain(|row| row.process.pid != pid);
        table.rows.push(Observed {
            process,
            entry,
            inherited: inherited.unwrap_or_default(),
            has_outlasted: false,
            is_caller: self.callers.iter().flatten().any(|caller| *caller == pid),
            is_in_other_namespace: self.kernel.is_in_other_namespace(pid),
            is_idle_shell: entry.on_term != OnTerm::Ends && self.kernel.is_interactive_shell(pid),
            is_pane_parent: entry.session == pid && self.kernel.is_pane_parent(pid),
            sockets: Some(Default::default()),
        });
        Ok(is_clean)
    }

    /// Reads the sockets that can decide whether a process is shared.
    ///
    /// Only a process that has left the session can be shared. The others matter only as its
    /// clients.
    fn add_sockets(&mut self, scope: &Search, rows: &mut [Observed]) {
        let (detached, attached): (Vec<_>, Vec<_>) =
            rows.iter_mut().partition(|row| !scope.sessions.contains(&row.entry.session));
        let mut has_clients = false;
        for row in detached {
            row.sockets = self.kernel.sockets(row.process.pid);
            has_clients |= row.sockets.as_ref().is_some_and(|it| !it.clients.is_empty());
        }
        for row in attached.into_iter().filter(|_| has_clients) {
            row.sockets = self.kernel.sockets(row.process.pid);
        }
    }
}

/// Reads what a process has inherited. Returns `None` if that fails within `SLOWEST_EXEC` of
/// `since`, when the process was first listed, because it may be in an `exec`.
fn inherited(kernel: &mut impl Kernel, pid: u32, since: Instant) -> Option<InheritedVariables> {
    let is_overdue = kernel.now().0 > since + SLOWEST_EXEC;
    kernel.inherited(pid).or(is_overdue.then(InheritedVariables::default))
}
