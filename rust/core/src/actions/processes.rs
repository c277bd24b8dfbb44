//! Listing an occupant's family, as a kill would find it.

use super::kill::{earlier_founders, family_of};
use crate::fault::Why;
use crate::identity::{Pin, tag};
use crate::os::{self, Entry, Process};
use crate::proof::{Client, Demand, Prover, Result};
use crate::reap::{Census, Reach, Role, spare_shared};

/// One process of a family.
#[derive(Clone, Debug)]
pub struct Relative {
    /// Its lasting identity.
    pub process: Process,
    /// Its line of the process table.
    pub entry: Entry,
    /// Its arguments.
    pub argv: Vec<Vec<u8>>,
    /// A reap would spare it.
    pub is_shared: bool,
}

/// The family of a live or dead occupant, its own process first. A hidden server is an error.
pub fn processes(client: &Client, pin: &Pin) -> Result<Vec<Relative>> {
    let formats = [&tag::format(tag::EARLIER)[..]];
    let (bound, _) = Prover::new(client, 1).facts(pin, &[], formats, Demand::LIVE_OR_DEAD)?;
    let pane = bound.target.pane.as_ref().expect("tmux was asked");
    let pin = if bound.target.server.visible().is_some() { bound.target.pin } else { pane.pin()? };
    let mut family = family_of(&pin, earlier_founders(pane, 0), &[], Reach::Family)
        .ok_or_else(Why::processes_hidden)?;
    family.gather(&Census::take()?)?;
    spare_shared(&mut [&mut family]);

    let members = family.members.iter().filter(|member| member.role != Role::Unproven);
    let relatives = members.map(|member| Relative {
        process: member.process,
        entry: member.entry,
        argv: os::argv(member.process.pid),
        is_shared: member.role == Role::Shared,
    });
    Ok(relatives.collect())
}
