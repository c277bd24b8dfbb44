//! One listing of a watched server, and what it shows of the server that was listed before.

use std::sync::Arc;

use crate::fault::{Unavailable, Why};
use crate::identity::{Occupant, Snapshot};
use crate::os::Deadline;
use crate::proof::{Client, Error, Formats, Result, has_exited};
use crate::tmux::Command;

/// How a watcher comes to leave a server behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Departure {
    /// Its process is proven to have ended.
    Ended,
    /// It was hidden, so its end cannot be proven, and another server answers on its socket.
    Unproven,
}

/// What one listing found.
pub(super) struct Finding {
    pub departure: Option<Departure>,
    /// Why the last server's panes were out of reach, although there is an answer now.
    pub interruption: Option<Unavailable>,
    pub answer: std::result::Result<Snapshot, Unavailable>,
    /// What the extra commands printed.
    pub printed: Vec<u8>,
}

/// Lists the panes after running `reads`. An outage is a finding, and only an interrupt an error.
pub(super) fn list(
    client: &Client,
    formats: &Formats,
    reads: &[Vec<Command>],
    last: Option<&Arc<Snapshot>>,
) -> Result<Finding> {
    let deadline = client.deadline();
    let (answer, printed) = match formats.list(client, reads, deadline) {
        Ok((snapshot, printed)) => (Ok(snapshot), printed),
        Err(Error::Unavailable(cause)) => (Err(cause), Vec::new()),
        Err(error) => return Err(error),
    };
    let mut finding = Finding { departure: None, interruption: None, answer, printed };
    if let Some(last) = last {
        finding.account_for(client, last, deadline)?;
    }
    if let Ok(snapshot) = &mut finding.answer {
        identify_occupants(
            snapshot,
            last.filter(|it| it.origin.server.is(&snapshot.origin.server)),
        );
    }
    Ok(finding)
}

impl Finding {
    /// Says what has become of the server of `last`, unless that is the one which answered.
    fn account_for(&mut self, client: &Client, last: &Snapshot, deadline: Deadline) -> Result<()> {
        let old = last.origin.server;
        let new = self.answer.as_ref().ok().map(|snapshot| snapshot.origin.server);
        if new.is_some_and(|new| old.is(&new)) {
            return Ok(());
        }
        let cause = self.answer.as_ref().err().cloned().unwrap_or_else(Why::other_server);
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

/// Looks each occupant up once, so that its pin is the same in every event.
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
