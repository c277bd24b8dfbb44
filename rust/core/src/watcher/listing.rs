//! Makes one listing, and works out what has become of the server that was listed before.

use std::sync::Arc;

use crate::fault::{Unavailable, Why};
use crate::identity::{Occupant, Snapshot};
use crate::os::Deadline;
use crate::proof::{Client, Error, Formats, Result, has_exited};
use crate::tmux::Command;

/// Why a watcher has stopped following a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Departure {
    /// The server's process is proven to have ended.
    Ended,
    /// Another server answers on the socket. The old one is not proven to have ended, but either
    /// its process cannot be seen from here or it had no panes.
    Unproven,
}

/// What one listing found.
pub(super) struct ListingResult {
    pub departure: Option<Departure>,
    /// An outage to report although a server has answered, because the old server's panes cannot be
    /// accounted for.
    pub interruption: Option<Unavailable>,
    pub answer: std::result::Result<Snapshot, Unavailable>,
    /// What the commands in `reads` printed.
    pub printed: Vec<u8>,
}

/// Runs the commands in `reads` and lists the panes, in one request.
///
/// `last` is the previous listing. An outage is part of the result, and is not an error.
pub(super) fn list(
    client: &Client,
    formats: &Formats,
    reads: &[Vec<Command>],
    last: Option<&Arc<Snapshot>>,
) -> Result<ListingResult> {
    let deadline = client.deadline();
    let (answer, printed) = match formats.list(client, reads, deadline) {
        Ok((snapshot, printed)) => (Ok(snapshot), printed),
        Err(Error::Unavailable(cause)) => (Err(cause), Vec::new()),
        Err(error) => return Err(error),
    };
    let mut result = ListingResult { departure: None, interruption: None, answer, printed };
    if let Some(last) = last {
        result.account_for(client, last, deadline)?;
    }
    if let Ok(snapshot) = &mut result.answer {
        identify_occupants(
            snapshot,
            last.filter(|it| it.origin.server.is(&snapshot.origin.server)),
        );
    }
    Ok(result)
}

impl ListingResult {
    /// Records what has become of the server in `last`, if that is not the server that answered.
    fn account_for(&mut self, client: &Client, last: &Snapshot, deadline: Deadline) -> Result<()> {
        let old = last.origin.server;
        let new = self.answer.as_ref().ok().map(|snapshot| snapshot.origin.server);
        if new.is_some_and(|new| old.is(&new)) {
            return Ok(());
        }
        let cause = self.answer.as_ref().err().cloned().unwrap_or_else(|| {
            Why::OtherServer.because(
                "another server has taken over the socket, and the old one may still be running",
            )
        });
        if has_exited(client, &old, cause.why, deadline)? {
            self.departure = Some(Departure::Ended);
        } else if let Some(new) = new.filter(|_| old.visible().is_none() || last.panes.is_empty()) {
            // With the same pid and start time, only the relay in front of the server has changed.
            let is_another = (new.pid, new.started) != (old.pid, old.started);
            self.departure = is_another.then_some(Departure::Unproven);
            self.interruption = (!last.panes.is_empty()).then_some(cause);
        } else {
            self.answer = Err(cause);
        }
        Ok(())
    }
}

/// Looks each new occupant up in the process table, and carries the result over for the old ones.
///
/// So an occupant has the same pin in every event, even after its process has ended.
fn identify_occupants(snapshot: &mut Snapshot, last: Option<&Arc<Snapshot>>) {
    for pane in &mut snapshot.panes {
        let known = last.and_then(|last| last.get(pane.row.id));
        if let Some(was) = known.filter(|_| pane.row.forgot_pid && pane.row.pid == 0) {
            pane.row.pid = was.row.pid;
        }
        let same = known.filter(|was| {
            was.row.pid == pane.row.pid
                && was.origin.birth.is_some()
                && (!was.is_dead() || pane.is_dead())
        });
        if let Some(was) = same {
            pane.origin = was.origin.clone();
        } else if let Ok(running @ Occupant::Running(_)) = pane.occupant() {
            pane.learn(running);
        }
    }
}
