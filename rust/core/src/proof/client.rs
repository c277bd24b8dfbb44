//! Asking the server about its panes.

use std::sync::Arc;
use std::time::Duration;

use super::closed::{ChildScan, TERMINAL};
use super::error::{Error, Result};
use crate::fault::Why;
use crate::identity::{Origin, Server, Snapshot};
use crate::os::{self, Deadline, Tripwires};
use crate::tmux::rows::{Query, Row, Scope};
use crate::tmux::{Command, Nonce, Peer, Reply, Request, Route, Settings, Transport, quote};

/// How long a server that is shutting down may take from its last answer to its end.
pub(crate) const SHUTDOWN: Duration = Duration::from_millis(500);

/// A client for one server. It holds no connection, so threads and forked children may share it.
#[derive(Clone)]
pub struct Client {
    pub(crate) settings: Arc<Settings>,
}

/// A complete answer about some panes, and the server that gave it.
pub(crate) struct Listing {
    pub origin: Arc<Origin>,
    pub version: String,
    pub rows: Vec<Row>,
    /// The output of each of the caller's `reads`.
    pub printed: Vec<Vec<u8>>,
    /// tmux printed a backslash in a row.
    pub has_backslash: bool,
}

/// What this machine and server support.
pub struct Diagnosis {
    /// Signals are sent through process handles, such as pidfds.
    pub handles: bool,
    /// Process identities are unique for the boot, not merely to a clock tick.
    pub unique_ids: bool,
    /// The kernel reports terminals that open and close.
    pub notices: bool,
    /// The server's description, or why it gave none.
    pub server: Result<Description>,
}

/// What a server supports.
pub struct Description {
    /// The server's version, as it gives it.
    pub version: String,
    /// The server speaks the known protocol, so no request forks.
    pub is_direct: bool,
    /// The server's processes can be seen.
    pub is_visible: bool,
}

impl Client {
    /// A client for the server that `settings` describes. Nothing is sent.
    pub fn new(settings: Settings) -> Result<Self> {
        if settings.timeout.is_zero() {
            return Err(Error::Invalid("the timeout must be more than zero".into()));
        }
        Ok(Self { settings: Arc::new(settings) })
    }

    /// Returns the client's settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn deadline(&self) -> Deadline {
        self.deadline_after(self.settings.timeout)
    }

    pub(crate) fn deadline_after(&self, span: Duration) -> Deadline {
        Deadline::after(span, self.settings.interrupt)
    }

    /// Lists the panes in `scope`. Each of `fields` must come from [`quote::field`].
    pub(crate) fn ask(
        &self,
        scope: Scope,
        fields: &[String],
        deadline: Deadline,
    ) -> Result<Listing> {
        loop {
            match self.ask_after(&[], scope, fields, deadline) {
                // `list-panes` fails this way on a server with no sessions, but only a successful
                // answer proves that there are none.
                Err(error) if scope == Scope::All && error.is(Why::NoSession) => {
                    let listing = self.ask_after(&[], Scope::Sessions, &[], deadline)?;
                    if listing.rows.is_empty() {
                        return Ok(listing);
                    }
                }
                result => return result,
            }
        }
    }

    /// Runs `reads`, which must change nothing, and lists the panes in `scope`, in one request.
    ///
    /// The query has two commands, and one group of reads goes before each, so that the query's
    /// frames separate their output. Giving the reads their own frames would cost tmux 3.3 memory
    /// that it never frees.
    pub(crate) fn ask_after(
        &self,
        reads: &[Vec<Command>],
        scope: Scope,
        fields: &[String],
        deadline: Deadline,
    ) -> Result<Listing> {
        Ok(self.ask_each(&[(reads, scope)], fields, deadline)?.remove(0))
    }

    /// Makes several queries in one request, which fails if any of them does.
    pub(crate) fn ask_each(
        &self,
        questions: &[(&[Vec<Command>], Scope)],
        fields: &[String],
        deadline: Deadline,
    ) -> Result<Vec<Listing>> {
        let listings = self.request(questions, fields, deadline)?;
        let Some(server) = listings.first().map(|it| it.origin.server) else { return Ok(listings) };
        let rows = listings.iter().flat_map(|it| &it.rows);
        let Some(scan) = ChildScan::begin(server, rows, deadline)? else { return Ok(listings) };
        let fields = [fields, &[TERMINAL.into()]].concat();
        let mut listings = self.request(questions, &fields, deadline)?;
        for Listing { origin, rows, .. } in &mut listings {
            rows.iter_mut().for_each(|row| scan.complete(&origin.server, row));
        }
        Ok(listings)
    }

    fn request(
        &self,
        questions: &[(&[Vec<Command>], Scope)],
        fields: &[String],
        deadline: Deadline,
    ) -> Result<Vec<Listing>> {
        let (mut queries, mut commands) = (Vec::new(), Vec::new());
        for &(reads, scope) in questions {
            let query = Query { nonce: Nonce::fresh()?, scope, fields };
            for (index, own) in query.commands().into_iter().enumerate() {
                commands.extend(reads.get(index).into_iter().flatten().cloned().chain([own]));
            }
            queries.push((query, reads.len()));
        }
        let end = queries.last().map(|(query, _)| query.end()).unwrap_or_default();
        let is_answered = |output: &[u8]| output.ends_with(end.as_bytes());
        let argv = Command::argv(&commands)?;
        let request = Request { argv, input: &[], is_answered: &is_answered };
        let once = || -> Result<Vec<Listing>> {
            let (mut reply, peer) =
                Route::open(&self.settings, deadline)?.read(&request, deadline)?;
            let mut listings = Vec::new();
            for (index, (query, reads)) in queries.iter().enumerate() {
                let later = (index + 1 < queries.len()).then(|| query.cut_after_answer(&mut reply));
                listings.push(self.listing_in(&reply, peer, query, *reads)?);
                reply.output = later.unwrap_or_default();
            }
            Ok(listings)
        };
        // A server that is shutting down accepts a connection and hangs up. A retry a moment later
        // gets a clear result.
        let hung_up = |result: &Result<_>| {
            result.as_ref().is_err_and(|it| it.is(Why::HungUp) || it.is(Why::TurnedAway))
        };
        let (patience, mut result) = (deadline.at_most(SHUTDOWN), once());
        patience.until(|| {
            if hung_up(&result) && !patience.has_passed() {
                result = once();
            }
            !hung_up(&result)
        })?;
        result
    }

    fn listing_in(
        &self,
        reply: &Reply,
        peer: Peer,
        query: &Query<'_>,
        reads: usize,
    ) -> Result<Listing> {
        let answer = query.parse(reply)?;
        let origin = Arc::new(Origin {
            server: Server::answering(peer, answer.pid, answer.started)?,
            socket: self.settings.address.path.clone(),
            taken: os::now(),
            birth: None,
            gave_no_key: Default::default(),
        });
        let (mut frames, mut parts) = (query.nonce.frames(&reply.output), Vec::new());
        // Each frame is followed by the end of its line.
        let before = |index: usize| Some(frames.next(&mut parts)?.get(index.min(1)..)?.into());
        let printed: Vec<Vec<u8>> = (0..reads).map(before).map(Option::unwrap_or_default).collect();
        let backslashes = |text: &Vec<u8>| memchr::memchr_iter(b'\\', text).count();
        let has_backslash = backslashes(&reply.output) > printed.iter().map(backslashes).sum();
        Ok(Listing { origin, version: answer.version, rows: answer.rows, printed, has_backslash })
    }

    pub(crate) fn list(&self, fields: &[String], deadline: Deadline) -> Result<Snapshot> {
        let listing = self.ask(Scope::All, fields, deadline)?;
        Ok(Snapshot::new(listing.origin, listing.rows)?)
    }

    /// Runs `ask`. If `is_ok` is set, a missing server gives `None` and not an error. It is still
    /// an error if a server runs but has lost its socket.
    pub fn unless_no_server<T>(
        &self,
        is_ok: bool,
        ask: impl Fn() -> Result<T>,
    ) -> Result<Option<T>> {
        // A listener may be a server that has started since the query, so try once more.
        for _ in 0..2 {
            match ask() {
                Err(error) if is_ok && error.is(Why::NoServer) => {}
                result => return result.map(Some),
            }
            if !os::has_listener(self.settings.address.path()) {
                return Ok(None);
            }
        }
        let why =
            "its socket was moved or deleted, but the server runs; send it SIGUSR1 for a new one";
        Err(Why::NoServer.because(why).into())
    }

    /// Finds out what this machine and server support.
    pub fn diagnose(&self) -> Diagnosis {
        let ask = |transport| {
            let client = Self::new(Settings { transport, ..(*self.settings).clone() })?;
            client.ask(Scope::All, &[], client.deadline())
        };
        let describe = |listing: Listing| {
            let is_direct =
                self.settings.transport != Transport::Binary && ask(Transport::Socket).is_ok();
            let is_visible = listing.origin.server.visible().is_some();
            Description { version: listing.version, is_direct, is_visible }
        };
        Diagnosis {
            handles: os::has_handles(),
            unique_ids: os::Process::current().is_ok_and(|this| this.birth.unique != 0),
            notices: Tripwires::new().is_ok_and(|wires| wires.reports_terminals()),
            server: ask(self.settings.transport).map(describe),
        }
    }
}

/// Wraps each of a caller's formats with [`quote::field`], so that it is safe in a query.
pub(crate) fn fields(formats: &[impl AsRef<str>]) -> Result<Vec<String>> {
    formats.iter().map(|format| Ok(quote::field(format.as_ref())?)).collect()
}
