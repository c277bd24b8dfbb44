//! Making the pane itself: as a split, a window, a session or a whole server.

use super::gate::{Gate, Launch, Program};
use crate::actions::locate::is_named;
use crate::fault::Why;
use crate::identity::{Pin, Server, tag};
use crate::proof::{
    self, Client, Demand, Error, Fate, Guard, Held, Prover, Refusal, Result, Script, passing_host,
};
use crate::text::number;
use crate::tmux::rows::{Scope, release};
use crate::tmux::{Command, Nonce, option, quote};

const DEFAULT_SESSION: &str = "paneproof";
/// tmux's own limit on a window's width and height.
const LARGEST: u32 = 10_000;

/// Where a new pane goes. The options of a window and of a split exclude each other.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The session's exact name.
    pub session: Option<String>,
    /// Demands a new session, or an existing one.
    pub new_session: Option<bool>,
    /// The new window's name.
    pub window_name: Option<String>,
    /// The new window's columns and rows.
    pub size: Option<(u32, u32)>,
    /// The pane to split.
    pub split: Option<Pin>,
    /// `below`, `above`, `left` or `right`.
    pub direction: String,
    /// Cells, or a percentage such as `30%`.
    pub length: Option<String>,
}

/// A new pane at its gate.
pub(super) struct Made {
    pub held: Held,
    pub in_new_session: bool,
}

impl Place {
    pub(super) fn check(&self) -> Result<()> {
        let for_window = self.session.is_some()
            || self.new_session.is_some()
            || self.window_name.is_some()
            || self.size.is_some();
        let is_length = |text: &String| {
            number::<u16>(text.strip_suffix('%').unwrap_or(text).as_bytes()).is_some_and(|n| n > 0)
        };
        let problem = if self.split.is_some() && for_window {
            "split excludes session, new_session, window_name and size".into()
        } else if self.split.is_none() && self.length.is_some() {
            "length needs split; a window takes size".into()
        } else if self.split_flags().is_none() {
            format!("{:?} is no direction; use below, above, left or right", self.direction)
        } else if !self.length.iter().all(is_length) {
            "length must be a number of cells, or a percentage such as 30%".into()
        } else if self
            .size
            .iter()
            .any(|&size| <[u32; 2]>::from(size).iter().any(|n| !(1..=LARGEST).contains(n)))
        {
            format!("size must be from 1 to {LARGEST} columns and rows")
        } else if let Some(name) =
            self.session.as_ref().filter(|name| name.is_empty() || name.contains(['.', ':']))
        {
            format!("tmux would rename the session {name:?}; give a name without . or :")
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem))
    }

    fn split_flags(&self) -> Option<&'static str> {
        let flags = [("below", "-dv"), ("above", "-dvb"), ("right", "-dh"), ("left", "-dhb")];
        flags.iter().find(|(direction, _)| *direction == self.direction).map(|(_, flags)| *flags)
    }

    fn named(&self, command: Command) -> Command {
        command.args(
            self.window_name.iter().flat_map(|name| ["-n".into(), quote::literal(name.as_bytes())]),
        )
    }
}

/// Makes one pane.
pub(super) struct Maker<'a> {
    pub client: &'a Client,
    pub prover: &'a Prover<'a>,
    pub place: &'a Place,
    pub witnesses: &'a [Pin],
    pub history_limit: Option<u32>,
}

/// A session, on the server that had it.
struct Home {
    server: Server,
    session: u32,
    version: Vec<u8>,
    is_new: bool,
}

impl Maker<'_> {
    pub fn make(&self, gate: &Gate<'_>) -> Result<Made> {
        if let Some(pin) = &self.place.split {
            return Ok(Made { held: self.split(pin, gate)?, in_new_session: false });
        }
        // Nothing was made if another client got there first, so it is safe to look again.
        loop {
            if let Some(made) = self.window(gate)? {
                return Ok(made);
            }
        }
    }

    fn split(&self, pin: &Pin, gate: &Gate<'_>) -> Result<Held> {
        let (bound, [version]) =
            self.prover.facts(pin, self.witnesses, ["#{version}"], Demand::LIVE)?;
        let Held { id, server, pane, .. } = &bound.target;
        let session = pane.as_ref().expect("tmux was asked").row.session;
        let split = Command::new("split-window")
            .target(id)
            .args(self.place.split_flags())
            .args(self.place.length.iter().flat_map(|length| ["-l", length]));
        let home = Home { server: *server, session, version, is_new: false };
        let script = self.script(Some(&home), &bound.guard(), split, gate)?;
        hold_new(self.prover, &self.prover.act(&bound, script)?, Some(server))
    }

    fn window(&self, gate: &Gate<'_>) -> Result<Option<Made>> {
        let Place { session, new_session, .. } = self.place;
        let name = session.as_deref().or((*new_session != Some(true)).then_some(DEFAULT_SESSION));
        let fields = proof::fields(&["#{session_name}"])?;
        let listing = match self.client.ask(Scope::Sessions, &fields, self.prover.deadline) {
            Err(error) if error.is(Why::NoServer) && *new_session != Some(false) => None,
            listing => Some(listing?),
        };
        let server = listing.as_ref().map(|listing| listing.origin.server);
        let home = listing.and_then(|listing| {
            let row = listing
                .rows
                .iter()
                .find(|row| name.is_some_and(|name| is_named(&row.fields[0], name)))?;
            Some(Home {
                server: listing.origin.server,
                session: row.session,
                version: listing.version.into(),
                is_new: false,
            })
        });
        let shown = name.unwrap_or_default();
        match (home, new_session) {
            (Some(_), Some(true)) => Err(Error::CommandFailed(format!(
                "the session {shown:?} exists already; choose another name"
            ))),
            (None, Some(false)) => {
                Err(Error::CommandFailed(format!("there is no session {shown:?}; allow a new one")))
            }
            (Some(home), _) => {
                Ok(self.new_window(&home, gate)?.map(|held| Made { held, in_new_session: false }))
            }
            (None, _) => Ok(self
                .new_session(server.as_ref(), name, gate)?
                .map(|held| Made { held, in_new_session: true })),
        }
    }

    fn new_window(&self, home: &Home, gate: &Gate<'_>) -> Result<Option<Held>> {
        let command = Command::new("new-window").arg("-d").target(format!("${}:", home.session));
        self.create(Some(&home.server), Some(home), self.place.named(command), gate)
    }

    fn new_session(
        &self,
        server: Option<&Server>,
        name: Option<&str>,
        gate: &Gate<'_>,
    ) -> Result<Option<Held>> {
        // `-E`: the transports' clients have different variables, and none belongs in the session.
        let command = Command::new("new-session")
            .arg("-dE")
            .args(name.iter().flat_map(|name| ["-s".into(), quote::literal(name.as_bytes())]));
        if self.history_limit.is_none() {
            return self.create(server, None, self.place.named(command), gate);
        }
        // The limit is an option of the session, so another pane must hold that open first.
        let nothing = Launch::new(&Program { cwd: gate.cwd(), ..Program::default() })?;
        let shut = Gate::new(&nothing, self.client.settings.address.folder())?;
        let Some(first) = self.create(server, None, command, &shut)? else { return Ok(None) };
        let (first, [version]) =
            self.prover.facts(&first.pin, &[], ["#{version}"], Demand::LIVE)?;
        let session = first.target.pane.as_ref().expect("tmux was asked").row.session;
        let held = self.new_window(
            &Home { server: first.target.server, session, version, is_new: true },
            gate,
        )?;
        discard(self.prover, &first.target.pin)?;
        Ok(held)
    }

    /// `None` if nothing was made because the server or its sessions changed meanwhile.
    fn create(
        &self,
        server: Option<&Server>,
        home: Option<&Home>,
        command: Command,
        gate: &Gate<'_>,
    ) -> Result<Option<Held>> {
        let witnesses = self.prover.witnesses(self.witnesses, server, true)?;
        let guard = server.iter().fold(Guard::default(), |guard, server| guard.server(server));
        let guard = witnesses.iter().fold(guard, |guard, witness| witness.testify(guard));
        let script = self.script(home, &guard, command, gate)?;
        let fates = match server {
            Some(server) => script.run(self.client, server, self.prover.deadline),
            None => script.run_on_new_server(self.client, self.prover.deadline),
        };
        let lost_race = |complaint: &str| {
            complaint.contains("duplicate session") || complaint.contains("can't find session")
        };
        match fates.map(|mut fates| fates.remove(0)) {
            Ok(Fate::Done(done)) => hold_new(self.prover, &done.printed, server).map(Some),
            Ok(Fate::Failed(complaint)) if !lost_race(&complaint) => Err(Error::CommandFailed(
                format!("tmux could not make the pane, and said {complaint}"),
            )),
            Ok(Fate::Declined) if !witnesses.is_empty() => {
                let why = "a witness was not live when tmux checked; nothing was made";
                Err(Error::refused(Refusal::WitnessFailed, &witnesses[0].pin, why))
            }
            // An empty server exits as soon as it has answered, and the gate kept the pane inert.
            Err(Error::OutcomeUnknown(_))
                if home.is_none() && server.is_some_and(Server::has_ended) =>
            {
                Ok(None)
            }
            Err(error) if !error.is(Why::NoServer) && !error.is(Why::OtherServer) => Err(error),
            _ => Ok(None),
        }
    }

    /// `command` under `guard`, with the session's history limit changed for that instant.
    fn script(
        &self,
        home: Option<&Home>,
        guard: &Guard,
        command: Command,
        gate: &Gate<'_>,
    ) -> Result<Script<'static>> {
        let mut script = Script::new()?;
        let command = gate.behind(command.args(["-P", "-F"]).arg(announce(&script.nonce)));
        let Some((home, limit)) = home.zip(self.history_limit) else {
            script.guarded(guard, &[command], &[])?;
            return Ok(script);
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
        let mut look = Script::new()?;
        look.guarded(
            &Guard::default().server(&home.server),
            &[option("show-options", Some("-q"))],
            &[],
        )?;
        let before = match look.run(self.client, &home.server, self.prover.deadline)?.remove(0) {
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
        Ok(script)
    }
}

/// The format by which a new pane gives its id and pid: a tag that names no owner.
fn announce(nonce: &Nonce) -> String {
    nonce.frame(&[&tag::value_here(&[])])
}

/// Pins the new occupant that `tag` names.
pub(super) fn hold_new(prover: &Prover<'_>, tag: &[u8], server: Option<&Server>) -> Result<Held> {
    let garbled =
        || Error::from(Why::MalformedSnapshot.because("the new pane was not named")).unconfirmed();
    let option::Value { id, pid, .. } = option::split(tag).ok_or_else(garbled)?;
    let pin = Pin { pane_id: id.to_string(), pid: Some(pid.into()), ..Pin::default() };
    let held = prover.hold(&pin, Demand::LIVE)?;
    match server {
        Some(server) if !server.is(&held.server) => Err(Why::other_server().into()),
        _ => Ok(held),
    }
}

/// Tries to remove a pane that is still at its gate.
pub(super) fn discard(prover: &Prover<'_>, pin: &Pin) -> Result<()> {
    let removed = prover.bind(pin, &[], Demand::LIVE).and_then(|bound| {
        prover.act_once(&bound, &[Command::new("kill-pane").target(bound.target.id)])
    });
    passing_host(removed).map(drop)
}
