//! Ending some members of a family whose occupant lives on, such as an agent's running command.

use std::time::Duration;

use rustix::process::Signal;

use super::permit::{Order, Permit};
use super::plan::family_of;
use crate::family::{Family, Member, Reach, Reader, Search, System, update_all};
use crate::fault::Why;
use crate::identity::Pin;
use crate::proof::{Client, Demand, Fate, Prover, Refusal, Result, Script};

/// How long KILL may take.
const LAST_WAIT: Duration = Duration::from_secs(1);

/// Ends the proven members that have these pids, and their descendants. Returns the pids of those
/// that still run, apart from members that are never signalled, such as shared daemons.
pub fn end_members(client: &Client, pin: &Pin, pids: &[u32], grace: Duration) -> Result<Vec<u32>> {
    let prover = Prover::new(client, 1);
    let bound = prover.bind(pin, &[], Demand::LIVE)?;
    let family = family_of(&bound.target.pin, Vec::new(), &[], Reach::Family);
    let mut family = family.ok_or_else(Why::processes_hidden)?;
    let mut script = Script::new()?;
    script.guarded(&bound.guard(), &[], &[])?;
    let Fate::Done(confirmed) =
        script.run(client, &bound.target.server, prover.deadline)?.remove(0)
    else {
        return Err(prover.explain(&bound, Refusal::NotReady));
    };
    let (permit, mut reader) = (Permit::for_confirmed(confirmed), Reader::new(System));

    let (mut chosen, mut is_first, mut running) = (Vec::new(), true, Vec::new());
    for (signal, patience) in [(Signal::TERM, grace), (Signal::KILL, LAST_WAIT)] {
        let has_ended = client.deadline_after(patience).try_until(|| -> Result<bool> {
            survey(&mut family, &mut reader)?;
            // Each round may find one more generation.
            while let Some(next) = family.members().find(|it| {
                let is_named = is_first && pids.contains(&it.row.process.pid);
                let is_child =
                    family.parent_of(it).is_some_and(|it| chosen.contains(&it.row.process));
                (is_named || is_child) && !family.is_leader(it) && !chosen.contains(&it.row.process)
            }) {
                chosen.push(next.row.process);
            }
            is_first = false;
            let is_chosen =
                |it: &Member| chosen.contains(&it.row.process) && it.role.may_be_signalled();
            running =
                family.members().filter(|it| is_chosen(it)).map(|it| it.row.process.pid).collect();
            let is_due =
                |_: &Family, it: &Member| is_chosen(it) && !(signal == Signal::TERM && it.has_term);
            permit.orders(&mut family, signal, is_due).into_iter().for_each(Order::send);
            Ok(running.is_empty())
        })?;
        if has_ended {
            break;
        }
    }
    Ok(running)
}

/// Reads the process table once, and updates `family` from it.
pub(crate) fn survey(family: &mut Family, reader: &mut Reader<System>) -> Result<()> {
    let mut search = Search::default();
    family.widen(&mut search);
    update_all(&mut [family], &reader.read(&search)?);
    Ok(())
}
