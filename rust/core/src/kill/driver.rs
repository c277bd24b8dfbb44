//! Carrying out the effects of a kill, in tmux, the journal and the process table.

use std::time::{Duration, Instant};

use super::commit::commit;
use super::held_signals::HeldSignals;
use super::job::{Authorize, Job, Journal, Purpose, Target};
use super::machine::{Answer, Clock, Effect, Kill, Terms};
use super::outcome::{Ending, Outcome};
use super::permit::Order;
use super::plan::plan;
use super::removal::remove;
use super::zoom::Zooms;
use crate::family::{Reach, Reader, Remains, System};
use crate::fault::Fault;
use crate::identity::side_file::SideFile;
use crate::os::{DeferredInterrupt, Process, Stored};
use crate::proof::{Client, Error, Result, narrow};

/// Kills one pane, if it has `pid` and `authorize` agrees. A pane that has changed or cannot be
/// proven is an error.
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

/// Kills many panes within one grace period, and returns an outcome for each. Every pin needs a
/// pid.
pub fn teardown(
    client: &Client,
    jobs: &[Job],
    grace: Duration,
    journal: Option<&mut dyn Journal>,
) -> Result<Vec<Outcome>> {
    run(client, jobs, (grace, Purpose::Teardown), None, journal)
}

/// Ends the family of a pane on a visible server, and leaves the pane dead, with `remain-on-exit`
/// on.
pub(crate) fn vacate(client: &Client, job: Job, grace: Duration) -> Result<Outcome> {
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
    let (targets, tasks) = plan(client, jobs, purpose, authorize)?;
    let are_hidden: Vec<_> = jobs
        .iter()
        .zip(&targets)
        .zip(&tasks)
        .map(|((job, target), task)| task.family.is_none() && is_hidden(job, target))
        .collect();
    let terms =
        Terms { grace, has_journal: journal.is_some(), keeps_panes: purpose == Purpose::Vacate };
    let (mut machine, mut event) = (Kill::new(tasks, terms), Some(Answer::Started));
    let (mut reader, mut zooms, mut deferred, mut outcomes) =
        (Reader::new(System), Zooms::default(), None, Vec::new());
    let mut held = None;

    while let Some(last) = event.take() {
        let (clock, effects) = (
            Clock { now: Instant::now(), is_hurried: DeferredInterrupt::has_come() },
            &mut Vec::new(),
        );
        (machine, *effects) = machine.step(last, clock);
        for effect in effects.drain(..) {
            match (effect, &mut journal) {
                (Effect::Signal(orders), _) => {
                    if orders.iter().any(Order::is_stop) {
                        held.get_or_insert_with(HeldSignals::begin);
                    }
                    orders.into_iter().for_each(Order::send);
                }
                (Effect::Read(pause, scope), _) => {
                    client.deadline_after(pause).sleep()?;
                    event = Some(Answer::Read(reader.read(&scope)));
                }
                (Effect::Begin(begun), Some(journal)) => {
                    event = Some(Answer::Begun(journal.begin(begun)?))
                }
                (Effect::Store(begun), Some(journal)) => {
                    if let Err(Error::Host(error)) = journal.extend(begun) {
                        DeferredInterrupt::defer(Fault::Host(error))?;
                    }
                }
                (Effect::Begin(_) | Effect::Store(_), None) => {
                    unreachable!("the machine knows of no journal")
                }
                (Effect::Commit(indices), _) => {
                    // Nothing has been done so far. From here on an interrupt only makes the kill
                    // hurry.
                    (client.settings.interrupt)()?;
                    deferred = Some(DeferredInterrupt::begin());
                    let open: Vec<_> =
                        indices.iter().map(|&index| (&jobs[index], &targets[index])).collect();
                    event = Some(Answer::Committed(commit(client, &open, purpose, &mut zooms)));
                }
                (Effect::Remove(indices), _) => {
                    // A removal never comes between STOP and KILL, and may wait long for tmux.
                    held = None;
                    let open: Vec<_> =
                        indices.iter().filter_map(|&index| targets[index].bound()).collect();
                    event = Some(Answer::Removed(remove(client, &open)));
                }
                (Effect::Finish(found), _) => outcomes = found,
            }
        }
    }
    drop(held);
    zooms.restore(client);
    deferred.map_or(Ok(()), DeferredInterrupt::end)?;

    let mut killed = foldhash::HashSet::default();
    for (((job, target), outcome), is_hidden) in
        jobs.iter().zip(&targets).zip(&mut outcomes).zip(are_hidden)
    {
        let pin = target.bound().map_or(&job.pin, |bound| &bound.target.pin);
        outcome.are_processes_hidden = is_hidden;
        if outcome.status() == "killed" && !killed.insert(pin.to_string()) {
            outcome.result = Ok(Ending::AlreadyGone("absent"));
        }
        if matches!(outcome.result, Ok(Ending::AlreadyGone(_))) && may_have_a_process(job) {
            outcome.result = Ok(Ending::PidRunning);
        }
        if outcome.is_ok() && job.reach != Reach::Pane && outcome.remains == Remains::default() {
            SideFile::remove_all(pin, &client.settings.address.directory());
        }
    }
    Ok(outcomes)
}

/// Whether a reap was asked for, but the server runs and its processes cannot be seen from here.
fn is_hidden(job: &Job, target: &Target) -> bool {
    let server = target.bound().map(|it| it.target.server).or(job.pin.seal.map(|seal| seal.server));
    job.reach != Reach::Pane && server.is_some_and(|it| it.visible().is_none() && !it.has_ended())
}

/// Whether a process of a debt whose pane is already gone may still run, but cannot be identified
/// from here.
fn may_have_a_process(job: &Job) -> bool {
    let has_pid = || job.pin.kernel_pid().is_some_and(|pid| !matches!(Process::at(pid), Ok(None)));
    job.members.contains(&Stored::Elsewhere)
        || (job.debt.is_some() && job.pin.seal.is_none() && has_pid())
}
