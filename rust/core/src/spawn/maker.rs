//! Making the pane itself: as a split, a window, a session or a whole server.

use std::cell::Cell;
use std::time::Duration;

use super::configuration::{self, around_configuration, keep_unattached};
use super::gate::Gate;
use super::newcomer::{Newcomer, announce, check_new, discard};
use super::place::Place;
use super::program::{Launch, Program};
use crate::fault::Why;
use crate::identity::{Pin, Server, side_file};
use crate::os::Deadline;
use crate::panes::is_named;
use crate::proof::{self, Client, Demand, Error, Fate, Guard, Prover, Refusal, Result, Script};
use crate::tmux::rows::{Scope, release};
use crate::tmux::{Command, quote};

const DEFAULT_SESSION: &str = "paneproof";
/// How long a new server may take to load its configuration, if the client's timeout is shorter.
const SLOWEST_CONFIGURATION: Duration = Duration::from_secs(60);

/// Makes one pane.
pub(super) struct Maker<'a> {
    pub client: &'a Client,
    pub place: &'a Place,
    pub witnesses: &'a [Pin],
    pub history_limit: Option<u32>,
    pub warn: &'a dyn Fn(&str) -> Result<()>,
    /// The spawn's deadline. It is moved on by the time that a new server takes to start.
    pub deadline: Cell<Deadline>,
}

/// The session that the new pane goes in, and its server.
struct Home {
    server: Server,
    session: u32,
    version: Vec<u8>,
    is_new: bool,
}

/// A server, as the listing before a spawn showed it.
#[derive(Clone, Copy)]
struct Host {
    server: Server,
    /// New windows are sized by hand, which crashes tmux 3.3.
    is_manual: bool,
    panes: Panes,
}

/// How many panes a server has, and so how close it is to exiting by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Panes {
    None,
    One,
    Several,
}

impl Maker<'_> {
    pub fn prover(&self) -> Prover<'_> {
        let mut prover = Prover::new(self.client, 1);
        prover.deadline = self.deadline.get();
        prover
    }

    pub fn make(&self, gate: &Gate<'_>) -> Result<Newcomer> {
        if let Some(pin) = &self.place.split {
            return self.split(pin, gate);
        }
        // If another client changed the sessions first, nothing was made, so it is safe to retry.
        loop {
            if let Some(made) = self.window(gate)? {
                return Ok(made);
            }
        }
    }

    fn split(&self, pin: &Pin, gate: &Gate<'_>) -> Result<Newcomer> {
        let formats = ["#{version}", "#{window_zoomed_flag}"];
        let (bound, [version, zoomed]) =
            self.prover().facts(pin, self.witnesses, formats, Demand::LIVE)?;
        let (id, server) = (bound.target.id, bound.target.server);
        let session = bound.target.pane.as_ref().expect("tmux was asked").row.session;
        let split = Command::new("split-window")
            .target(id)
            .args(self.place.split_flags())
            .args(self.place.is_full.then_some("-f"))
            .args((zoomed == b"1").then_some("-Z"))
            .args(self.place.length.iter().flat_map(|length| ["-l", length]));
        let home = Home { server, session, version, is_new: false };
        let mut script = Script::new()?;
        self.add_creation(&mut script, Some(&home), &bound.guard(), split, gate)?;
        check_new(&self.prover(), &self.prover().act(&bound, script)?, Some(&server))
    }

    fn window(&self, gate: &Gate<'_>) -> Result<Option<Newcomer>> {
        let Place { session, new_session, .. } = self.place;
        let name = session.as_deref().or((*new_session != Some(true)).then_some(DEFAULT_SESSION));
        let fields = proof::fields(&["#{session_name}", "#{session_windows} #{window_panes}"])?;
        let sizing = [vec![Command::new("show-options").args(["-gwq", "window-size"])]];
        let listing =
            match self.client.ask_after(&sizing, Scope::Sessions, &fields, self.deadline.get()) {
                Err(error) if error.is(Why::NoServer) && *new_session != Some(false) => None,
                listing => Some(listing?),
            };
        let host = listing.as_ref().map(|listing| Host {
            server: listing.origin.server,
            is_manual: listing.printed[0].starts_with(b"window-size manual\n"),
            panes: match &listing.rows[..] {
                [] => Panes::None,
                [only] if only.fields[1] == b"1 1" => Panes::One,
                _ => Panes::Several,
            },
        });
        let home = listing.and_then(|listing| {
            let mut rows = listing.rows.iter();
            let row = rows.find(|row| name.is_some_and(|name| is_named(&row.fields[0], name)))?;
            let (server, version) = (listing.origin.server, listing.version.into());
            Some(Home { server, session: row.session, version, is_new: false })
        });
        let shown = name.unwrap_or_default();
        match (home, new_session) {
            (Some(_), Some(true)) => Err(Error::CommandFailed(format!(
                "the session {shown:?} exists already; choose another name"
            ))),
            (None, Some(false)) => {
                Err(Error::CommandFailed(format!("there is no session {shown:?}; allow a new one")))
            }
            (Some(home), _) => self.new_window(host, &home, gate),
            (None, _) => {
                let made = self.new_session(host, name, gate)?;
                Ok(made.map(|made| Newcomer { in_new_session: true, ..made }))
            }
        }
    }

    fn new_window(
        &self,
        host: Option<Host>,
        home: &Home,
        gate: &Gate<'_>,
    ) -> Result<Option<Newcomer>> {
        let command = Command::new("new-window").arg("-d").target(format!("${}:", home.session));
        self.create(host, Some(home), self.place.named(command), gate)
    }

    fn new_session(
        &self,
        host: Option<Host>,
        name: Option<&str>,
        gate: &Gate<'_>,
    ) -> Result<Option<Newcomer>> {
        // `-E` keeps the client's environment variables out of the session. They differ by
        // transport, and none of them belongs there.
        let size = self.place.size.map(|(x, y)| [format!("-x{x}"), format!("-y{y}")]);
        let command = Command::new("new-session")
            .arg("-dE")
            .args(size.into_iter().flatten())
            .args(name.iter().flat_map(|name| ["-s".into(), quote::literal(name.as_bytes())]));
        if self.history_limit.is_none() {
            return self.create(host, None, self.place.named(command), gate);
        }
        // The history limit is an option of the session, so a temporary pane must hold the session
        // open while the limit is set.
        let nothing =
            Launch::new(&Program { cwd: gate.launch.cwd.clone(), ..Program::default() }, &[])?;
        let shut = Gate::new(&nothing, &self.client.settings.address.directory())?;
        let Some(first) = self.create(host, None, command, &shut)? else { return Ok(None) };
        let (bound, [sizing]) =
            self.prover().facts(&first.pin, &[], ["#{window-size}"], Demand::LIVE)?;
        let (server, is_manual) = (bound.target.server, sizing == b"manual");
        let home = Home { server, session: first.session, version: first.version, is_new: true };
        let made =
            self.new_window(Some(Host { server, is_manual, panes: Panes::One }), &home, gate)?;
        discard(&self.prover(), &first.pin)?;
        Ok(made)
    }

    /// Makes the pane. Returns `None` if nothing was made because the server or its sessions
    /// changed meanwhile.
    fn create(
        &self,
        host: Option<Host>,
        home: Option<&Home>,
        command: Command,
        gate: &Gate<'_>,
    ) -> Result<Option<Newcomer>> {
        let server = host.as_ref().map(|host| &host.server);
        let witnesses = self.prover().witnesses(self.witnesses, server, true)?;
        let guard = server.iter().fold(Guard::default(), |guard, server| guard.server(server));
        let guard = witnesses.iter().fold(guard, |guard, witness| witness.add_as_witness(guard));

        let (mut script, (before, after)) =
            (Script::new()?, around_configuration(host.map(|host| host.is_manual))?);
        if host.is_none() {
            script.guarded(&Guard::default(), &[configuration::take_errors()], &[])?;
            script.unguarded(configuration::close_errors()?);
        }
        if host.is_none_or(|host| host.panes == Panes::None) {
            script.unguarded(configuration::prevent_overwriting()?);
        }
        before.into_iter().for_each(|command| script.unguarded(command));
        self.add_creation(&mut script, home, &guard, command, gate)?;
        if home.is_none() {
            keep_unattached(gate)?.into_iter().for_each(|command| script.unguarded(command));
        }
        after.into_iter().for_each(|command| script.unguarded(command));
        let fates = match server {
            Some(server) => script.run(self.client, server, self.deadline.get()),
            None => self.start_server(script),
        };

        let lost_race = |complaint: &str| {
            complaint.contains("duplicate session") || complaint.contains("can't find session")
        };
        match (fates.map(|mut fates| fates.remove(0)), host) {
            (Ok(Fate::Done(done)), _) => check_new(&self.prover(), &done.printed, server).map(Some),
            (Ok(Fate::Failed(complaint)), _) if !lost_race(&complaint) => Err(
                Error::CommandFailed(format!("tmux could not make the pane, and said {complaint}")),
            ),
            (Ok(Fate::Declined), _) if !witnesses.is_empty() => {
                let why = "a witness was not live when tmux checked; nothing was made";
                Err(Error::refused(Refusal::WitnessFailed, &witnesses[0].pin, why))
            }
            (Ok(_), _) => Ok(None),
            (Err(error), Some(host)) => {
                let unsent = [Why::NoServer, Why::OtherServer, Why::TurnedAway];
                match (host.panes, unsent.into_iter().any(|why| error.is(why))) {
                    // An empty server exits by itself. Any pane that it made was still at its gate,
                    // so a retry is safe.
                    (Panes::None | Panes::One, true) => Ok(None),
                    (Panes::None, false) if host.server.has_ended() => Ok(None),
                    _ if host.server.has_ended() => Err(Error::CommandFailed(
                        "the tmux server ended during the spawn, and its panes with it".into(),
                    )),
                    _ => Err(error),
                }
            }
            (Err(error), None) if error.is(Why::NoServer) => Ok(None),
            (Err(error), None) => Err(error),
        }
    }

    /// Runs `script` on a new server. The script's first action prints the errors in the
    /// configuration, which become a warning. Returns the fates of the other actions.
    fn start_server(&self, script: Script<'_>) -> Result<Vec<Fate>> {
        let settings = &self.client.settings;
        side_file::sweep(&settings.address.directory(), None);
        let loading =
            Deadline::after(settings.timeout.max(SLOWEST_CONFIGURATION), settings.interrupt);
        let left = self.deadline.get().left();
        let mut fates = script.run_on_new_server(self.client, loading)?;
        self.deadline.set(Deadline::after(left, settings.interrupt));
        if let Fate::Done(done) = fates.remove(0)
            && !done.printed.trim_ascii().is_empty()
        {
            let errors = String::from_utf8_lossy(done.printed.trim_ascii());
            (self.warn)(&format!(
                "tmux has started despite errors in its configuration: {errors}"
            ))?;
        }
        Ok(fates)
    }

    /// Adds `command` under `guard`, with the session's history limit changed for that instant.
    fn add_creation(
        &self,
        script: &mut Script<'_>,
        home: Option<&Home>,
        guard: &Guard,
        command: Command,
        gate: &Gate<'_>,
    ) -> Result<()> {
        let command = gate.behind(command.args(["-P", "-F"]).arg(announce(&script.nonce)));
        let Some((home, limit)) = home.zip(self.history_limit) else {
            return script.guarded(guard, &[command], &[]);
        };
        // Since 3.7 a session's limit applies to all its panes at once, and trims their history.
        let is_shared = release(&home.version)? >= (3, 7);
        if is_shared && !home.is_new {
            return Err(Error::CommandFailed(
                "tmux 3.7 has one history limit for a whole session; spawn in a new one".into(),
            ));
        }
        let option = |name, flag| {
            Command::new(name).args(flag).target(format!("${}:", home.session)).arg("history-limit")
        };
        let mut query = Script::new()?;
        query.guarded(
            &Guard::default().server(&home.server),
            &[option("show-options", Some("-q"))],
            &[],
        )?;
        let before = match query.run(self.client, &home.server, self.deadline.get())?.remove(0) {
            Fate::Done(done) => done
                .printed
                .split(|&byte| byte == b'\n')
                .find_map(|line| line.strip_prefix(b"history-limit ").map(Vec::from)),
            Fate::Declined | Fate::Failed(_) => {
                return Err(Error::CommandFailed("the session closed meanwhile; try again".into()));
            }
        };
        script.unguarded(option("set-option", None).arg(limit.to_string()));
        script.guarded(guard, &[command], &[])?;
        if !is_shared {
            script.unguarded(option("set-option", before.is_none().then_some("-u")).args(before));
        }
        Ok(())
    }
}
