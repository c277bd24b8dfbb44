//! Removing each condemned pane that still has its occupant, whatever its owner and witnesses are
//! now.

use super::batch::{GuardedAction, run_on_panes};
use super::outcome::Ending;
use crate::identity::Pane;
use crate::os::Process;
use crate::proof::{Bound, Change, Client, Error, Fate, Gone, Guard, Proof, Prover, Result};
use crate::tmux::Command;

pub(super) fn remove(client: &Client, panes: &[&Bound]) -> Vec<Result<Ending>> {
    let fates = run_on_panes(client, panes, |prover, index| step(prover, panes[index]));
    let prover = Prover::new(client, panes.len());
    panes.iter().zip(fates).map(|(bound, fate)| ending(&prover, bound, fate)).collect()
}

/// The ending of a pane that `kill-pane` has removed.
pub(super) fn removed(bound: &Bound) -> Ending {
    match bound.target.pane.as_ref().is_some_and(Pane::is_dead) {
        true => Ending::AlreadyGone("dead"),
        false => Ending::Killed(None),
    }
}

fn step(prover: &Prover<'_>, bound: &Bound) -> Result<GuardedAction> {
    let (id, server, pin) = (bound.target.id, bound.target.server, &bound.target.pin);
    // Once the occupant has ended, a new occupant may have the pid that the guard compares.
    if !pin.process().is_some_and(Process::surely_runs) {
        match prover.prove(pin)? {
            Proof::Live(_) | Proof::Gone(Gone::Dead(_)) | Proof::Changed(Change::Owner, _) => {}
            proof => return Err(Error::unproven(pin, proof)),
        }
    }
    let guard = Guard::default().pane(id, &server, pin, true);
    Ok(GuardedAction {
        server,
        guard,
        action: vec![Command::new("kill-pane").target(id)],
        question: None,
    })
}

fn ending(prover: &Prover<'_>, bound: &Bound, fate: Result<Fate>) -> Result<Ending> {
    let pin = &bound.target.pin;
    let error = match fate {
        Ok(Fate::Done(_)) => return Ok(removed(bound)),
        Ok(Fate::Failed(complaint)) => Error::failed(pin, &complaint),
        Err(error @ Error::Unproven(..)) => error,
        Err(error) if !bound.target.server.has_ended() => error,
        Ok(Fate::Declined) | Err(_) => {
            prover.prove(pin).map_or_else(|error| error, |it| Error::unproven(pin, it))
        }
    };
    match error.proof() {
        Some(Proof::Gone(Gone::Absent | Gone::ServerExited)) => Ok(removed(bound)),
        Some(Proof::Changed(Change::Identity, _)) => Ok(Ending::Killed(Some(error.code()))),
        _ => Err(error.after(&format!(
            "the processes of {} were signalled, but its pane was not removed; kill it again",
            pin.label()
        ))),
    }
}
