//! Proofs that are kept until the kernel reports something that could outdate them.
//!
//! A live occupant stops being live in four ways. The kernel queues a notice of each before whoever
//! causes it can know that it is done:
//!
//! 1. Its process ends, or its server's does. A handle on each reports that.
//! 2. Its pane is killed or respawned. tmux closes the pane's terminal before it answers.
//! 3. It is claimed. The claimer writes beside the socket, or touches it, before it returns.
//! 4. The socket is removed or replaced.
//!
//! The notices are asked for before the listing on which a proof rests, and are read before each
//! answer. Two things can hold a terminal open after a kill: a hook that blocks tmux's queue, and a
//! new pane's process until its `exec`. While either is possible, no kept proof is given out.
//! `docs/reference/watchers.md` lists what is seen only at the next refresh.
//!
//! Listings are numbered as they begin. A listing covers every notice that was read before it
//! began.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use crate::identity::side_file::SideFile;
use crate::identity::{Pane, Pin, Snapshot};
use crate::os::{self, Process, Trip, Tripwires};
use crate::proof::{Gone, Proof, judge_running};
use crate::tmux::rows::{Row, State};
use crate::tmux::{Command, PaneId};

/// Names the evidence behind a kept proof.
///
/// A caller can cache its own form of the proof, and later ask whether the ticket still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(Evidence);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Evidence {
    /// This pane is still as it was when it got this serial number.
    Pane(PaneId, u64),
    /// The server with this serial number still answers on the socket.
    Server(u64),
    /// The server with the first number still answers, and its `forgotten` count is still the
    /// second.
    All(u64, u64),
    /// Nothing can change the proof any more.
    Final,
}

/// A pane whose end the kernel will report.
struct Watched {
    serial: u64,
    process: Process,
    terminal: PathBuf,
    /// The handle that reports the process's end. `None` if descriptors are short, in which case
    /// each proof checks the process table.
    handle: Option<OwnedFd>,
}

/// The listing on which the kept proofs rest. The kernel reports whatever could outdate them.
struct Basis {
    serial: u64,
    listing: Arc<Snapshot>,
    /// The highest pane id that has been listed. tmux never reuses an id, so a pane with this id or
    /// a lower one that is missing from the listing has gone for good.
    highest_id: Option<u32>,
    watched: HashMap<PaneId, Watched>,
    /// How many panes have stopped being watched.
    forgotten: u64,
    /// Whether any pane has been watched without a handle.
    lacks_handle: bool,
}

impl Basis {
    fn forget(&mut self, is_outdated: impl Fn(PaneId, &Watched) -> bool) {
        self.forgotten += self.watched.extract_if(|id, it| is_outdated(*id, it)).count() as u64;
    }
}

#[derive(Default)]
pub(super) struct Proofs {
    basis: Option<Basis>,
    serials: u64,
    // The next three fields record notices, each by the number of the last listing that began
    // before it. Only a later listing covers that notice.
    /// A pane has been claimed.
    claimed: HashMap<PaneId, u64>,
    /// Anything may have changed: the socket or the server has, or notices were lost.
    doubted: Option<u64>,
    /// A terminal has opened, so the server may have forked or be about to.
    forking: Option<u64>,
    /// Every child of the server up to this pid is known to have done its `exec`.
    checked_up_to: Option<u32>,
}

/// Returns the commands that print the global hooks, for [`Proofs::set_basis`].
pub(super) fn hook_queries() -> Vec<Vec<Command>> {
    vec![["-g", "-gw"].map(|scope| Command::new("show-hooks").arg(scope)).into()]
}

impl Proofs {
    /// Drops the proofs that a notice outdates. `listings` is the number that have begun so far.
    pub fn handle_notice(&mut self, trip: &Trip, listings: u64) {
        let mut forget = |is_outdated: &dyn Fn(PaneId, &Watched) -> bool| {
            self.basis.iter_mut().for_each(|basis| basis.forget(is_outdated));
        };
        match trip {
            Trip::Ended(pid) => forget(&|_, it| it.process.pid == *pid),
            Trip::TerminalClosed(path) => forget(&|_, it| it.terminal.as_os_str() == path),
            Trip::File(name) => {
                if let Some(claimed) = SideFile::claimed_pane(name) {
                    forget(&|id, _| id == claimed);
                    self.claimed.insert(claimed, listings);
                }
            }
            Trip::TerminalOpened => self.forking = Some(listings),
            Trip::Anything => {
                (self.basis, self.doubted, self.forking) = (None, Some(listings), Some(listings));
            }
        }
    }

    /// Makes the listing with this `number` the basis of proofs. With `None`, drops all proofs.
    ///
    /// `hooks` is what [`hook_queries`] printed, and `newest_pid` is from before the listing began.
    pub fn set_basis(
        &mut self,
        listing: Option<&Arc<Snapshot>>,
        hooks: &[u8],
        number: u64,
        newest_pid: Option<u32>,
    ) {
        self.claimed.retain(|_, noticed| *noticed >= number);
        self.doubted = self.doubted.filter(|noticed| *noticed >= number);
        let before = self.basis.take();
        let Some(listing) = listing.filter(|_| self.doubted.is_none() && !may_block_queue(hooks))
        else {
            return;
        };
        let server = listing.origin.server;
        let mut basis =
            before.filter(|it| it.listing.origin.server == server).unwrap_or_else(|| {
                self.serials += 1;
                (self.forking, self.checked_up_to) = (self.forking.or(Some(0)), None);
                let (listing, watched) = (listing.clone(), HashMap::default());
                Basis {
                    serial: self.serials,
                    listing,
                    highest_id: None,
                    watched,
                    forgotten: 0,
                    lacks_handle: false,
                }
            });
        let last = std::mem::replace(&mut basis.listing, listing.clone());
        if !Arc::ptr_eq(&last, listing) {
            basis.forget(|id, _| last.get(id).map(facts) != listing.get(id).map(facts));
        }
        basis.highest_id = basis.highest_id.max(listing.panes.iter().map(|it| it.row.id.0).max());
        self.basis = Some(basis);

        // tmux answers no client between opening a terminal and forking. So the fork is over if
        // this listing began after the notice.
        let is_past_fork = self.forking.is_none_or(|noticed| noticed < number);
        if !self.has_fresh_fork() {
            self.checked_up_to = newest_pid;
            self.forking = self.forking.filter(|_| !is_past_fork);
        }
    }

    /// Whether a new pane's process may be holding terminals open. Read the notices after this.
    pub fn has_fresh_fork(&self) -> bool {
        let server = self.basis.as_ref().map(|basis| basis.listing.origin.server.pid);
        self.may_have_forked()
            && server.is_some_and(|it| os::has_fresh_fork(it, self.checked_up_to))
    }

    /// Whether [`Self::has_fresh_fork`] has anything to look for.
    pub fn may_have_forked(&self) -> bool {
        self.forking.is_some() && self.basis.is_some()
    }

    /// Whether the proof that came with this ticket is still true.
    pub fn holds(&self, Ticket(evidence): Ticket) -> bool {
        match (evidence, &self.basis) {
            (Evidence::Final, _) => true,
            (_, None) => false,
            (Evidence::Server(serial), Some(basis)) => serial == basis.serial,
            (Evidence::All(serial, count), Some(it)) => {
                (serial, count) == (it.serial, it.forgotten)
            }
            (Evidence::Pane(id, serial), Some(basis)) => {
                basis.watched.get(&id).is_some_and(|it| it.serial == serial && it.is_running())
            }
        }
    }

    /// Returns the proof of `pin`, whose pane is `id`, from the last listing.
    ///
    /// Returns `None` if the kernel's notices cannot show that the listing is still true of that
    /// pane.
    pub fn answer(
        &mut self,
        pin: &Pin,
        id: PaneId,
        tripwires: &Tripwires,
    ) -> Option<(Proof, Ticket)> {
        let basis = self.basis.as_mut()?;
        let Some(pane) = basis.listing.get(id) else {
            let is_own = pin.seal.is_none_or(|it| it.server.is(&basis.listing.origin.server));
            let ticket = Ticket(Evidence::Server(basis.serial));
            return (is_own && Some(id.0) <= basis.highest_id)
                .then_some((Proof::Gone(Gone::Absent), ticket));
        };
        if !basis.watched.contains_key(&id) && !self.claimed.contains_key(&id) {
            self.serials += 1;
            let watched = Watched::begin(pane, self.serials, tripwires)?;
            basis.lacks_handle |= watched.handle.is_none();
            basis.watched.insert(id, watched);
        }
        let watched = basis.watched.get(&id).filter(|it| it.is_running())?;
        let proof = judge_running(pin, pane, watched.process.birth).ok()??;
        Some((proof, Ticket(Evidence::Pane(id, watched.serial))))
    }

    /// Returns a ticket that holds for as long as all the tickets that hold now do.
    pub fn ticket_for_all(&self) -> Option<Ticket> {
        let basis = self.basis.as_ref().filter(|basis| !basis.lacks_handle)?;
        Some(Ticket(Evidence::All(basis.serial, basis.forgotten)))
    }

    /// Returns a ticket for a proof that tmux has given, if that can never become untrue.
    pub fn ticket_for(&self, pin: &Pin, proof: &Proof) -> Option<Ticket> {
        match (proof, &self.basis, pin.seal) {
            (Proof::Gone(Gone::ServerExited), ..) => Some(Ticket(Evidence::Final)),
            (Proof::Gone(Gone::Absent), Some(basis), Some(seal)) => {
                let is_own = seal.server.is(&basis.listing.origin.server);
                is_own.then_some(Ticket(Evidence::Server(basis.serial)))
            }
            _ => None,
        }
    }
}

impl Watched {
    /// Starts to watch a listed pane.
    ///
    /// Returns `None` unless its process still runs and has its terminal, which shows that the pane
    /// has been neither killed nor respawned since the listing.
    fn begin(pane: &Pane, serial: u64, tripwires: &Tripwires) -> Option<Self> {
        let process = pane.process().ok()?.filter(|_| pane.row.state == State::Open)?;
        let terminal = tripwires.open_terminal_of(process.pid)?;
        let handle = tripwires.on_end(process.pid, process.birth);
        Some(Self { serial, process, terminal, handle }).filter(Self::is_running)
    }

    fn is_running(&self) -> bool {
        self.handle.is_some() || self.process.surely_runs()
    }
}

/// Returns the facts about a pane that a proof reports.
fn facts(
    Pane { row: Row { pid, state, session, window, owner, key, .. }, .. }: &Pane,
) -> impl PartialEq {
    (pid, state, session, window, owner, key)
}

/// Whether a hook, as `show-hooks` prints them, can make tmux put off closing a window.
fn may_block_queue(hooks: &[u8]) -> bool {
    let hooks = String::from_utf8_lossy(hooks);
    // An `after-` hook delays only the client that sent the command.
    hooks.lines().filter(|line| !line.starts_with("after-")).any(|line| {
        let words = Vec::from_iter(line.split([' ', '"', '\'']).filter(|word| !word.is_empty()));
        words.windows(2).any(|pair| {
            let has_flag = |flag| pair[1].starts_with('-') && pair[1].contains(flag);
            match pair[0] {
                "run-shell" | "run" => !has_flag('b'),
                "if-shell" | "if" => !has_flag('b') && !has_flag('F'),
                "wait-for" | "wait" => !has_flag('S') && !has_flag('U'),
                name => name.starts_with("source"),
            }
        })
    })
}
