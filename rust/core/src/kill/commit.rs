//! The commit point: the first effect of a kill, and the only source of permits.
//!
//! One guarded step in tmux checks the occupant, its owner and its witnesses, and condemns it: a
//! tag records that its kill has begun. `claim` is guarded by the absence of that tag, so if a kill
//! and a claim race, only one succeeds.

use super::batch::{GuardedAction, run_on_panes};
use super::former_owner::has_lost;
use super::job::{Job, Purpose, Target};
use super::machine::Commit;
use super::outcome::Ending;
use super::permit::{Departure, Permit};
use super::removal::removed;
use super::zoom::{self, Zooms};
use crate::identity::{Pin, is_own, tag};
use crate::os::Process;
use crate::proof::{Bound, Client, Confirmation, Error, Fate, Prover, Refusal, Result};
use crate::tmux::Command;

/// Commits every job whose occupant has a pane, in one request, and then the others.
pub(super) fn commit(
    client: &Client,
    jobs: &[(&Job, &Target)],
    purpose: Purpose,
    zooms: &mut Zooms,
) -> Vec<Commit> {
    let present = jobs.iter().filter_map(|(_, target)| match target {
        Target::Present { bound, reaps } => Some((&**bound, *reaps)),
        Target::Unbound { .. } => None,
    });
    let (panes, reaps): (Vec<&Bound>, Vec<bool>) = present.unzip();
    let fates =
        run_on_panes(client, &panes, |prover, at| step(prover, panes[at], reaps[at], purpose));

    let declined = fates.iter().filter(|fate| matches!(fate, Ok(Fate::Declined)));
    let (prover, mut fates) = (Prover::new(client, declined.count()), fates.into_iter());
    let for_terms = Prover::new(client, jobs.len());
    let commit = |&(job, target): &(&Job, &Target)| match target {
        Target::Unbound { error, reaps } => {
            unbound(&for_terms, (job, &job.pin), error.clone(), *reaps, purpose)
        }
        Target::Present { bound, reaps } => {
            match confirmation(&prover, bound, fates.next().expect("each step has a fate")) {
                Ok(confirmed) => {
                    zooms.note(bound.target.server, &confirmed.printed);
                    match reaps {
                        true => Commit::Condemned(Permit::for_confirmed(confirmed)),
                        false => Commit::Over(Ok(removed(bound))),
                    }
                }
                Err(error) => unbound(&for_terms, (job, &bound.target.pin), error, *reaps, purpose),
            }
        }
    };
    jobs.iter().map(commit).collect()
}

/// Returns the guarded action that commits one job: setting the kill tag for a reap, and otherwise
/// `kill-pane` itself.
fn step(
    prover: &Prover<'_>,
    bound: &Bound,
    reaps: bool,
    purpose: Purpose,
) -> Result<GuardedAction> {
    // The guard compares only numbers, so check at the last moment that the pids are still the same
    // processes.
    prover.rebind(bound, false)?;
    let (id, pid) = (bound.target.id, bound.target.pin.kernel_pid().unwrap_or(0));
    let mut action = vec![match reaps {
        true => tag::add_killer(id, pid, Process::current()?),
        false => Command::new("kill-pane").target(id),
    }];
    if purpose == Purpose::Vacate {
        action.push(Command::new("set-option").arg("-p").target(id).args(["remain-on-exit", "on"]));
    }
    Ok(GuardedAction {
        server: bound.target.server,
        guard: bound.guard(),
        action,
        question: Some((id, zoom::FORMAT)),
    })
}

/// The evidence in `error` that an occupant has left its pane, if a kill may go on from there.
pub(super) fn departure(error: &Error, purpose: Purpose) -> Option<Departure> {
    Departure::shown_by(error).filter(|_| match purpose {
        Purpose::Teardown => true,
        Purpose::Kill | Purpose::DisputedKill => Ending::from_error(error.clone()).is_ok(),
        Purpose::Vacate => false,
    })
}

/// The ending of a job whose pin could not be bound, for the reason in `error`.
pub(super) fn ending_of(error: Error, purpose: Purpose) -> Result<Ending> {
    if purpose == Purpose::Vacate { Err(error) } else { Ending::from_error(error) }
}

/// Commits a job whose pin could not be bound. There is no pane for a guard to check, so the kill's
/// remaining conditions are checked here.
fn unbound(
    prover: &Prover<'_>,
    (job, pin): (&Job, &Pin),
    error: Error,
    reaps: bool,
    purpose: Purpose,
) -> Commit {
    let (departure, ending) =
        (departure(&error, purpose).filter(|_| reaps), ending_of(error, purpose));
    let Some(departure) = departure else { return Commit::Over(ending) };
    // A claim is recorded on disk before it is sent to tmux, and no claim can succeed once the
    // occupant has left its pane. So the record is complete by now.
    if job.is_disowned || has_lost(prover, pin) {
        let why = "the pane has closed, and another owner had claimed it. The processes that it \
                   left belong to that owner, so none was signalled.";
        return Commit::Disowned(ending, Error::refused(Refusal::OwnerChanged, pin, why));
    }
    let terms_hold = purpose != Purpose::DisputedKill
        && job.debt.as_ref().is_none_or(|debt| debt.command.is_none() || !job.members.is_empty())
        && (job.allow_self || matches!(is_own(pin), Ok(false)))
        && prover.witnesses(&job.witnesses, None, true).is_ok();
    Commit::Departed(ending, terms_hold.then(|| Permit::for_departed(departure)))
}

/// Returns tmux's confirmation, or the error that explains why there is none.
fn confirmation(prover: &Prover<'_>, bound: &Bound, fate: Result<Fate>) -> Result<Confirmation> {
    let pin = &bound.target.pin;
    match fate {
        Ok(Fate::Done(confirmed)) => Ok(confirmed),
        Ok(Fate::Declined) => Err(prover.explain(bound, Refusal::Ambiguous)),
        Ok(Fate::Failed(complaint)) => Err(Error::failed(pin, &complaint)),
        Err(Error::OutcomeUnknown(_)) if bound.target.server.has_ended() => {
            Err(prover.explain(bound, Refusal::Ambiguous))
        }
        Err(error) => Err(prover.unsent(pin, error)),
    }
}
