//! Asking the server, and turning its answers into proofs.

use std::sync::Arc;
use std::time::Duration;

use crate::deadline::Deadline;
use crate::exports::Exports;
use crate::pane::Occupant;
use crate::process::{self, Notices};
use crate::proof::{Verdict, verdict};
use crate::server::Server;
use crate::tmux::request::Request;
use crate::tmux::rows::{Query, Row, Scope};
use crate::tmux::{Link, Nonce, Settings, Transport, quote};
use crate::{Change, Error, Gone, Origin, Pane, Pin, Proof, Result, Snapshot, Unavailable, Why};

/// How long a server that is shutting down may take from its last answer to its end.
const SHUTDOWN: Duration = Duration::from_millis(500);

/// A way to one server. It holds no connection, so threads and forked children may share it.
#[derive(Clone)]
pub struct Client {
    pub(crate) settings: Arc<Settings>,
    pub(crate) exports: Arc<Exports>,
}

/// A whole answer, and who gave it.
pub(crate) struct Listing {
    pub origin: Arc<Origin>,
    pub version: String,
    pub rows: Vec<Row>,
}

/// What this machine and server support.
pub struct Diagnosis {
    /// Signals go through handles.
    pub handles: bool,
    /// Process identities are unique for the boot, not merely to a clock tick.
    pub unique_ids: bool,
    /// The kernel reports terminals that open and close.
    pub notices: bool,
    /// The server's version, whether it speaks the known protocol, and whether its processes can
    /// be seen.
    pub server: Result<(String, bool, bool)>,
}

impl Client {
    /// A client for the server that `settings` describes. Nothing is sent.
    pub fn new(settings: Settings) -> Result<Self> {
        if settings.timeout.is_zero() {
            return Err(Error::Invalid("the timeout must be more than zero".into()));
        }
        Ok(Self { settings: Arc::new(settings), exports: Arc::default() })
    }

    /// How it was set up.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn deadline(&self) -> Deadline {
        self.deadline_after(self.settings.timeout)
    }

    pub(crate) fn deadline_after(&self, span: Duration) -> Deadline {
        Deadline::after(span, self.settings.interrupt)
    }

    /// Puts one question. Each of `fields` comes from [`quote::field`].
    pub(crate) fn ask(
        &self,
        scope: Scope,
        fields: &[String],
        deadline: Deadline,
    ) -> Result<Listing> {
        loop {
            match self.ask_patiently(scope, fields, deadline) {
                // That is what `list-panes` says with no sessions, but it takes an answer to prove it.
                Err(Error::Unavailable(failure))
                    if scope == Scope::All && failure == Why::no_target() =>
                {
                    let listing = self.ask_patiently(Scope::Sessions, &[], deadline)?;
                    if listing.rows.is_empty() {
                        return Ok(listing);
                    }
                }
                result => return result,
            }
        }
    }

    fn ask_patiently(
        &self,
        scope: Scope,
        fields: &[String],
        deadline: Deadline,
    ) -> Result<Listing> {
        let query = Query { nonce: Nonce::fresh()?, scope, fields };
        let end = query.end();
        let is_answered = |output: &[u8]| output.ends_with(end.as_bytes());
        let request = Request { argv: query.argv()?, input: &[], is_answered: &is_answered };
        let once = || -> Result<Listing> {
            let (reply, peer) = Link::open(&self.settings, deadline)?.read(&request, deadline)?;
            let answer = query.parse(&reply)?;
            let origin = Arc::new(Origin {
                server: Server::answering(peer, answer.pid, answer.started),
                socket: self.settings.address.path.clone(),
                taken: process::now(),
                birth: None,
            });
            Ok(Listing { origin, version: answer.version, rows: answer.rows })
        };
        // A server that is shutting down accepts and hangs up. A moment later the truth is plain.
        let hung_up = |result: &Result<Listing>| matches!(result, Err(Error::Unavailable(failure)) if *failure == Why::hung_up());
        let (patience, mut result) = (deadline.at_most(SHUTDOWN), once());
        patience.until(|| {
            if hung_up(&result) && !patience.has_passed() {
                result = once();
            }
            Ok(!hung_up(&result))
        })?;
        result
    }

    pub(crate) fn list(&self, fields: &[String], deadline: Deadline) -> Result<Snapshot> {
        let listing = self.ask(Scope::All, fields, deadline)?;
        Snapshot::new(listing.origin, listing.rows)
    }

    /// Every pane, with the value of each of `formats`, in one request.
    pub fn snapshot(&self, formats: &[String]) -> Result<Snapshot> {
        self.list(&fields(formats)?, self.deadline())
    }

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
                    Ok(process::Process::at(pid)?.is_some())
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
    pub(crate) fn address(&self, pin: &Pin) -> Result<crate::tmux::rows::PaneId> {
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
            Some(seal) if self.has_exited(&seal.server, &unavailable, deadline)? => {
                Ok(Proof::Gone(Gone::ServerExited))
            }
            _ => Ok(Proof::Unavailable(unavailable)),
        }
    }

    /// Whether `server`, which gave no answer, is proven to have ended.
    pub(crate) fn has_exited(
        &self,
        server: &Server,
        failure: &Unavailable,
        deadline: Deadline,
    ) -> Result<bool> {
        // An exiting server closes its socket, and leaves the file, just before its process ends.
        let is_exiting = (failure.why == Why::NoServer || *failure == Why::hung_up())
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

    /// Finds out what this machine and server support.
    pub fn diagnose(&self) -> Diagnosis {
        let ask = |transport| {
            let client = Self::new(Settings { transport, ..(*self.settings).clone() })?;
            client.ask(Scope::All, &[], client.deadline())
        };
        let describe = |listing: Listing| {
            let direct =
                self.settings.transport != Transport::Binary && ask(Transport::Socket).is_ok();
            (listing.version, direct, listing.origin.server.birth.is_some())
        };
        Diagnosis {
            handles: process::has_handles(),
            unique_ids: process::Process::current().is_ok_and(|this| this.birth.unique != 0),
            notices: Notices::new().is_ok_and(|notices| notices.arrive()),
            server: ask(self.settings.transport).map(describe),
        }
    }
}

/// Callers' formats, made safe to ask for.
pub(crate) fn fields(formats: &[impl AsRef<str>]) -> Result<Vec<String>> {
    formats.iter().map(|format| quote::field(format.as_ref())).collect()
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
