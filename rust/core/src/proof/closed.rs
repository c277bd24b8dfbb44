//! Finding out what is in a pane for which tmux 3.8 gives no pid and no exit status.
//!
//! From 3.8 on, tmux gives a pane's pid only while its terminal is open. A pane with no pid and no
//! exit status may be empty, may hold a process that has closed its terminal, or may hold one that
//! has just ended.

use std::io;

use super::error::Result;
use crate::identity::Server;
use crate::identity::program::STARTING;
use crate::os::{self, Deadline, Exit};
use crate::tmux::rows::{Row, State};
use crate::tmux::{Address, PaneId};

/// A format that is blank for a pane which has never had a process.
pub(super) const TERMINAL: &str = "#{pane_tty}";

/// A child of the server that was a pane's process, and no longer has a terminal.
#[derive(Clone, Copy, Debug)]
struct Detached {
    pid: u32,
    /// Sorts the children from the oldest to the newest.
    age: (u64, u64, u32),
    has_ended: bool,
    /// The pane that the process's environment names, if that can be read.
    pane: Option<PaneId>,
}

#[derive(Debug, PartialEq, Eq)]
enum Occupancy {
    Process(u32),
    Nobody,
    Unknown,
}

/// What the process table showed between two answers of one server.
///
/// If tmux had not collected a pane's process by either answer, that process is among `children`.
pub(super) struct ChildScan {
    server: Server,
    unclear: Vec<PaneId>,
    /// The server's children that have no terminal. `None` if its processes cannot be seen.
    children: Option<Vec<Detached>>,
}

impl ChildScan {
    /// Reads the server's children. Returns `None`, and reads nothing, if no row is unclear.
    pub fn begin<'a>(
        server: Server,
        rows: impl Iterator<Item = &'a Row>,
        deadline: Deadline,
    ) -> Result<Option<Self>> {
        let unclear = Vec::from_iter(rows.filter(|row| is_unclear(row)).map(|row| row.id));
        if unclear.is_empty() {
            return Ok(None);
        }
        let children = server.visible().map(|_| {
            let each = os::children(server.pid).into_iter().map(|pid| detached(pid, deadline));
            each.filter_map(Result::transpose).collect()
        });
        Ok(Some(Self { server, unclear, children: children.transpose()? }))
    }

    /// Fills in a row of the second answer, and removes its last field, which is [`TERMINAL`].
    pub fn complete(&self, server: &Server, row: &mut Row) {
        let is_empty = row.fields.pop().is_some_and(|terminal| terminal.is_empty());
        if !is_unclear(row) {
            return;
        }
        if is_empty {
            (row.pid, row.forgot_pid, row.state) = (0, false, State::Ended(Exit::Unknown));
            return;
        }
        let was_unclear = self.server.is(server) && self.unclear.contains(&row.id);
        match self.children.as_ref().filter(|_| was_unclear).map(|it| occupancy(row.id, it)) {
            // Any tags are those of an earlier occupant.
            Some(Occupancy::Process(pid)) if pid != row.pid => {
                (row.pid, row.owner, row.key) = (pid, None, None);
            }
            Some(Occupancy::Nobody) if row.pid == 0 => row.state = State::Ended(Exit::Unknown),
            _ => {}
        }
    }
}

fn is_unclear(row: &Row) -> bool {
    row.forgot_pid && row.state == State::Closed
}

fn detached(pid: u32, deadline: Deadline) -> Result<Option<Detached>> {
    let mut found = None;
    // A process shows no environment in the middle of an `exec` or an exit, so wait for either.
    deadline.at_most(STARTING).try_until(|| -> Result<bool> {
        let is_detached = |it: &os::Entry| it.ended || (it.session == pid && !it.has_terminal);
        let Some((entry, birth)) = os::inspect(pid)?.filter(|(entry, _)| is_detached(entry)) else {
            found = None;
            return Ok(true);
        };
        let variables = match os::environment(pid) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Some(Vec::new()),
            variables => variables.ok().flatten(),
        };
        let pane = variables.as_deref().and_then(Address::pane_in).map(|(_, pane)| pane);
        let age = (birth.ticks, birth.unique, pid);
        found = Some(Detached { pid, age, has_ended: entry.ended, pane });
        Ok(entry.ended || variables.is_some())
    })?;
    Ok(found)
}

/// Decides which process is in a pane whose process tmux has not collected.
///
/// An occupant that a respawn has replaced may live on, so the newest candidate decides.
fn occupancy(pane: PaneId, children: &[Detached]) -> Occupancy {
    let mut candidates = children.iter().filter(|it| it.pane.is_none_or(|its| its == pane));
    match candidates.clone().max_by_key(|it| it.age) {
        _ if candidates.all(|it| it.has_ended) => Occupancy::Nobody,
        Some(&Detached { pid, pane: Some(_), .. }) => Occupancy::Process(pid),
        _ => Occupancy::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::{Occupancy::*, *};

    #[test]
    fn the_newest_process_that_may_be_the_panes_decides() {
        // The children are listed from the oldest on. Each belongs to pane 1 or 2, hides its
        // environment, or is a zombie.
        for (children, expected) in [
            ("", Nobody),
            ("2", Nobody),
            ("2z", Nobody),
            ("12", Process(10)),
            ("11", Process(11)),
            ("h1", Process(11)),
            ("z1", Process(11)),
            ("1h", Unknown),
            ("1z", Unknown),
        ] {
            let child = |(kind, pid): (char, u32)| Detached {
                pid,
                age: (0, 0, pid),
                has_ended: kind == 'z',
                pane: kind.to_digit(10).map(PaneId),
            };
            let detached = Vec::from_iter(children.chars().zip(10..).map(child));
            assert_eq!(occupancy(PaneId(1), &detached), expected, "{children}");
        }
    }
}
