//! The order of a kill's steps: plan, journal, commit, finish.

use std::time::Duration;

use super::commit::commit;
use super::finish::finish;
use super::job::{Authorize, Begun, Job, Journal, Purpose, State};
use super::outcome::{Ending, Outcome};
use super::plan::plan;
use super::zoom::{self, zoomed_beside};
use crate::os::{HeldInterrupt, Process, Stored};
use crate::proof::{Client, Error, Refusal, Result, narrow, passing_host};
use crate::reap::Reach;

/// Kills one pane, if it has `pid` and `authorize` agrees. Changed and unavailable are errors.
pub fn kill(
    client: &Client,
    mut job: Job,
    pid: Option<i64>,
    grace: Duration,
    authorize: Option<Authorize<'_>>,
) -> Result<Outcome> {
    job.pin = narrow(client, job.pin, pid, None)?;
    let is_disputed = pid.is_some() && pid != job.pin.pid;
    let purpose = if is_disputed { Purpose::DisputedKill } else { Purpose::Kill };
    only(run(client, &[job], (grace, purpose), authorize, None)?)
}

/// Kills many panes within one grace, with an outcome for each. Every pin needs a pid.
pub fn teardown(
    client: &Client,
    jobs: &[Job],
    grace: Duration,
    journal: Option<&mut dyn Journal>,
) -> Result<Vec<Outcome>> {
    run(client, jobs, (grace, Purpose::Teardown), None, journal)
}

/// Ends the family of a pane on a visible server, and leaves the pane dead, with `remain-on-exit` on.
pub(in crate::actions) fn vacate(client: &Client, job: Job, grace: Duration) -> Result<Outcome> {
    only(run(client, &[job], (grace, Purpose::Vacate), None, None)?)
}

fn only(mut outcomes: Vec<Outcome>) -> Result<Outcome> {
    let outcome = outcomes.remove(0);
    outcome.result.clone().and(Ok(outcome))
}

fn run(
    client: &Client,
    jobs: &[Job],
    (grace, purpose): (Duration, Purpose),
    authorize: Option<Authorize<'_>>,
    mut journal: Option<&mut dyn Journal>,
) -> Result<Vec<Outcome>> {
    let mut states = plan(client, jobs, purpose, authorize)?;
    let hidden: Vec<bool> = jobs.iter().zip(&states).map(are_processes_hidden).collect();
    let is_unasked = |state: &State| matches!(state, State::Present { bound, .. } if bound.target.pane.is_none());
    let unasked: Vec<bool> = states.iter().map(is_unasked).collect();
    if let Some(journal) = &mut journal {
        for index in journal.begin(begun(&mut states))? {
            states[index] = State::over(Ok(Ending::Withdrawn));
        }
    }

    let zoomed = |state: &State| match state {
        State::Present { bound, .. } => zoomed_beside(bound),
        _ => None,
    };
    let zoomed: Vec<_> = states.iter().filter_map(zoomed).collect();

    // Nothing has been done so far. From here on an interrupt only makes the kill hurry.
    (client.settings.interrupt)()?;
    let held = HeldInterrupt::begin();
    commit(client, jobs, &mut states, purpose);
    finish(client, &mut states, (grace, purpose), journal, &held);
    zoom::restore(client, &zoomed);
    held.end()?;

    let mut outcomes: Vec<Outcome> = Vec::with_capacity(jobs.len());
    for (((job, state), are_processes_hidden), was_unasked) in
        jobs.iter().zip(states).zip(hidden).zip(unasked)
    {
        outcomes.push(match state {
            // Its guard failed though its terms hold, as beside a zoomed pane. Nothing was done.
            State::Over(Outcome {
                result: Err(Error::Refused(Refusal::Ambiguous, ..)), ..
            }) if was_unasked => {
                let again = [Job { asks_first: true, ..job.clone() }];
                let outcomes = passing_host(run(client, &again, (grace, purpose), None, None))?;
                outcomes.map_or_else(|error| Outcome::of(Err(error)), |mut it| it.remove(0))
            }
            State::Over(outcome) if may_have_a_process(job, &outcome) => {
                Outcome { result: Ok(Ending::PidRunning), are_processes_hidden, ..outcome }
            }
            State::Over(outcome) => Outcome { are_processes_hidden, ..outcome },
            State::Repeats(first) => {
                let first = outcomes[first].clone();
                Outcome { result: first.result.and(Ok(Ending::AlreadyGone("absent"))), ..first }
            }
            _ => unreachable!("the commit and the finish leave no job under way"),
        });
    }
    Ok(outcomes)
}

/// The jobs that may have an effect.
fn begun(states: &mut [State]) -> Vec<Begun> {
    let begun = |(index, state): (usize, &mut State)| {
        let members = state.family().map(|family| family.proven()).unwrap_or_default();
        (matches!(state, State::Present { .. }) || !members.is_empty())
            .then_some(Begun { index, members })
    };
    states.iter_mut().enumerate().filter_map(begun).collect()
}

fn are_processes_hidden((job, state): (&Job, &State)) -> bool {
    let server = match state {
        State::Present { family: Some(_), .. } => None,
        State::Present { bound, .. } => Some(bound.target.server),
        _ => job.pin.seal.map(|seal| seal.server),
    };
    job.reach != Reach::Pane && server.is_some_and(|it| it.visible().is_none() && !it.has_ended())
}

/// Whether a debt whose pane was gone already has a process that cannot be identified from here.
fn may_have_a_process(job: &Job, outcome: &Outcome) -> bool {
    let has_pid = || job.pin.kernel_pid().is_some_and(|pid| !matches!(Process::at(pid), Ok(None)));
    matches!(outcome.result, Ok(Ending::AlreadyGone(_)))
        && (job.members.contains(&Stored::Elsewhere)
            || (job.debt.is_some() && job.pin.seal.is_none() && has_pid()))
}
