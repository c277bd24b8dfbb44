//! A pane as it was seen, and how its row is matched to a process.

use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::pin::{Pin, Seal};
use super::server::{Server, Visibility};
use crate::fault::Result;
use crate::os::{self, Birth, Exit, Process};
use crate::tmux::rows::{Row, State};

/// A row, with enough of its origin to pin it later.
#[derive(Clone, Debug)]
pub struct Pane {
    /// The facts that tmux gave.
    pub row: Row,
    /// The answer that they came from, which the panes of a snapshot share.
    pub origin: Arc<Origin>,
}

/// The answer that a pane came from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub(crate) server: Server,
    pub(crate) socket: Arc<Path>,
    /// When the answer arrived, in the ticks of a [`Birth`].
    pub(crate) taken: u64,
    /// The birth of the pane's process, once it has been looked up. An origin with a birth belongs
    /// to one pane only.
    pub(crate) birth: Option<Birth>,
    /// Set once a caller has asked for the key of a pane with this origin, and has got none.
    pub(crate) gave_no_key: OnceLock<()>,
}

/// What the process table says of a row's pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occupant {
    Running(Birth),
    Ended(Exit),
    /// The server's processes cannot be seen from here.
    Unseen,
}

impl Origin {
    /// Records that a caller was told that the pane has no key. A watcher then reports a later one.
    pub fn note_no_key(&self) {
        _ = self.gave_no_key.set(());
    }

    pub(crate) fn has_given_no_key(&self) -> bool {
        self.gave_no_key.get().is_some()
    }
    pub(crate) fn occupant(&self, pid: u32, state: State) -> io::Result<Occupant> {
        if let State::Ended(exit) = state {
            return Ok(Occupant::Ended(exit));
        }
        let (Visibility::Visible(server), 1..) = (self.server.visibility(), pid) else {
            return Ok(Occupant::Unseen);
        };
        // The pid may have been reused: by a process that is younger than the answer, by one that
        // is not the server's child, or by another pane's, which has a terminal when this pane has
        // lost its own.
        let found = os::inspect(pid)?.filter(|(entry, _)| {
            let is_another_pane = state == State::Closed && entry.has_terminal;
            entry.ticks <= self.taken && entry.parent == server.own.pid && !is_another_pane
        });
        Ok(match found {
            Some((entry, birth)) if !entry.ended => Occupant::Running(birth),
            zombie => Occupant::Ended(zombie.map_or(Exit::Unknown, |(entry, _)| entry.exit)),
        })
    }

    fn birth(&self, pid: u32, state: State) -> io::Result<Option<Birth>> {
        if self.birth.is_some() {
            return Ok(self.birth);
        }
        Ok(match self.occupant(pid, state)? {
            Occupant::Running(birth) => Some(birth),
            Occupant::Ended(_) | Occupant::Unseen => None,
        })
    }

    /// Returns the full pin of a pane that this answer showed with these facts.
    pub fn pin(&self, pane_id: String, pid: u32, dead: bool, owner: Option<String>) -> Result<Pin> {
        let birth = if dead { self.birth } else { self.birth(pid, State::Open)? };
        let (socket, seal) = (self.socket.to_path_buf(), Seal { server: self.server, birth });
        Ok(Pin { pane_id, pid: Some(pid.into()), owner, socket: Some(socket), seal: Some(seal) })
    }
}

impl Pane {
    /// Whether the pane's process has ended.
    pub fn is_dead(&self) -> bool {
        matches!(self.row.state, State::Ended(_))
    }

    /// Returns the exit status of the pane's process. `None` if it still runs, if a signal ended
    /// it, or if the status is unknown.
    pub fn exit_status(&self) -> Option<i32> {
        if let State::Ended(Exit::Status(status)) = self.row.state { Some(status) } else { None }
    }

    /// Returns the signal that ended the pane's process, if tmux or the kernel reports one.
    pub fn exit_signal(&self) -> Option<i32> {
        if let State::Ended(Exit::Signal(signal)) = self.row.state { Some(signal) } else { None }
    }

    /// Returns a full pin for the occupant that was seen, and never for a later one.
    pub fn pin(&self) -> Result<Pin> {
        let Row { id, pid, owner, .. } = &self.row;
        self.origin.pin(id.to_string(), *pid, self.is_dead(), owner.clone())
    }

    /// The process that was seen, unless it cannot be identified any more.
    pub(crate) fn process(&self) -> io::Result<Option<Process>> {
        let Row { pid, state, .. } = self.row;
        let found = self.origin.server.visible().zip(self.origin.birth(pid, state)?);
        Ok(found.map(|(server, birth)| server.child(pid, birth)))
    }

    pub(crate) fn occupant(&self) -> io::Result<Occupant> {
        self.origin.occupant(self.row.pid, self.row.state)
    }

    /// Keeps what the process table said, so that it need not be asked again.
    pub(crate) fn learn(&mut self, occupant: Occupant) {
        match occupant {
            Occupant::Running(birth) => Arc::make_mut(&mut self.origin).birth = Some(birth),
            Occupant::Ended(exit) => self.row.state = State::Ended(exit),
            Occupant::Unseen => {}
        }
    }
}

impl AsRef<Row> for Pane {
    fn as_ref(&self) -> &Row {
        &self.row
    }
}
