//! Turning the server's answers, and its silences, into proofs.

use std::time::Duration;

use crate::client::{Listing, SHUTDOWN};
use crate::deadline::Deadline;
use crate::pane::Occupant;
use crate::process::Process;
use crate::proof::{Verdict, verdict};
use crate::server::Server;
use crate::tmux::rows::{PaneId, Scope};
use crate::{Change, Client, Error, Gone, Pane, Pin, Proof, Result, Snapshot, Why};

impl Client {
    /// What is true of `pin` now. Fails only if the host interrupts.
    pub fn prove(&self, pin: &Pin) -> Result<Proof> {
        self.prove_by(pin, &[], self.deadline())
    }

    pub(crate) fn prove_by(
        &self,
        pin: &Pin,
        fields: &[String],
        deadline: Deadline,
    ) -> Result<Proof> {
        let attempt = || {
            let id = self.address(pin)?;
            let mut ended = None;
            loop {
                let Listing { origin, mut rows, .. } =
                    self.ask(Scope::One(id), fields, deadline)?;
                let server = origin.server;
                let pane = rows.pop().map(|row| Pane { row, origin });
                let pid = pane.as_ref().map(|pane| pane.row.pid);
                if let Some(proof) = judge(pin, &server, pane, pid.is_some() && pid == ended)? {
                    return Ok(proof);
                }
                ended = pid;
            }
        };
        attempt().or_else(|error| self.without_answer(pin, error, deadline))
    }

    /// The proof as of `snapshot`; a fresh one wherever the process table disagrees with it.
    pub fn prove_in(&self, snapshot: &Snapshot, pin: &Pin) -> Result<Proof> {
        self.prove_in_by(snapshot, pin, &[], self.deadline())
    }

    pub(crate) fn prove_in_by(
        &self,
        snapshot: &Snapshot,
        pin: &Pin,
        fields: &[String],
        deadline: Deadline,
    ) -> Result<Proof> {
        let attempt = || {
            let pane = snapshot.get(self.address(pin)?).cloned();
            let proof = judge(pin, &snapshot.origin.server, pane, false)?;
            // A process that runs may have got its pane after the snapshot was taken.
            let may_be_newer = || match (pin.process(), pin.kernel_pid()) {
                (Some(process), _) => process.is_running(),
                (None, Some(pid)) if snapshot.origin.server.birth.is_some() => {
                    Ok(Process::at(pid)?.is_some())
                }
                _ => Ok(pin.seal.is_some()),
            };
            match proof {
                Some(proof @ (Proof::Live(_) | Proof::Changed(Change::Owner, _))) => Ok(proof),
                Some(proof) if !may_be_newer()? => Ok(proof),
                _ => self.prove_by(pin, fields, deadline),
            }
        };
        attempt().or_else(|error| self.without_answer(pin, error, deadline))
    }

    /// The pane that `pin` means on this server.
    pub(crate) fn address(&self, pin: &Pin) -> Result<PaneId> {
        let id = pin.target()?;
        match &pin.socket {
            Some(socket) if pin.seal.is_none() && !self.settings.address.is(socket) => {
                Err(Why::OtherServer
                    .because(format!("the pin is for the socket {socket:?}"))
                    .into())
            }
            _ => Ok(id),
        }
    }

    /// The one place where a failure becomes a proof: unavailable, unless the server has ended.
    pub(crate) fn without_answer(
        &self,
        pin: &Pin,
        error: Error,
        deadline: Deadline,
    ) -> Result<Proof> {
        let Error::Unavailable(unavailable) = error else { return Err(error) };
        match pin.seal {
            Some(seal) if self.has_exited(&seal.server, unavailable.why, deadline)? => {
                Ok(Proof::Gone(Gone::ServerExited))
            }
            _ => Ok(Proof::Unavailable(unavailable)),
        }
    }

    /// Whether `server`, which gave no answer, is proven to have ended.
    pub(crate) fn has_exited(&self, server: &Server, why: Why, deadline: Deadline) -> Result<bool> {
        // An exiting server closes its socket, and leaves the file, just before its process ends.
        let is_exiting = matches!(why, Why::NoServer | Why::HungUp)
            && server.process().is_some()
            && server.made(self.settings.address.path());
        let patience = if is_exiting { SHUTDOWN } else { Duration::ZERO };
        deadline.at_most(patience).until(|| Ok(server.has_ended()))
    }

    /// The pane of a live pin; any other proof is an error.
    pub fn require_live(&self, pin: &Pin) -> Result<Pane> {
        match self.prove(pin)? {
            Proof::Live(pane) => Ok(pane),
            proof => Err(Error::unproven(pin, proof)),
        }
    }

    /// `pin`, made to demand `pid` and `owner` too. An error if it already names others.
    pub fn narrow(&self, pin: Pin, pid: Option<i64>, owner: Option<String>) -> Result<Pin> {
        let other_pid = pid.is_some() && pin.pid.is_some() && pid != pin.pid;
        let names_owner = pin.owner.is_some() || pin.seal.is_some();
        let other_owner = owner.is_some() && names_owner && owner != pin.owner;
        let narrowed =
            Pin { pid: pid.or(pin.pid), owner: owner.or(pin.owner.clone()), ..pin.clone() };
        if !(other_pid || other_owner) {
            return Ok(narrowed);
        }
        Pin { seal: None, ..narrowed.clone() }
            .target()
            .map_err(|bad| Error::unproven(&pin, Proof::Unavailable(bad)))?;
        let change = if other_pid { Change::Identity } else { Change::Owner };
        match self.prove(&pin)? {
            Proof::Live(pane) | Proof::Gone(Gone::Dead(pane)) => {
                Err(Error::unproven(&narrowed, Proof::Changed(change, pane)))
            }
            // It is gone or changed for good, so there is nothing left for the two to differ on.
            Proof::Gone(_) | Proof::Changed(Change::Identity, _) if pin.seal.is_some() => Ok(pin),
            proof => Err(Error::unproven(&pin, proof)),
        }
    }
}

/// The proof that `server`'s answer gives, or `None` if it must be asked again.
fn judge(
    pin: &Pin,
    server: &Server,
    pane: Option<Pane>,
    ended_first: bool,
) -> Result<Option<Proof>> {
    if pin.seal.is_some_and(|seal| !seal.server.is(server)) {
        return Err(Why::other_server().into());
    }
    let Some(mut pane) = pane else { return Ok(Some(Proof::Gone(Gone::Absent))) };
    let occupant = match pin.process() {
        Some(pinned) if pinned.pid == pane.row.pid && !pane.is_dead() && pinned.is_running()? => {
            Occupant::Running(pinned.birth)
        }
        _ => pane.occupant()?,
    };
    let verdict = verdict(pin, &pane.row, occupant, ended_first);
    if verdict == Verdict::Dead || matches!(occupant, Occupant::Running(_)) {
        pane.learn(occupant);
    }
    Ok(Some(match verdict {
        Verdict::Live => Proof::Live(pane),
        Verdict::Dead => Proof::Gone(Gone::Dead(pane)),
        Verdict::Changed(change) => Proof::Changed(change, pane),
        Verdict::AskAgain => return Ok(None),
        Verdict::Unknown => {
            let detail = "the pane's terminal is closed, and its process cannot be seen from here";
            return Err(Why::QueryFailed.because(detail).into());
        }
    }))
}
