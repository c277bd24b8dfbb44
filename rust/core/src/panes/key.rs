//! Which pane carries a key, and which key a pane carries.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::fault::{self, Why};
use crate::identity::program::{KEY_VARIABLE, STARTING, behind_gate, exported, hides_variables};
use crate::identity::{Origin, Pane, Pin, tag};
use crate::limits;
use crate::os::{self, Deadline, Process};
use crate::proof::{Client, Demand, Error, Proof, Prover, Refusal, Result};
use crate::tmux::rows::Scope;
use crate::tmux::{Address, PaneId, Settings, quote};

/// A busy machine may take this long to start a pane's program.
const SLOWEST_START: Duration = Duration::from_secs(5);

/// What the program of `pane` has in `variable`.
fn exports(pane: &Pane, variable: &str, deadline: Deadline) -> Result<Option<String>> {
    let Some(process) = pane.process()? else { return Ok(None) };
    once_started(process, variable, deadline.at_most(time_to_start(process)))
}

/// Just after its fork a pane still has the server's variables. An old process gets only the time
/// for an `exec`, because one whose main thread has exited never shows any again.
fn time_to_start(process: Process) -> Duration {
    SLOWEST_START.saturating_sub(process.age(os::now())).max(STARTING)
}

/// Waits for a pane that is still at its gate, which is about to close if its spawner has crashed.
fn outlives_gate(pane: &Pane, variable: &str, deadline: Deadline) -> Result<bool> {
    let Some(process) = pane.process()? else { return Ok(pane.origin.server.visible().is_none()) };
    once_started(process, variable, deadline)?;
    Ok(!process.has_ended())
}

/// What `process` has in `variable` once it has started its program, if it does so in time.
fn once_started(process: Process, variable: &str, deadline: Deadline) -> Result<Option<String>> {
    let mut read = None;
    deadline.until(|| {
        read = exported(process, variable);
        read.is_some()
    })?;
    Ok(read.flatten())
}

/// The live pane that carries `key`, and whether as a tag rather than only in `variable`.
/// Several, or one with an owner other than `owner`, are refused. So is none, if a pane that runs
/// `program` may be hiding the key.
pub(super) fn carrier(
    client: &Client,
    key: &str,
    variable: &str,
    owner: Option<&str>,
    program: Option<&str>,
) -> Result<Option<(Pin, bool)>> {
    limits::name("key", key)?;
    let Some(snapshot) =
        client.unless_no_server(true, || client.snapshot(&[tag::format(tag::KEY)]))?
    else {
        return Ok(None);
    };
    let (deadline, mut found, mut unreadable) = (client.deadline(), Vec::new(), Vec::new());
    for pane in snapshot.panes().iter().filter(|pane| !pane.is_dead()) {
        let tagged = tag::key(&pane.row.fields[0], pane.row.id, pane.row.pid);
        let carries = match &tagged {
            Some((tagged, _)) => tagged == key && outlives_gate(pane, variable, deadline)?,
            None => match exports(pane, variable, deadline)? {
                None if pane.process()?.is_some_and(hides_variables) => {
                    let given =
                        tag::given(&pane.row.fields[0], pane.row.id, pane.row.pid, variable);
                    unreadable.extend(given.is_none().then_some(pane));
                    given.as_deref() == Some(key)
                }
                exported => exported.as_deref() == Some(key),
            },
        };
        if carries {
            found.push((pane.pin()?, tagged.is_some()));
        }
    }
    for pane in unreadable.into_iter().filter(|_| found.is_empty()) {
        let pin = pane.pin()?;
        if may_hide_key(client, &pin, variable, program)? {
            let why = format!(
                "it runs the same program and hides its variables, so it may carry the key {key:?}; \
                 close it, or start it through ensure"
            );
            return Err(Error::refused(Refusal::Ambiguous, &pin, &why));
        }
    }
    let why = match &found[..] {
        [_, _, ..] => {
            let ids: Vec<_> = found.iter().map(|(pin, _)| pin.label()).collect();
            format!("the key {key:?} is carried by {}; close all but one", ids.join(", "))
        }
        [(Pin { owner: Some(theirs), .. }, _)] if owner.is_some_and(|ours| ours != theirs) => {
            format!("it carries the key {key:?}, but is owned by {theirs:?}; use another key")
        }
        _ => return Ok(found.pop()),
    };
    Err(Error::refused(Refusal::Ambiguous, &found[0].0, &why))
}

/// Whether an untagged pane was started as `program`, in a way that could have set `variable`.
fn may_hide_key(client: &Client, pin: &Pin, variable: &str, program: Option<&str>) -> Result<bool> {
    let command = quote::arguments(&fact(client, pin, "#{pane_start_command}")?);
    let gated = behind_gate(&command);
    // `spawn` would have tagged the usual variable.
    let is_known_to_have_none = gated.is_some() && variable == KEY_VARIABLE;
    // A command of one word is a line for the shell.
    let first = gated.unwrap_or(&command).first().and_then(|it| it.split(|&b| b == b' ').next());
    let name = |path: &[u8]| path.rsplit(|&byte| byte == b'/').next().map(Vec::from);
    let is_same = first.and_then(name) == program.and_then(|it| name(it.as_bytes()));
    Ok(is_same && program.is_some() && !is_known_to_have_none)
}

/// The value of `format`; nothing if the occupant has left.
fn fact(client: &Client, pin: &Pin, format: &str) -> Result<Vec<u8>> {
    match Prover::new(client, 1).facts(pin, &[], [format], Demand::LIVE_OR_DEAD) {
        Ok((_, [value])) => Ok(value),
        Err(error) if matches!(error.proof(), Some(Proof::Gone(_) | Proof::Changed(..))) => {
            Ok(Vec::new())
        }
        Err(error) => Err(error),
    }
}

/// The key of an occupant's statuses: its `PANEPROOF_KEY`, or else its pin's text.
pub fn key_of(client: &Client, pin: &Pin) -> Result<String> {
    let key = match (pin.process(), pin.target()) {
        (Some(own), _) if !hides_variables(own) => exported(own, KEY_VARIABLE).flatten(),
        (_, id) => {
            let tag = fact(client, pin, &tag::format(tag::KEY))?;
            tag::given(&tag, id?, pin.kernel_pid().unwrap_or(0), KEY_VARIABLE)
        }
    };
    Ok(key.unwrap_or_else(|| pin.to_string()))
}

/// The key that a pane's occupant carries, and its variable. `tag` is its [`tag::KEY`].
pub(crate) fn carried(pane: &Pane, tag: &[u8]) -> Result<Option<(String, String)>> {
    Ok(carried_by(pane.row.id, pane.row.pid, pane.process()?, tag))
}

fn carried_by(
    id: PaneId,
    pid: u32,
    process: Option<Process>,
    tag: &[u8],
) -> Option<(String, String)> {
    let usual = match process {
        Some(own) if !hides_variables(own) => exported(own, KEY_VARIABLE).flatten(),
        _ => None,
    };
    let usual = usual.or_else(|| tag::given(tag, id, pid, KEY_VARIABLE));
    tag::key(tag, id, pid).or(usual.map(|key| (key, KEY_VARIABLE.into())))
}

/// The id, pid and key of each live or dead pane that has one.
pub fn keys(client: &Client) -> Result<Vec<(PaneId, u32, String)>> {
    let snapshot = client.unless_no_server(true, || client.snapshot(&[tag::format(tag::KEY)]))?;
    let mut keys = Vec::new();
    for pane in snapshot.iter().flat_map(|it| it.panes()) {
        let key = carried(pane, &pane.row.fields[0])?;
        keys.extend(key.map(|(key, _)| (pane.row.id, pane.row.pid, key)));
    }
    Ok(keys)
}

/// How long tmux has to give the tag of a pane that was seen earlier.
const TAG_TIMEOUT: Duration = Duration::from_secs(5);
/// After a timeout, the keys of a listing's other panes fail at once for this long.
const AFTER_TIMEOUT: Duration = Duration::from_secs(1);

/// The latest question about [`tag::KEY`], kept so that reading every key of a listing does not
/// take a request for each pane.
struct Asked {
    /// The answer whose pane led to the question.
    origin: Arc<Origin>,
    /// When the question was put, in the ticks of [`Origin::taken`].
    at: u64,
    tags: HashMap<(PaneId, u32), Vec<u8>>,
    timed_out: Option<Instant>,
}

thread_local! {
    static ASKED: RefCell<Option<Asked>> = const { RefCell::new(None) };
}

impl Asked {
    /// Whether the question was put to the same server after `origin` had answered.
    fn follows(&self, origin: &Arc<Origin>) -> bool {
        Arc::ptr_eq(&self.origin, origin)
            || (self.origin.server == origin.server && self.at > origin.taken)
    }
}

impl Origin {
    /// The key of the occupant that this answer showed as `pin`, never that of a later one.
    ///
    /// Listings leave the tag out, so it is asked for now. An occupant that has left has no key.
    pub fn key(
        self: &Arc<Self>,
        pin: &Pin,
        interrupt: fn() -> fault::Result<()>,
    ) -> Result<Option<String>> {
        let (id, pid, process) = (pin.target()?, pin.kernel_pid().unwrap_or(0), pin.process());
        let address = Address::find(Some(&self.socket), None)?;
        let client = Client::new(Settings { interrupt, ..Settings::new(address, TAG_TIMEOUT) })?;
        // A pane is tagged while it waits at its gate.
        if let Some(process) = process {
            once_started(process, KEY_VARIABLE, client.deadline_after(time_to_start(process)))?;
        }
        let tag = self.key_tag(&client, id, pid)?;
        Ok(carried_by(id, pid, process, &tag).map(|(key, _)| key))
    }

    /// Asks about the one pane at first, and about all once a second pane's key is wanted.
    fn key_tag(self: &Arc<Self>, client: &Client, id: PaneId, pid: u32) -> Result<Vec<u8>> {
        let earlier = ASKED.take().filter(|asked| asked.follows(self));
        let wants_all = earlier.as_ref().is_some_and(|asked| asked.tags.len() == 1);
        let known = earlier.as_ref().and_then(|asked| match asked.timed_out {
            Some(when) if when.elapsed() < AFTER_TIMEOUT => {
                Some(Err(Why::Timeout.because("tmux did not answer in time").into()))
            }
            _ => asked.tags.get(&(id, pid)).cloned().map(Ok),
        });
        if let Some(known) = known {
            ASKED.set(earlier);
            return known;
        }

        let at = os::now();
        let mut asked = match earlier {
            Some(earlier) if !wants_all => Asked { timed_out: None, ..earlier },
            _ => Asked { origin: self.clone(), at, tags: HashMap::new(), timed_out: None },
        };
        let mut ask = || -> Result<Vec<u8>> {
            if wants_all {
                asked.tags = self.settled_tags(client)?;
            }
            if let Some(tag) = asked.tags.get(&(id, pid)) {
                return Ok(tag.clone());
            }
            let pane = self.tagged(client, Scope::One(id))?.pop();
            let tag = pane.map(|mut it| it.row.fields.remove(0)).unwrap_or_default();
            asked.tags.insert((id, pid), tag.clone());
            Ok(tag)
        };
        let tag = ask();
        asked.timed_out = tag.as_ref().is_err_and(|it| it.is(Why::Timeout)).then(Instant::now);
        ASKED.set(Some(asked));
        tag
    }

    /// The tag of each pane that had started its program before tmux was asked.
    fn settled_tags(&self, client: &Client) -> Result<HashMap<(PaneId, u32), Vec<u8>>> {
        let mut panes = self.tagged(client, Scope::All)?;
        let (mut started, mut is_any_young) = (HashSet::new(), false);
        for pane in &panes {
            let young = pane.process()?.filter(|&it| time_to_start(it) > STARTING);
            is_any_young |= young.is_some();
            if young.is_none_or(|it| exported(it, KEY_VARIABLE).is_some()) {
                started.insert((pane.row.id, pane.row.pid));
            }
        }
        // A young pane may have been tagged and let through its gate since the first answer.
        if is_any_young {
            panes = self.tagged(client, Scope::All)?;
        }
        let tags =
            panes.into_iter().map(|mut it| ((it.row.id, it.row.pid), it.row.fields.remove(0)));
        Ok(tags.filter(|(occupant, _)| started.contains(occupant)).collect())
    }

    /// The panes of `scope` with their tags as a field; none if this server has ended.
    fn tagged(&self, client: &Client, scope: Scope) -> Result<Vec<Pane>> {
        let fields = [quote::field(&tag::format(tag::KEY))?];
        let listing = match client.ask(scope, &fields, client.deadline()) {
            Ok(listing) if self.server.is(&listing.origin.server) => listing,
            _ if self.server.has_ended() => return Ok(Vec::new()),
            Ok(_) => return Err(Why::NoServer.because("another server has its socket").into()),
            Err(error) => return Err(error),
        };
        Ok(listing
            .rows
            .into_iter()
            .map(|row| Pane { row, origin: listing.origin.clone() })
            .collect())
    }
}
