//! Before the commit: proving each pin, and naming its family. Nothing here has any effect.

use super::commit::{departure, ending_of};
use super::job::{Authorize, Job, Purpose, Target};
use super::machine::Task;
use crate::family::{Family, Reach};
use crate::identity::{Founder, Pane, Pin, is_own, tag};
use crate::os::Stored;
use crate::proof::{
    self, Bound, Client, Demand, Error, Prover, Refusal, Result, propagate_interrupt,
};
use crate::tmux::option;

/// Whether a teardown would refuse `pin` as a witness or the caller's own pane. Does not ask tmux.
pub fn is_exempt(pin: &Pin, witnesses: &[Pin]) -> Result<bool> {
    Ok(is_witness(pin, witnesses) || is_own(pin)?)
}

fn is_witness(pin: &Pin, witnesses: &[Pin]) -> bool {
    witnesses.iter().any(|witness| witness.pane_id == pin.pane_id)
}

/// Returns the target and the task of each job, from one listing.
pub(super) fn plan(
    client: &Client,
    jobs: &[Job],
    purpose: Purpose,
    mut authorize: Option<Authorize<'_>>,
) -> Result<(Vec<Target>, Vec<Task>)> {
    let mut fields = vec![tag::format(tag::EARLIER)];
    if jobs.iter().flat_map(|job| &job.debt).any(|debt| debt.command.is_some()) {
        fields.extend(proof::fields(&["#{pane_start_command}"])?);
    }
    let mut prover = Prover::new(client, jobs.len());
    prover.fields = &fields;

    let planned = |job: &Job| {
        let bound = match propagate_interrupt(assess(&prover, job, purpose, authorize.is_some()))? {
            Ok(bound) => bound,
            Err(error) => {
                let family =
                    departure(&error, purpose).and_then(|_| family_for(job, &job.pin, Vec::new()));
                let (reaps, ending) = (family.is_some(), ending_of(error.clone(), purpose));
                let task = if reaps { Task::open(family) } else { Task::over(ending) };
                return Ok((Target::Unbound { error, reaps }, task));
            }
        };
        let seen = bound.target.pane.as_ref();
        if let Some((authorize, pane)) = authorize.as_mut().zip(seen)
            && !authorize(pane)?
        {
            let why = "authorize said no. Nothing was done.";
            return Err(Error::refused(Refusal::NotAuthorized, &job.pin, why));
        }
        let family = match seen {
            // The pin was taken where the server's processes are hidden, but they may be visible
            // from here, so pin the pane again.
            Some(pane) if bound.target.server.visible().is_none() => {
                family_for(job, &pane.pin()?, earlier_founders(pane, 0))
            }
            Some(pane) => family_for(job, &bound.target.pin, earlier_founders(pane, 0)),
            None => None,
        };
        Ok((Target::Present { bound: bound.into(), reaps: family.is_some() }, Task::open(family)))
    };
    jobs.iter().map(planned).collect()
}

fn assess(prover: &Prover<'_>, job: &Job, purpose: Purpose, needs_pane: bool) -> Result<Bound> {
    let Job { pin, witnesses, .. } = job;
    if purpose == Purpose::Teardown && pin.pid.is_none() {
        let why = "a bare pane id may mean another process by now. Give a pin that has a pid.";
        return Err(Error::refused(Refusal::PidMissing, pin, why));
    }
    if is_witness(pin, witnesses) {
        let why = "it is one of the witnesses, which are never killed.";
        return Err(Error::refused(Refusal::WitnessFailed, pin, why));
    }
    let proven = needs_pane || job.reach != Reach::Pane || job.debt.is_some();
    let bound = prover.bind(pin, witnesses, Demand { accepts_dead: true, proven })?;
    if !job.allow_self && is_own(&bound.target.pin)? {
        prover.rebind(&bound, true)?;
        let why = "the caller runs in this pane. To kill it anyway, pass allow_self=True.";
        return Err(Error::refused(Refusal::OwnPane, pin, why));
    }
    job.debt.iter().try_for_each(|debt| debt.check(pin, witnesses, &bound))?;
    Ok(bound)
}

/// Parses the founders in the [`tag::EARLIER`] of `pane`. `field` is that tag's index in its
/// fields.
pub(crate) fn earlier_founders(pane: &Pane, field: usize) -> Vec<Founder> {
    let parts = option::parts(&pane.row.fields[field], pane.row.id, pane.row.pid);
    parts.iter().flatten().filter_map(|part| Founder::parse(part)).collect()
}

fn family_for(job: &Job, pin: &Pin, mut earlier: Vec<Founder>) -> Option<Family> {
    earlier.retain(|founder| !job.earlier.contains(founder));
    earlier.extend(&job.earlier);
    family_of(pin, earlier, &job.members, job.reach)
}

/// Returns the family of a full pin, with no members found yet. `None` if no reap is asked for, or
/// if the server's processes are hidden.
pub(crate) fn family_of(
    pin: &Pin,
    earlier: Vec<Founder>,
    members: &[Stored],
    reach: Reach,
) -> Option<Family> {
    let server = pin.seal.filter(|_| reach != Reach::Pane)?.server;
    server.visible()?;
    let founders: Vec<_> = Founder::of(pin).into_iter().chain(earlier).collect();
    let stored = members.iter().filter_map(|member| match member {
        Stored::Here(process) => Some(*process),
        Stored::Ended | Stored::Elsewhere => None,
    });
    Some(Family::new(&server, pin.target().ok()?, &founders, stored.collect(), reach))
}
