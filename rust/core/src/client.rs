//! Asking the server about its panes.

use std::sync::Arc;
use std::time::Duration;

use crate::deadline::Deadline;
use crate::exports::Exports;
use crate::process::{self, Notices};
use crate::server::Server;
use crate::tmux::request::Request;
use crate::tmux::rows::{Query, Row, Scope};
use crate::tmux::{Link, Nonce, Settings, Transport, quote};
use crate::{Error, Origin, Result, Snapshot, Why};

/// How long a server that is shutting down may take from its last answer to its end.
pub(crate) const SHUTDOWN: Duration = Duration::from_millis(500);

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
                Err(error) if scope == Scope::All && error.is(Why::NoSession) => {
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
        let hung_up =
            |result: &Result<_>| result.as_ref().is_err_and(|error| error.is(Why::HungUp));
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
