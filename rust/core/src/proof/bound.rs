//! Binding an action to a pin and its witnesses: the half of the check that tmux cannot make.
//!
//! A guard compares only numbers, such as pids. Just before each request, this module checks that
//! those numbers still stand for the pinned processes.

use std::cell::OnceCell;

use super::client::{self, Client};
use super::error::{Error, Refusal, Result};
use super::guard::Guard;
use super::prove::{address, prove_by, prove_in_by, without_answer};
use super::script::{Fate, Script};
use super::verdict::{Gone, Proof};
use crate::fault::Why;
use crate::identity::{Pane, Pin, Server, Snapshot};
use crate::limits;
use crate::os::{Deadline, Process};
use crate::tmux::{Command, PaneId};

/// Proves pins for one step of an action, within one deadline.
pub(crate) struct Prover<'a> {
    pub client: &'a Client,
    pub deadline: Deadline,
    /// Formats, from `quote::field`, whose values the panes should carry.
    pub fields: &'a [String],
    /// One listing that is shared by several pins, and is taken when it is first needed. `None` if
    /// each pin is queried alone.
    listing: Option<OnceCell<Result<Snapshot>>>,
}

/// What an action requires of its target.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    /// A dead pane is acceptable.
    pub accepts_dead: bool,
    /// Always query tmux. Otherwise a pin whose process still runs needs no query, since the guard
    /// checks the rest.
    pub proven: bool,
}

impl Demand {
    pub const LIVE: Self = Self { accepts_dead: false, proven: false };
    pub const LIVE_OR_DEAD: Self = Self { accepts_dead: true, proven: false };

    pub fn proven(self) -> Self {
        Self { proven: true, ..self }
    }
}

/// A full pin whose identity has just been checked.
pub(crate) struct Checked {
    pub pin: Pin,
    pub id: PaneId,
    pub server: Server,
    /// The pane as tmux gave it, if tmux was asked.
    pub pane: Option<Pane>,
}

/// A target and its witnesses, ready for a guard.
pub(crate) struct Bound {
    pub target: Checked,
    pub witnesses: Vec<Checked>,
    demand: Demand,
}

impl<'a> Prover<'a> {
    pub fn new(client: &'a Client, pins: usize) -> Self {
        let listing = (pins > 1).then(OnceCell::new);
        Self { client, deadline: client.deadline(), fields: &[], listing }
    }

    pub fn prove(&self, pin: &Pin) -> Result<Proof> {
        let Self { client, deadline, fields, .. } = *self;
        let Some(listing) = &self.listing else { return prove_by(client, pin, fields, deadline) };
        let listed = address(client, pin).and_then(|_| {
            listing.get_or_init(|| client.list(fields, deadline)).as_ref().map_err(Error::clone)
        });
        match listed {
            Ok(snapshot) => prove_in_by(client, snapshot, pin, fields, deadline),
            Err(error) => without_answer(client, pin, error, deadline),
        }
    }

    pub fn check(&self, pin: &Pin, demand: Demand) -> Result<Checked> {
        let runs = || pin.process().is_some_and(Process::surely_runs);
        let pane = if !demand.proven && pin.target().is_ok() && runs() {
            None
        } else {
            match self.prove(pin)? {
                Proof::Live(pane) => Some(pane),
                Proof::Gone(Gone::Dead(pane)) if demand.accepts_dead => Some(pane),
                proof => return Err(Error::unproven(pin, proof)),
            }
        };
        let pin = match &pane {
            Some(pane) if pin.seal.is_none() => pane.pin()?,
            _ => pin.clone(),
        };
        let server = pin.seal.expect("a pane's pin is full").server;
        Ok(Checked { id: pin.target()?, server, pin, pane })
    }

    /// Checks live witnesses, all on `server` if it is known.
    pub fn witnesses(
        &self,
        pins: &[Pin],
        server: Option<&Server>,
        proven: bool,
    ) -> Result<Vec<Checked>> {
        limits::within("the number of witnesses", pins.len(), limits::WITNESSES)?;
        let check = |pin: &Pin| match self.check(pin, Demand { accepts_dead: false, proven }) {
            Ok(checked) if server.is_none_or(|server| checked.server.is(server)) => Ok(checked),
            Ok(_) => Err(Error::witness_failed(pin, Proof::Unavailable(Why::other_server()))),
            Err(Error::Unproven(message, proof)) => match &*proof {
                // An outage is not evidence against the witness, so it is reported as an outage.
                Proof::Unavailable(cause)
                    if !matches!(cause.why, Why::OtherServer | Why::InvalidPaneId) =>
                {
                    Err(Error::Unproven(message, proof))
                }
                _ => Err(Error::witness_failed(pin, *proof)),
            },
            Err(error) => Err(error),
        };
        pins.iter().map(check).collect()
    }

    pub fn bind(&self, pin: &Pin, witnesses: &[Pin], demand: Demand) -> Result<Bound> {
        limits::within("the number of witnesses", witnesses.len(), limits::WITNESSES)?;
        let target = self.check(pin, demand)?;
        match self.witnesses(witnesses, Some(&target.server), demand.proven) {
            Ok(witnesses) => Ok(Bound { target, witnesses, demand }),
            // If the target has a problem too, report that one.
            Err(error @ Error::Refused(..)) if target.pane.is_none() => {
                self.check(pin, demand.proven()).and(Err(error))
            }
            Err(error) => Err(error),
        }
    }

    /// Binds by querying tmux, and also returns the target's value of each of `formats`.
    pub fn facts<const N: usize>(
        &self,
        pin: &Pin,
        witnesses: &[Pin],
        formats: [&str; N],
        demand: Demand,
    ) -> Result<(Bound, [Vec<u8>; N])> {
        let fields = client::fields(&formats)?;
        let bound = Prover { fields: &fields, listing: None, ..*self }.bind(
            pin,
            witnesses,
            demand.proven(),
        )?;
        let values = &bound.target.pane.as_ref().expect("tmux was asked").row.fields;
        let values = std::array::from_fn(|index| values[index].clone());
        Ok((bound, values))
    }

    /// Checks the same occupants again.
    pub fn rebind(&self, bound: &Bound, proven: bool) -> Result<Bound> {
        self.bind(&bound.target.pin, &bound.witness_pins(), Demand { proven, ..bound.demand })
    }

    /// Returns the error that explains why a guard did not hold.
    pub fn explain(&self, bound: &Bound, otherwise: Refusal) -> Error {
        let why =
            "it was not as the action requires when tmux checked; nothing was done, so try again";
        self.rebind(bound, true).err().unwrap_or(Error::refused(otherwise, &bound.target.pin, why))
    }

    /// Returns the error for an action on `pin` that could not be sent.
    pub fn unsent(&self, pin: &Pin, error: Error) -> Error {
        match without_answer(self.client, pin, error, self.deadline) {
            Ok(proof) => Error::unproven(pin, proof),
            Err(error) => error,
        }
    }

    /// Runs `script`, and returns what its last action printed. Fails unless every action was done.
    pub fn act(&self, bound: &Bound, script: Script<'_>) -> Result<Vec<u8>> {
        let Checked { pin, server, .. } = &bound.target;
        let fates = script
            .run(self.client, server, self.deadline)
            .map_err(|error| self.unsent(pin, error))?;
        fates.into_iter().try_fold(Vec::new(), |_, fate| match fate {
            Fate::Done(done) => Ok(done.printed),
            Fate::Declined => Err(self.explain(bound, Refusal::NotReady)),
            Fate::Failed(complaint) => Err(Error::failed(pin, &complaint)),
        })
    }

    /// Runs one action under [`Bound::guard`], with no further requirements.
    pub fn act_once(&self, bound: &Bound, action: &[Command]) -> Result<Vec<u8>> {
        let mut script = Script::new()?;
        script.guarded(&bound.guard(), action, &[])?;
        self.act(bound, script)
    }
}

impl Checked {
    /// Adds this occupant to `guard` as a witness.
    pub fn add_as_witness(&self, guard: Guard) -> Guard {
        guard
            .pane(self.id, &self.server, &self.pin, false)
            .owner(self.id, &self.pin)
            .require("#{pane_dead}", "0")
    }
}

impl Bound {
    pub fn witness_pins(&self) -> Vec<Pin> {
        self.witnesses.iter().map(|witness| witness.pin.clone()).collect()
    }

    /// Returns the guard that checks the witnesses and then the target. Further requirements apply
    /// to the target.
    pub fn guard(&self) -> Guard {
        let guard = self
            .witnesses
            .iter()
            .fold(Guard::default(), |guard, witness| witness.add_as_witness(guard));
        let Checked { id, server, pin, .. } = &self.target;
        guard.pane(*id, server, pin, self.demand.accepts_dead).owner(*id, pin)
    }
}
