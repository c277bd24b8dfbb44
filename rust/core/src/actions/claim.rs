//! Setting a pane's owner, by compare and set, unless its kill has been committed.

use crate::identity::{Pin, tag};
use crate::limits;
use crate::proof::{Bound, Change, Client, Demand, Error, Proof, Prover, Refusal, Result, Script};
use crate::tmux::Command;
use crate::tmux::option::OWNER;

/// Gives the occupant to `owner`, or to nobody. A pin that names no owner must have none.
pub fn claim(client: &Client, pin: &Pin, owner: Option<&str>, witnesses: &[Pin]) -> Result<Pin> {
    owner.map_or(Ok(()), |owner| limits::name("owner", owner))?;
    let prover = Prover::new(client, 1);
    let bound = prover.bind(pin, witnesses, Demand::LIVE)?;
    if let Some(pane) = bound.target.pane.clone().filter(|pane| pane.row.owner != pin.owner) {
        return Err(Error::unproven(pin, Proof::Changed(Change::Owner, pane)));
    }
    unless_killed(&prover, &bound, &[tag::set(OWNER, bound.target.id, owner.as_slice())])?;
    Ok(Pin { owner: owner.map(String::from), ..bound.target.pin })
}

/// The full pin of a live occupant that nobody is killing.
pub fn require_unmarked(client: &Client, pin: &Pin) -> Result<Pin> {
    let (bound, _) = dead_killers(&Prover::new(client, 1), pin, &[])?;
    Ok(bound.target.pane.expect("tmux was asked").pin()?)
}

/// Runs `action` under a guard that also fails if a killer has marked the occupant and still runs.
pub(super) fn unless_killed(prover: &Prover<'_>, bound: &Bound, action: &[Command]) -> Result<()> {
    let (id, pin) = (bound.target.id, &bound.target.pin);
    let attempt = |format: &str, value: &[u8]| {
        let mut script = Script::new()?;
        script.guarded(&bound.guard().require(format, value), action, &[])?;
        prover.act(bound, script).map(drop)
    };
    match attempt(&tag::was_committed(id, pin.kernel_pid().unwrap_or(0)), b"0") {
        Err(Error::Refused(Refusal::NotReady, ..)) => {
            // A killer that comes after this look changes the tag, and so fails the guard.
            let (_, marks) = dead_killers(prover, pin, &bound.witness_pins())?;
            attempt(&tag::format(tag::KILL), &marks)
        }
        result => result,
    }
}

/// The occupant's marks, provided that all who made them have ended.
fn dead_killers(prover: &Prover<'_>, pin: &Pin, witnesses: &[Pin]) -> Result<(Bound, Vec<u8>)> {
    let (bound, [marks]) = prover.facts(pin, witnesses, [&tag::format(tag::KILL)], Demand::LIVE)?;
    if tag::has_killer(&marks, bound.target.id, bound.target.pin.kernel_pid().unwrap_or(0)) {
        return Err(Error::refused(Refusal::NotReady, pin, "it is being killed; nothing was done"));
    }
    Ok((bound, marks))
}
