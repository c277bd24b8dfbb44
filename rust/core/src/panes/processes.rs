//! Listing an occupant's family, as a kill would find it.

use crate::family::{Member, Reach, Reader, Role, System};
use crate::fault::Why;
use crate::identity::{Pin, tag};
use crate::kill::{earlier_founders, family_of, survey};
use crate::os::{self, Entry, Process};
use crate::proof::{Client, Demand, Prover, Result};

/// One process of a family.
#[derive(Clone, Debug)]
pub struct Relative {
    /// The process's lasting identity.
    pub process: Process,
    /// The process's entry in the process table.
    pub entry: Entry,
    /// The process's arguments.
    pub argv: Vec<Vec<u8>>,
    /// The process serves others outside the family, so a reap would spare it.
    pub is_shared: bool,
}

/// Lists the family of a live or dead occupant, its own process first. It is an error if the
/// server's processes cannot be seen.
pub fn processes(client: &Client, pin: &Pin) -> Result<Vec<Relative>> {
    let formats = [&tag::format(tag::EARLIER)[..]];
    let (bound, _) = Prover::new(client, 1).facts(pin, &[], formats, Demand::LIVE_OR_DEAD)?;
    let pane = bound.target.pane.as_ref().expect("tmux was asked");
    let pin = if bound.target.server.visible().is_some() { bound.target.pin } else { pane.pin()? };
    let mut family = family_of(&pin, earlier_founders(pane, 0), &[], Reach::Family)
        .ok_or_else(Why::processes_hidden)?;
    survey(&mut family, &mut Reader::new(System))?;

    let mut members: Vec<_> = family.members().filter(|member| member.role.is_proven()).collect();
    members.sort_by_key(|it| {
        (
            Some(it.row.process.pid) != family.leader(),
            it.row.entry.ticks,
            it.row.process.birth.unique,
        )
    });
    let relatives = members.into_iter().map(|Member { row, role, .. }| Relative {
        process: row.process,
        entry: row.entry,
        argv: os::argv(row.process.pid),
        is_shared: *role == Role::Shared,
    });
    Ok(relatives.collect())
}
