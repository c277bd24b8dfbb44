//! Setting a pane's owner, by compare and set, unless its kill has been committed.

use crate::identity::{ClaimRecord, Pin, tag};
use crate::kill::servers_directory;
use crate::limits;
use crate::proof::{Bound, Change, Client, Demand, Error, Proof, Prover, Refusal, Result, Script};
use crate::tmux::option::OWNER;
use crate::tmux::{Command, Nonce};

/// Sets the occupant's owner to `owner`, or removes it. The current owner must be the pin's, so a
/// pin without an owner claims only an unowned pane.
pub fn claim(client: &Client, pin: &Pin, owner: Option<&str>, witnesses: &[Pin]) -> Result<Pin> {
    owner.map_or(Ok(()), |owner| limits::name("owner", owner))?;
    let prover = Prover::new(client, 1);
    let bound = prover.bind(pin, witnesses, Demand::LIVE)?;
    if let Some(pane) = bound.target.pane.clone().filter(|pane| pane.row.owner != pin.owner) {
        return Err(Error::unproven(pin, Proof::Changed(Change::Owner, pane)));
    }
    set_owner(&prover, &bound, owner)?;
    Ok(Pin { owner: owner.map(String::from), ..bound.target.pin })
}

/// Tags the occupant with its owner, and writes the claim record, which outlasts the pane.
///
/// A claim that cannot be recorded is refused, because the former owner could otherwise kill what
/// the pane leaves running. Watchers learn of a claim when its record is written. If they might not
/// see that, the socket is touched too, which they notice under any of its names.
fn set_owner(prover: &Prover<'_>, bound: &Bound, owner: Option<&str>) -> Result<()> {
    let (pin, address) = (&bound.target.pin, &prover.client.settings.address);
    let action = [tag::set(OWNER, bound.target.id, owner.as_slice()), tag::record_occupants()?];
    if pin.owner.as_deref() == owner {
        return unless_killed(prover, bound, &action);
    }
    let may_be_elsewhere = address.has_hard_links() || bound.target.server.visible().is_none();
    let mut directories = vec![address.directory()];
    if may_be_elsewhere {
        let own = directories[0].canonicalize().ok();
        directories.extend(servers_directory(prover)?.filter(|it| Some(it) != own.as_ref()));
    }
    let records: Vec<_> = directories.iter().filter_map(|it| ClaimRecord::of(pin, it)).collect();

    let nonce = Nonce::fresh()?.0;
    for (index, record) in records.iter().enumerate() {
        if let Err(error) = record.begin(&nonce, pin.owner.as_deref(), owner, address) {
            records[..index].iter().for_each(|begun| _ = begun.finish(&nonce, false));
            let why = format!(
                "the claim cannot be recorded in {:?}: {error}. The owner is unchanged. A claim \
                 needs free space and write access in that directory.",
                directories[index]
            );
            return Err(Error::refused(Refusal::NotReady, pin, &why));
        }
    }
    let result = unless_killed(prover, bound, &action);
    let mut is_recorded = !matches!(result, Err(Error::OutcomeUnknown(_) | Error::Host(_)));
    if is_recorded {
        records.iter().for_each(|it| is_recorded &= it.finish(&nonce, result.is_ok()).is_ok());
    }
    if !is_recorded || may_be_elsewhere {
        address.touch();
    }
    result
}

/// Returns the full pin of a live occupant that nobody is killing.
pub fn require_uncondemned(client: &Client, pin: &Pin) -> Result<Pin> {
    let (bound, _) = dead_killers(&Prover::new(client, 1), pin, &[])?;
    Ok(bound.target.pane.expect("tmux was asked").pin()?)
}

/// Runs `action` under a guard that also fails if a killer has condemned the occupant and still
/// runs.
pub(super) fn unless_killed(prover: &Prover<'_>, bound: &Bound, action: &[Command]) -> Result<()> {
    let (id, pin) = (bound.target.id, &bound.target.pin);
    let attempt = |format: &str, value: &[u8]| {
        let mut script = Script::new()?;
        script.guarded(&bound.guard().require(format, value), action, &[])?;
        prover.act(bound, script).map(drop)
    };
    match attempt(&tag::was_committed(id, pin.kernel_pid().unwrap_or(0)), b"0") {
        Err(Error::Refused(Refusal::NotReady, ..)) => {
            // A killer that arrives after this query changes the tag, and so fails the guard.
            let (_, killers) = dead_killers(prover, pin, &bound.witness_pins())?;
            attempt(&tag::format(tag::KILL), &killers)
        }
        result => result,
    }
}

/// Returns the occupant's kill tag, provided that every killer that it names has ended.
fn dead_killers(prover: &Prover<'_>, pin: &Pin, witnesses: &[Pin]) -> Result<(Bound, Vec<u8>)> {
    let (bound, [killers]) =
        prover.facts(pin, witnesses, [&tag::format(tag::KILL)], Demand::LIVE)?;
    if tag::has_killer(&killers, bound.target.id, bound.target.pin.kernel_pid().unwrap_or(0)) {
        return Err(Error::refused(
            Refusal::NotReady,
            pin,
            "it is being killed. Nothing was done.",
        ));
    }
    Ok((bound, killers))
}
