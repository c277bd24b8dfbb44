//! After the commit: TERM and the grace, removing the panes, and KILL. Nothing here gives up.

use std::time::Duration;

use super::commit::{Step, removed, run_all};
use super::job::{Begun, Journal, Purpose, Site, State};
use super::outcome::{Ending, Outcome};
use crate::fault::Fault;
use crate::os::{HeldInterrupt, Process};
use crate::proof::{Bound, Change, Client, Error, Fate, Gone, Guard, Proof, Prover, Result};
use crate::reap::Reaper;
use crate::tmux::Command;

/// Takes every job that is `Reaping` to `Over`.
pub(super) fn finish(
    client: &Client,
    states: &mut [State],
    (grace, purpose): (Duration, Purpose),
    mut journal: Option<&mut dyn Journal>,
    held: &HeldInterrupt,
) {
    let (mut indices, mut permits, mut sites) = (Vec::new(), Vec::new(), Vec::new());
    for (index, state) in states.iter_mut().enumerate() {
        if let State::Reaping { permit, pane } = state {
            indices.push(index);
            permits.push(permit);
            sites.push(pane);
        }
    }
    let mut store = |reaper: &Reaper<'_>| {
        let families = indices.iter().zip(reaper.families());
        let begun = families.map(|(&index, family)| Begun { index, members: family.proven() });
        if let Some(Err(Error::Host(error))) = journal.as_mut().map(|it| it.extend(begun.collect()))
        {
            _ = HeldInterrupt::hold(Fault::Host(error));
        }
    };

    let mut reaper = Reaper::new(permits, client.settings.interrupt, held);
    reaper.terminate(grace);
    // Children in sessions of their own can be found only while their parents live.
    let first_census = reaper.gather();
    if matches!(first_census, Ok(true)) {
        store(&reaper);
    }
    if purpose != Purpose::Vacate {
        remove_panes(client, &mut sites);
    }
    let census = reaper.kill(grace, &mut store).and(first_census).map_err(Error::from);

    for state in states {
        state.advance(|state| {
            let State::Reaping { mut permit, pane } = state else { return state };
            let result = match pane {
                Site::Marked(_) => Ok(Ending::Killed(None)),
                Site::Settled(result) => result,
            };
            let unsure = "the processes were signalled, but some may have been missed; kill again";
            let result = census.clone().map_err(|error| error.after(unsure)).and(result);
            State::Over(Outcome { remains: permit.family.remains(), ..Outcome::of(result) })
        });
    }
}

/// Removes each marked pane that still has its occupant, whatever its owner and witnesses are now.
fn remove_panes(client: &Client, sites: &mut [&mut Site]) {
    let prover = Prover::new(client, sites.len());
    let step = |site: &&mut Site| match &**site {
        Site::Marked(bound) => Some(removal(&prover, bound)),
        Site::Settled(_) => None,
    };
    let fates = run_all(client, sites.iter().map(step).collect());

    let prover = Prover::new(client, sites.len());
    for (site, fate) in sites.iter_mut().zip(fates) {
        let (Site::Marked(bound), Some(fate)) = (&**site, fate) else { continue };
        let pin = &bound.target.pin;
        let error = match fate {
            Ok(Fate::Done(_)) => None,
            Ok(Fate::Failed(complaint)) => Some(Error::failed(pin, &complaint)),
            Err(error @ Error::Unproven(..)) => Some(error),
            Err(error) if !bound.target.server.has_ended() => Some(error),
            Ok(Fate::Declined) | Err(_) => {
                Some(prover.prove(pin).map_or_else(|error| error, |it| Error::unproven(pin, it)))
            }
        };
        **site = Site::Settled(match error.map(|error| (error.proof(), error)) {
            Some((Some(Proof::Gone(Gone::Absent | Gone::ServerExited)), _)) | None => {
                Ok(removed(bound))
            }
            Some((Some(Proof::Changed(Change::Identity, _)), error)) => {
                Ok(Ending::Killed(Some(error.code())))
            }
            Some((_, error)) => Err(error.after(&format!(
                "the processes of {} were signalled, but its pane was not removed; kill it again",
                pin.label()
            ))),
        });
    }
}

fn removal(prover: &Prover<'_>, bound: &Bound) -> Result<Step> {
    let (id, server, pin) = (bound.target.id, bound.target.server, &bound.target.pin);
    // Once its process has ended, the pid that the guard compares may be a newcomer's.
    if !pin.process().is_some_and(Process::surely_runs) {
        match prover.prove(pin)? {
            Proof::Live(_) | Proof::Gone(Gone::Dead(_)) | Proof::Changed(Change::Owner, _) => {}
            proof => return Err(Error::unproven(pin, proof)),
        }
    }
    let guard = Guard::default().pane(id, &server, pin, true);
    Ok(Step { server, guard, action: vec![Command::new("kill-pane").target(id)] })
}
