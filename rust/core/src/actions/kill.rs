//! Killing panes. One kill, a teardown and a replay all take the same steps:
//!
//! 1. Assess: bind each pin and its witnesses. For a reap, this proof commits it.
//! 2. Store the members, send TERM and wait out the grace.
//! 3. Kill each pane under its guard.
//! 4. Send KILL to what is left.

use std::time::Duration;

use foldhash::HashMap;

use super::debt::Debt;
use super::outcome::{Ending, Outcome, ending, gone, settle};
use super::reap::Reaper;
use crate::bound::{Bound, Demand, Prover};
use crate::error::passing_host;
use crate::process::{Process, Stored};
use crate::{Change, Client, Error, Pane, Pin, Refusal, Result, client, locate};

/// One pane to kill.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The target.
    pub pin: Pin,
    /// Pins that must be live.
    pub witnesses: Vec<Pin>,
    /// End its processes too.
    pub reap: bool,
    /// The caller may be running in it.
    pub allow_self: bool,
    /// The processes of an earlier reap that was begun.
    pub members: Vec<Stored>,
    /// The terms of the debt that this replays.
    pub debt: Option<Debt>,
}

/// Given the jobs that are about to be acted on, by index and with their processes, before the
/// first signal and again when more are found. Returns the jobs to withdraw.
pub type Commit<'a> = &'a mut dyn FnMut(Vec<(usize, Vec<Process>)>) -> Result<Vec<usize>>;

/// Given the proven pane before anything is done to it. False refuses.
pub type Authorize<'a> = &'a mut dyn FnMut(&Pane) -> Result<bool>;

enum Plan {
    Kill(Box<Bound>),
    /// An earlier job has the same occupant.
    Same(usize),
    Settled(Result<Ending>),
}

impl Client {
    /// Kills one pane if `authorize`, when given, agrees. Changed and unavailable are errors.
    pub fn kill(
        &self,
        mut job: Job,
        grace: Duration,
        authorize: Option<Authorize<'_>>,
    ) -> Result<Outcome> {
        if let Some(authorize) = authorize {
            let bound = match assess(&Prover::new(self, 1), &job, true) {
                Ok(bound) => bound,
                Err(error) => {
                    return Ok(Outcome { result: Ok(gone(error)?), survivors: Vec::new() });
                }
            };
            if !authorize(bound.target.pane.as_ref().expect("tmux was asked"))? {
                return Err(Error::refused(
                    Refusal::NotAuthorized,
                    &job.pin,
                    "authorize said no; nothing was done",
                ));
            }
            (job.witnesses, job.pin) = (bound.witness_pins(), bound.target.pin);
        }
        let outcome = self.remove(&[job], false, grace, &mut |_| Ok(Vec::new()))?.remove(0);
        outcome.result.clone().and(Ok(outcome))
    }

    /// Kills many panes within one grace, with an outcome for each. Every pin needs a pid.
    pub fn teardown(
        &self,
        jobs: &[Job],
        grace: Duration,
        commit: Commit<'_>,
    ) -> Result<Vec<Outcome>> {
        self.remove(jobs, true, grace, commit)
    }

    /// Whether a teardown would refuse `pin` as a witness or the caller's own pane. Asks nobody.
    pub fn is_exempt(&self, pin: &Pin, witnesses: &[Pin]) -> Result<bool> {
        Ok(is_witness(pin, witnesses) || locate::is_own(pin)?)
    }

    fn remove(
        &self,
        jobs: &[Job],
        needs_pid: bool,
        grace: Duration,
        commit: Commit<'_>,
    ) -> Result<Vec<Outcome>> {
        let has_commands = jobs.iter().flat_map(|job| &job.debt).any(|debt| debt.command.is_some());
        let fields = client::fields(has_commands.then_some("#{pane_start_command}").as_slice())?;
        let mut prover = Prover::new(self, jobs.len());
        prover.fields = &fields;
        let mut plans = plan(&prover, jobs, needs_pid)?;

        let seeds = jobs.iter().zip(&plans).map(|(job, plan)| seeds(&prover, job, plan));
        let mut reaper = Reaper::new(self, seeds)?;
        let begun: Vec<usize> = (0..jobs.len())
            .filter(|&index| {
                matches!(plans[index], Plan::Kill(_)) || !reaper.members(index).is_empty()
            })
            .collect();
        let mut store = |reaper: &mut Reaper<'_>| {
            commit(begun.iter().map(|&index| (index, reaper.members(index))).collect())
        };
        for index in store(&mut reaper)? {
            reaper.spare(index);
            let error = Error::refused(
                Refusal::NotAuthorized,
                &jobs[index].pin,
                "its debt was dropped meanwhile",
            );
            plans[index] = Plan::Settled(Err(error));
        }

        if reaper.terminate(grace)? {
            store(&mut reaper)?;
        }
        let bounds = plans
            .iter()
            .filter_map(|plan| if let Plan::Kill(bound) = plan { Some(&**bound) } else { None });
        let mut guarded = self.kill_panes(&bounds.collect::<Vec<_>>())?.into_iter();
        reaper.kill(grace, &mut |reaper| store(reaper).map(drop))?;

        let mut outcomes: Vec<Outcome> = Vec::with_capacity(jobs.len());
        for (index, plan) in plans.into_iter().enumerate() {
            let mut survivors = reaper.survivors(index);
            let result = match plan {
                Plan::Kill(bound) => {
                    let is_member = |own: &Process| {
                        reaper.members(index).iter().any(|member| member.pid == own.pid)
                    };
                    let reaped = bound.target.pin.process().filter(is_member);
                    ending(&bound, guarded.next().expect("one result a guard"), reaped)
                }
                Plan::Same(first) => {
                    survivors.clone_from(&outcomes[first].survivors);
                    outcomes[first].result.clone().and(Ok(Ending::AlreadyGone("absent")))
                }
                Plan::Settled(settled) => settled,
            };
            outcomes.push(settle(&jobs[index], Outcome { result, survivors }));
        }
        Ok(outcomes)
    }
}

fn is_witness(pin: &Pin, witnesses: &[Pin]) -> bool {
    witnesses.iter().any(|witness| witness.pane_id == pin.pane_id)
}

fn assess(prover: &Prover<'_>, job: &Job, proven: bool) -> Result<Bound> {
    let Job { pin, witnesses, .. } = job;
    if is_witness(pin, witnesses) {
        return Err(Error::refused(
            Refusal::WitnessFailed,
            pin,
            "it is a witness, and so never a target",
        ));
    }
    let demand = Demand { dead_too: true, proven: proven || job.reap || job.debt.is_some() };
    let bound = prover.bind(pin, witnesses, demand)?;
    if !job.allow_self && locate::is_own(&bound.target.pin)? {
        prover.rebind(&bound, true)?;
        return Err(Error::refused(
            Refusal::OwnPane,
            pin,
            "the caller runs in it; pass allow_self if that is meant",
        ));
    }
    job.debt.iter().try_for_each(|debt| debt.check(pin, witnesses, &bound))?;
    Ok(bound)
}

fn plan(prover: &Prover<'_>, jobs: &[Job], needs_pid: bool) -> Result<Vec<Plan>> {
    let mut first_job = HashMap::default();
    let plan = |(index, job): (usize, &Job)| {
        if needs_pid && job.pin.pid.is_none() {
            let why = "a pane id alone may mean anyone by now; give a pin with a pid";
            return Ok(Plan::Settled(Err(Error::refused(Refusal::PidMissing, &job.pin, why))));
        }
        Ok(match passing_host(assess(prover, job, false))? {
            Ok(bound) => {
                match *first_job.entry((bound.target.pin.to_string(), job.reap)).or_insert(index) {
                    first if first == index => Plan::Kill(bound.into()),
                    first => Plan::Same(first),
                }
            }
            Err(error) => Plan::Settled(gone(error)),
        })
    };
    jobs.iter().enumerate().map(plan).collect()
}

/// The leader's pid, and the proven processes from which a job's reap starts.
fn seeds(prover: &Prover<'_>, job: &Job, plan: &Plan) -> (u32, Vec<Process>) {
    let (pin, own) = match plan {
        Plan::Kill(bound) => (&bound.target.pin, bound.target.pin.process()),
        // A process can outlive its pane. It is still the pinned one, if the terms still hold.
        Plan::Settled(Ok(_)) => {
            let terms_hold = |own: &Process| {
                own.surely_runs()
                    && job.debt.as_ref().is_none_or(|debt| debt.command.is_none())
                    && prover.witnesses(&job.witnesses, None, true).is_ok()
                    && (job.allow_self || !locate::is_own(&job.pin).unwrap_or(true))
            };
            (&job.pin, job.pin.process().filter(|own| job.reap && terms_hold(own)))
        }
        // The pane has a newcomer, but a reap of the old occupant that was begun is finished.
        Plan::Settled(Err(error)) if error.code() == Change::Identity.code() => (&job.pin, None),
        Plan::Settled(Err(_)) | Plan::Same(_) => return (0, Vec::new()),
    };
    let stored = job.members.iter().filter_map(|member| match member {
        Stored::Here(process) => Some(*process),
        Stored::Ended | Stored::Elsewhere => None,
    });
    let processes = own.into_iter().chain(stored).filter(|_| job.reap);
    (pin.kernel_pid().unwrap_or(u32::MAX), processes.collect())
}
