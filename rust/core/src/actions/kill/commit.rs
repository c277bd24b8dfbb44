//! The commit point: the first effect of a kill, and the only source of permits.
//!
//! One guarded step in tmux checks the occupant, its owner and its witnesses, and marks it. `claim`
//! is guarded by the absence of that mark, so tmux puts the two in order and only one succeeds.

use super::job::{Job, Purpose, Site, State, ZOOMED};
use super::outcome::{Ending, Outcome};
use crate::identity::{Pane, Server, is_own, tag};
use crate::os::Process;
use crate::proof::{
    Bound, Client, Confirmation, Error, Fate, Guard, Prover, Refusal, Result, Script,
};
use crate::reap::{Family, Permit};
use crate::tmux::Command;

/// One guarded action of a batch.
pub(super) struct Step {
    pub server: Server,
    pub guard: Guard,
    pub action: Vec<Command>,
}

/// Commits every job that is `Present`, in one request, and then those that are `Departed`.
pub(super) fn commit(client: &Client, jobs: &[Job], states: &mut [State], purpose: Purpose) {
    let prover = Prover::new(client, states.len());
    let step = |state: &State| match state {
        State::Present { bound, family } => Some(step(&prover, bound, family.is_some(), purpose)),
        _ => None,
    };
    let fates = run_all(client, states.iter().map(step).collect());

    let declined = fates.iter().filter(|fate| matches!(fate, Some(Ok(Fate::Declined))));
    let prover = Prover::new(client, declined.count());
    for (state, fate) in states.iter_mut().zip(fates) {
        state.advance(|state| match (state, fate) {
            (State::Present { bound, family }, Some(fate)) => {
                match (confirmation(&prover, &bound, fate), family) {
                    (Ok(confirmed), Some(family)) => State::Reaping {
                        permit: Permit::for_marked(confirmed, family),
                        pane: Site::Marked(bound),
                    },
                    (Ok(_), None) => State::over(Ok(removed(&bound))),
                    (Err(error), family) => State::unbound(error, family, purpose),
                }
            }
            (state, _) => state,
        });
    }

    let prover = Prover::new(client, states.len());
    for (state, job) in states.iter_mut().zip(jobs) {
        state.advance(|state| match state {
            State::Departed { departure, error, mut family } => {
                let is_left = family.any_runs(|_| true);
                if is_left && purpose != Purpose::DisputedKill && terms_hold(&prover, job) {
                    let pane = Site::Settled(ending_of_departed(error, &mut family));
                    return State::Reaping {
                        permit: Permit::for_departed(departure, family),
                        pane,
                    };
                }
                let outcome = Outcome::of(Ending::from_error(error));
                State::Over(Outcome { remains: family.remains(), ..outcome })
            }
            state => state,
        });
    }
}

/// A reap is committed by its mark. Without one, the guarded kill is the commit.
fn step(prover: &Prover<'_>, bound: &Bound, reaps: bool, purpose: Purpose) -> Result<Step> {
    // The guard compares numbers, so the processes behind them are checked last thing.
    prover.rebind(bound, false)?;
    let (id, pid) = (bound.target.id, bound.target.pin.kernel_pid().unwrap_or(0));
    let mut action = vec![match reaps {
        true => tag::add_killer(id, pid, Process::current()?),
        false => Command::new("kill-pane").target(id),
    }];
    if purpose == Purpose::Vacate {
        action.push(Command::new("set-option").arg("-p").target(id).args(["remain-on-exit", "on"]));
    }
    // A zoom that the plan does not know of could not be given back.
    let guard =
        if bound.target.pane.is_some() { bound.guard() } else { bound.guard().require(ZOOMED, "") };
    Ok(Step { server: bound.target.server, guard, action })
}

/// What is left of a kill's terms when there is no pane for a guard to look at.
fn terms_hold(prover: &Prover<'_>, job: &Job) -> bool {
    job.debt.as_ref().is_none_or(|debt| debt.command.is_none() || !job.members.is_empty())
        && (job.allow_self || matches!(is_own(&job.pin), Ok(false)))
        && prover.witnesses(&job.witnesses, None, true).is_ok()
}

/// A pane with a newcomer is no refusal once its old occupant's family gets signals.
fn ending_of_departed(error: Error, family: &mut Family) -> Result<Ending> {
    match Ending::from_error(error) {
        Err(error) if family.any_runs(|role| role.may_be_signalled()) => {
            Ok(Ending::Killed(Some(error.code())))
        }
        ending => ending,
    }
}

/// The ending of a pane that `kill-pane` has removed.
pub(super) fn removed(bound: &Bound) -> Ending {
    match bound.target.pane.as_ref().is_some_and(Pane::is_dead) {
        true => Ending::AlreadyGone("dead"),
        false => Ending::Killed(None),
    }
}

/// tmux's confirmation, or the error that explains why there is none.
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

/// Sends the steps in one request a server. An error in the place of a step stays in its place.
pub(super) fn run_all(
    client: &Client,
    steps: Vec<Option<Result<Step>>>,
) -> Vec<Option<Result<Fate>>> {
    let (mut fates, mut waiting) = (Vec::with_capacity(steps.len()), Vec::new());
    for (index, step) in steps.into_iter().enumerate() {
        fates.push(
            step.and_then(|step| step.map(|step| waiting.push((index, step))).err()).map(Err),
        );
    }
    while let Some(server) = waiting.first().map(|(_, step)| step.server) {
        let (batch, later): (Vec<_>, _) =
            waiting.into_iter().partition(|(_, step)| step.server == server);
        waiting = later;
        let sent = Script::new().and_then(|mut script| {
            for (_, step) in &batch {
                script.guarded(&step.guard, &step.action, &[])?;
            }
            script.run(client, &server, client.deadline())
        });
        let indices = batch.iter().map(|(index, _)| *index);
        match sent {
            Ok(sent) => indices.zip(sent).for_each(|(index, fate)| fates[index] = Some(Ok(fate))),
            Err(error) => indices.for_each(|index| fates[index] = Some(Err(error.clone()))),
        }
    }
    fates
}
