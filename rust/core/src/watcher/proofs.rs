//! Proofs that are kept until the kernel reports something that could outdate them.
//!
//! A live occupant stops being so in four ways. The kernel queues a notice of each before the one
//! who causes it can know that it is done:
//!
//! 1. Its process ends, or its server's does. A handle on each reports that.
//! 2. Its pane is killed or respawned. tmux closes the pane's terminal before it answers.
//! 3. It is claimed. The claimer writes to the record beside the socket before it returns.
//! 4. The socket is removed or replaced.
//!
//! The notices are asked for before the listing on which a proof rests, and are read before each
//! answer. Two things can hold a terminal open after a kill, and while either may, nothing kept is
//! given: a hook that blocks tmux's queue, and a new pane's process until its `exec`.
//! `docs/watching.md` lists what is seen only at the next refresh.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::identity::side_file::SideFile;
use crate::identity::{Pane, Pin, Server, Snapshot};
use crate::os::{self, Process, Trip, Tripwires};
use crate::proof::{Client, Gone, Proof, Result, address, judge, prove_by};
use crate::tmux::{Command, PaneId};

/// The last field of each listing that proofs rest on.
pub(super) const TERMINAL: &str = "#{pane_tty}";

/// Names one kept proof, so that a host can keep its own form of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(PaneId, u64);

struct Kept {
    pin: Pin,
    proof: Proof,
    ticket: Ticket,
    /// There unless the process has to be looked at each time, or the pane is absent.
    handle: Option<OwnedFd>,
    process: Option<Process>,
}

/// What is known of one server.
struct Known {
    server: Server,
    _handle: OwnedFd,
    /// The panes of which nothing has been reported since they were seen, and their terminals.
    panes: HashMap<PaneId, (Pane, PathBuf)>,
    kept: HashMap<PaneId, Kept>,
}

pub(super) struct Proofs {
    wires: Tripwires,
    socket: PathBuf,
    sees_claims: bool,
    /// `None` unless the kernel reports all that could outdate a proof.
    known: Option<Known>,
    /// A terminal has opened, so the server may have forked.
    may_have_forked: bool,
    /// It has not answered since, so that fork may be yet to come.
    may_be_about_to_fork: bool,
    /// No child of the server up to this pid has yet to `exec`.
    checked_up_to: Option<u32>,
    tickets: u64,
}

impl Proofs {
    pub fn new(client: &Client) -> Option<Self> {
        let socket = client.settings.address.path().to_path_buf();
        let (wires, sees_claims) = (Tripwires::new().ok()?, false);
        let (known, checked_up_to) = (None, None);
        Some(Self {
            wires,
            sees_claims,
            socket,
            known,
            may_have_forked: true,
            may_be_about_to_fork: true,
            checked_up_to,
            tickets: 0,
        })
    }

    /// Call this just before each listing. Gives what that must print for [`Self::take`].
    pub fn prepare(&mut self) -> Vec<Command> {
        // The folder may have been replaced. Claims are recorded beside the path that is used.
        let folder = self.socket.parent().filter(|_| !self.socket.is_symlink());
        self.sees_claims = folder.is_some_and(|folder| self.wires.on_files_in(folder));
        self.catch_up();
        ["-g", "-gw"].map(|scope| Command::new("show-hooks").arg(scope)).into()
    }

    pub fn forget(&mut self) {
        self.known = None;
    }

    /// Whether the last listing is still of use.
    pub fn has_listing(&self) -> bool {
        self.known.is_some()
    }

    /// Drops whatever the kernel has reported on.
    fn catch_up(&mut self) {
        for trip in self.wires.take() {
            if matches!(trip, Trip::TerminalOpened | Trip::Lost) {
                (self.may_have_forked, self.may_be_about_to_fork) = (true, true);
            }
            let Some(known) = &mut self.known else { continue };
            match trip {
                Trip::Lost => self.known = None,
                Trip::Ended(pid) if pid == known.server.pid => self.known = None,
                Trip::File(name) if Some(&*name) == self.socket.file_name() => self.known = None,
                Trip::File(name) => {
                    if let Some(id) = SideFile::claimed_pane(&name) {
                        known.drop_where(|pane, _| pane.row.id == id);
                    }
                }
                Trip::Ended(pid) => known.drop_where(|pane, _| pane.row.pid == pid),
                Trip::TerminalClosed(path) => known.drop_where(|_, terminal| terminal == path),
                Trip::TerminalOpened => {}
            }
        }
    }

    /// Takes a listing, and the last field out of its panes. True if nothing has changed.
    pub fn take(&mut self, snapshot: &mut Snapshot, hooks: &[u8]) -> bool {
        let panes: HashMap<_, _> =
            snapshot.panes.iter_mut().map(|pane| (pane.row.id, with_terminal(pane))).collect();
        let server = snapshot.origin.server;
        self.may_be_about_to_fork = false;
        let known = self.known.take().filter(|known| known.server == server);
        let known = known.or_else(|| {
            let own = server.visible().filter(|_| server.shares_terminals())?.own;
            let _handle = self.wires.on_end(own.pid, own.birth)?;
            Some(Known { server, _handle, panes: HashMap::default(), kept: HashMap::default() })
        });
        let Some(mut known) = known.filter(|_| self.sees_claims && !may_block_queue(hooks)) else {
            return false;
        };
        let is_same = |id: &PaneId| match (known.panes.get(id), panes.get(id)) {
            (Some((was, _)), Some((now, _))) => has_same_facts(was, now),
            (was, now) => was.is_none() && now.is_none(),
        };
        let is_unchanged = known.panes.len() == panes.len() && panes.keys().all(is_same);
        known.kept.retain(|id, _| is_same(id));
        known.panes = panes;
        self.known = Some(known);
        is_unchanged
    }

    /// Whether the proof with this ticket is still true.
    pub fn holds(&mut self, ticket: Ticket) -> bool {
        self.are_reliable() && self.kept(ticket.0).is_some_and(|kept| kept.ticket == ticket)
    }

    /// What is true of `pin`, and a ticket if that is kept.
    pub fn prove(&mut self, client: &Client, pin: &Pin) -> Result<(Proof, Option<Ticket>)> {
        let id = address(client, pin).ok().filter(|_| self.are_reliable());
        if let Some(kept) = id.and_then(|id| self.kept(id)).filter(|kept| kept.pin == *pin) {
            return Ok((kept.proof.clone(), Some(kept.ticket)));
        }
        let listed = id.zip(self.known.as_ref()).and_then(|(id, known)| {
            let pane = known.panes.get(&id)?.0.clone();
            judge(pin, &known.server, Some(pane), false).ok()?
        });
        if let Some(proof @ Proof::Live(_)) = listed {
            let ticket = self.keep(pin, &proof);
            return Ok((proof, ticket));
        }
        let mut proof = prove_by(client, pin, &[TERMINAL.into()], client.deadline())?;
        if let Proof::Live(pane) | Proof::Gone(Gone::Dead(pane)) | Proof::Changed(_, pane) =
            &mut proof
        {
            let seen = with_terminal(pane);
            if let Some(known) = self.known.as_mut().filter(|it| it.server == pane.origin.server) {
                self.may_be_about_to_fork = false;
                known.kept.remove(&pane.row.id);
                known.panes.insert(pane.row.id, seen);
            }
        }
        let ticket = self.keep(pin, &proof);
        Ok((proof, ticket))
    }

    /// Only two proofs are kept: a live occupant, and a pane whose id will never be used again.
    fn keep(&mut self, pin: &Pin, proof: &Proof) -> Option<Ticket> {
        let (known, id) = (self.known.as_mut()?, pin.target().ok()?);
        let process = match proof {
            Proof::Live(pane) if pane.origin.server == known.server => Some(pane.process().ok()??),
            Proof::Gone(Gone::Absent) if pin.seal?.server.is(&known.server) => None,
            _ => return None,
        };
        self.tickets += 1;
        let (ticket, handle) =
            (Ticket(id, self.tickets), process.and_then(|it| self.wires.on_end(it.pid, it.birth)));
        known
            .kept
            .insert(id, Kept { pin: pin.clone(), proof: proof.clone(), ticket, handle, process });
        Some(ticket)
    }

    fn kept(&self, id: PaneId) -> Option<&Kept> {
        let kept = self.known.as_ref()?.kept.get(&id)?;
        (kept.handle.is_some() || kept.process.is_none_or(Process::surely_runs)).then_some(kept)
    }

    /// Catches up, and says whether every change so far has been reported.
    fn are_reliable(&mut self) -> bool {
        self.catch_up();
        while let Some(known) = self.known.as_ref().filter(|_| self.may_have_forked) {
            // tmux opens the terminal and forks without answering or sleeping in between.
            let (server, newest) = (known.server.pid, os::newest_pid());
            let is_past_fork = !self.may_be_about_to_fork || os::sleeps_after(server).is_some();
            if !is_past_fork || os::has_fresh_fork(server, self.checked_up_to) {
                return false;
            }
            self.may_have_forked = false;
            // The fork may have let go of a terminal only just now, and the next may have begun.
            self.catch_up();
            if !self.may_have_forked {
                self.checked_up_to = newest;
            }
        }
        self.known.is_some()
    }
}

impl Known {
    fn drop_where(&mut self, is_outdated: impl Fn(&Pane, &Path) -> bool) {
        for (id, _) in self.panes.extract_if(|_, (pane, terminal)| is_outdated(pane, terminal)) {
            self.kept.remove(&id);
        }
    }
}

/// Takes the terminal out of a pane's fields, and gives it with a copy that has no fields at all.
fn with_terminal(pane: &mut Pane) -> (Pane, PathBuf) {
    let terminal = pane.row.fields.pop().unwrap_or_default();
    let mut copy = pane.clone();
    copy.row.fields.clear();
    (copy, std::ffi::OsStr::from_bytes(&terminal).into())
}

fn has_same_facts(Pane { row: was, .. }: &Pane, Pane { row: now, .. }: &Pane) -> bool {
    (was.pid, was.state, was.session, was.window, &was.owner)
        == (now.pid, now.state, now.session, now.window, &now.owner)
}

/// Whether a hook, as `show-hooks` prints them, can make tmux put off closing a window.
fn may_block_queue(hooks: &[u8]) -> bool {
    let hooks = String::from_utf8_lossy(hooks);
    // A command's own hooks hold up only the client that sent it.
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
