//! Turning the server's answers, or its failure to answer, into proofs.

use std::time::Duration;

use super::client::{Client, Listing, SHUTDOWN};
use super::error::{Error, Result};
use super::verdict::{Change, Gone, Proof, judge, judge_no_answer};
use crate::fault::Why;
use crate::identity::{Pane, Pin, Server, Snapshot};
use crate::os::{Deadline, Exit, Process};
use crate::tmux::rows::{Scope, State};
use crate::tmux::{Command, PaneId};

/// Asks tmux what is true of `pin` now. Fails only if the host interrupts.
pub fn prove(client: &Client, pin: &Pin) -> Result<Proof> {
    prove_by(client, pin, &[], client.deadline())
}

pub(crate) fn prove_by(
    client: &Client,
    pin: &Pin,
    fields: &[String],
    deadline: Deadline,
) -> Result<Proof> {
    Ok(prove_after(client, &[], pin, fields, deadline)?.0)
}

/// Runs `reads` and then proves `pin`, in one request. Also returns what each read printed.
///
/// A read needs no guard: an occupant that is still there afterwards was there throughout.
fn prove_after(
    client: &Client,
    reads: &[Vec<Command>],
    pin: &Pin,
    fields: &[String],
    deadline: Deadline,
) -> Result<(Proof, Vec<Vec<u8>>)> {
    let attempt = || -> Result<_> {
        let (id, mut ended, mut has_missed_status) = (address(client, pin)?, None, false);
        loop {
            let Listing { origin, mut rows, printed, .. } =
                client.ask_after(reads, Scope::One(id), fields, deadline)?;
            let server = origin.server;
            let pane = rows.pop().map(|row| Pane { row, origin });
            let pid = pane.as_ref().map(|pane| pane.row.pid);
            let was_collected = pane.as_ref().is_some_and(|it| it.is_dead() && !it.row.forgot_pid);
            match judge(pin, &server, pane, pid.is_some() && pid == ended)? {
                // tmux may have collected the process just after it answered. Ask once more, for
                // the exit status.
                Some(Proof::Gone(Gone::Dead(pane)))
                    if pane.row.state == State::Ended(Exit::Unknown)
                        && !(was_collected || has_missed_status) =>
                {
                    has_missed_status = true;
                }
                Some(proof) => return Ok((proof, printed)),
                None => ended = pid,
            }
        }
    };
    let proof = match attempt() {
        Ok(answer) => return Ok(answer),
        // A read of a pane that is not there fails, and tmux then answers nothing more.
        Err(Error::Unavailable(cause))
            if !reads.is_empty() && matches!(cause.why, Why::QueryFailed | Why::NoSession) =>
        {
            match prove_by(client, pin, &[], deadline)? {
                Proof::Live(_) | Proof::Gone(Gone::Dead(_)) => Proof::Unavailable(cause),
                proof => proof,
            }
        }
        Err(error) => without_answer(client, pin, error, deadline)?,
    };
    Ok((proof, Vec::new()))
}

/// A pane, and the output of each read that was run on it.
pub(crate) type Printed = (Pane, Vec<Vec<u8>>);

/// Runs `reads` on a live or dead occupant, and returns its pane and what they printed.
pub(crate) fn read_pane(
    client: &Client,
    reads: &[Vec<Command>],
    pin: &Pin,
    fields: &[String],
    deadline: Deadline,
) -> Result<Printed> {
    match prove_after(client, reads, pin, fields, deadline)? {
        (Proof::Live(pane) | Proof::Gone(Gone::Dead(pane)), printed) => Ok((pane, printed)),
        (proof, _) => Err(Error::unproven(pin, proof)),
    }
}

/// Does a [`read_pane`] of several pins in one request. A pin whose result is `None` must be read
/// alone.
pub(crate) fn read_panes(
    client: &Client,
    reads: &[(&[Vec<Command>], &Pin)],
    fields: &[String],
    deadline: Deadline,
) -> Result<Vec<Option<Printed>>> {
    let questions =
        reads.iter().map(|(reads, pin)| Ok((*reads, Scope::One(address(client, pin)?))));
    let listings = client.ask_each(&questions.collect::<Result<Vec<_>>>()?, fields, deadline)?;
    let proven = |(Listing { origin, mut rows, printed, .. }, &(_, pin))| {
        let server = origin.server;
        Ok(match judge(pin, &server, rows.pop().map(|row| Pane { row, origin }), false)? {
            Some(Proof::Live(pane) | Proof::Gone(Gone::Dead(pane))) => Some((pane, printed)),
            _ => None,
        })
    };
    listings.into_iter().zip(reads).map(proven).collect()
}

/// Proves `pin` from `snapshot`. Asks tmux again if the process table disagrees with the snapshot.
pub fn prove_in(client: &Client, snapshot: &Snapshot, pin: &Pin) -> Result<Proof> {
    prove_in_by(client, snapshot, pin, &[], client.deadline())
}

pub(crate) fn prove_in_by(
    client: &Client,
    snapshot: &Snapshot,
    pin: &Pin,
    fields: &[String],
    deadline: Deadline,
) -> Result<Proof> {
    let attempt = || {
        let pane = snapshot.get(address(client, pin)?).cloned();
        let proof = judge(pin, &snapshot.origin.server, pane, false)?;
        // A process that runs may have got its pane after the snapshot was taken.
        let may_be_newer = || match (pin.process(), pin.kernel_pid()) {
            (Some(process), _) => process.is_running(),
            (None, Some(pid)) if snapshot.origin.server.visible().is_some() => {
                Ok(Process::at(pid)?.is_some())
            }
            _ => Ok(pin.seal.is_some()),
        };
        match proof {
            Some(proof @ (Proof::Live(_) | Proof::Changed(Change::Owner, _))) => Ok(proof),
            Some(proof) if !may_be_newer()? => Ok(proof),
            _ => prove_by(client, pin, fields, deadline),
        }
    };
    attempt().or_else(|error| without_answer(client, pin, error, deadline))
}

/// Returns the id of the pane that `pin` names. Refuses a partial pin for another socket.
pub(crate) fn address(client: &Client, pin: &Pin) -> Result<PaneId> {
    let id = pin.target()?;
    match &pin.socket {
        Some(socket) if pin.seal.is_none() && !client.settings.address.is(socket) => {
            Err(Why::OtherServer.because(format!("the pin is for the socket {socket:?}")).into())
        }
        _ => Ok(id),
    }
}

/// Returns the proof for a query that failed with `error`. Any error but an outage is passed on.
pub(crate) fn without_answer(
    client: &Client,
    pin: &Pin,
    error: Error,
    deadline: Deadline,
) -> Result<Proof> {
    let Error::Unavailable(unavailable) = error else { return Err(error) };
    if let Some(seal) = pin.seal {
        has_exited(client, &seal.server, unavailable.why, deadline)?;
    }
    Ok(judge_no_answer(pin, unavailable))
}

/// Whether `server`, which gave no answer, is proven to have ended.
pub(crate) fn has_exited(
    client: &Client,
    server: &Server,
    why: Why,
    deadline: Deadline,
) -> Result<bool> {
    // An exiting server closes its socket, and leaves the file, just before its process ends.
    let is_exiting = matches!(why, Why::NoServer | Why::HungUp | Why::TurnedAway)
        && server.visible().is_some()
        && server.made(client.settings.address.path());
    let patience = if is_exiting { SHUTDOWN } else { Duration::ZERO };
    Ok(deadline.at_most(patience).until(|| server.has_ended())?)
}

/// Returns the pane of a live pin. Any other proof is an error.
pub fn require_live(client: &Client, pin: &Pin) -> Result<Pane> {
    match prove(client, pin)? {
        Proof::Live(pane) => Ok(pane),
        proof => Err(Error::unproven(pin, proof)),
    }
}

/// Returns a full pin for the live or dead occupant that `pin` matches.
pub fn resolve_pin(client: &Client, pin: &Pin) -> Result<Pin> {
    match prove(client, pin)? {
        Proof::Live(_) | Proof::Gone(Gone::Dead(_)) if pin.seal.is_some() => Ok(pin.clone()),
        Proof::Live(pane) | Proof::Gone(Gone::Dead(pane)) => Ok(pane.pin()?),
        proof => Err(Error::unproven(pin, proof)),
    }
}

/// Returns `pin` with `pid` and `owner` added as requirements.
///
/// Fails if the pin already names a different pid or owner. The exception is a full pin
/// whose occupant has left its pane for good, which is returned unchanged.
pub fn narrow(client: &Client, pin: Pin, pid: Option<i64>, owner: Option<String>) -> Result<Pin> {
    let other_pid = pid.is_some() && pin.pid.is_some() && pid != pin.pid;
    let names_owner = pin.owner.is_some() || pin.seal.is_some();
    let other_owner = owner.is_some() && names_owner && owner != pin.owner;
    let narrowed = Pin { pid: pid.or(pin.pid), owner: owner.or(pin.owner.clone()), ..pin.clone() };
    if !(other_pid || other_owner) {
        return Ok(narrowed);
    }
    Pin { seal: None, ..narrowed.clone() }
        .target()
        .map_err(|bad| Error::unproven(&pin, Proof::Unavailable(bad)))?;
    let change = if other_pid { Change::Identity } else { Change::Owner };
    match prove(client, &pin)? {
        Proof::Live(pane) | Proof::Gone(Gone::Dead(pane)) => {
            Err(Error::unproven(&narrowed, Proof::Changed(change, pane)))
        }
        // The occupant has left for good, so the disagreement no longer matters.
        Proof::Gone(_) | Proof::Changed(Change::Identity, _) if pin.seal.is_some() => Ok(pin),
        proof => Err(Error::unproven(&pin, proof)),
    }
}
