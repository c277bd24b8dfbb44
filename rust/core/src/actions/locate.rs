//! Finding panes: by name, by key, and by the caller's own ancestry.

use std::time::Duration;

use super::kill::family_of;
use crate::fault::Why;
use crate::identity::program::{KEY_VARIABLE, STARTING, behind_gate, exported, hides_variables};
use crate::identity::{Pane, Pin, Snapshot, descends_from, tag};
use crate::limits;
use crate::os::{self, Deadline, Entry, Process, lineage};
use crate::proof::{self, Client, Demand, Error, Proof, Prover, Refusal, Result};
use crate::reap::{Census, Reach, Role, spare_shared};
use crate::tmux::rows::Scope;
use crate::tmux::{Address, Settings, quote};

/// A busy machine may take this long to start a pane's program.
const SLOWEST_START: Duration = Duration::from_secs(5);

/// tmux stores most names with backslash escapes, and some as they were given.
pub(super) fn is_named(stored: &[u8], name: &str) -> bool {
    stored == name.as_bytes() || quote::unescape(stored) == name.as_bytes()
}

/// What the program of `pane` has in `variable`.
fn exports(pane: &Pane, variable: &str, deadline: Deadline) -> Result<Option<String>> {
    let Some(process) = pane.process()? else { return Ok(None) };
    // Just after its fork a pane still has the server's variables. An old process gets only the
    // time for an `exec`, because one whose main thread has exited never shows any again.
    let patience = SLOWEST_START.saturating_sub(process.age(os::now())).max(STARTING);
    once_started(process, variable, deadline.at_most(patience))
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

/// The panes with exactly these session, window and owner names, each once, with `fields`.
pub fn find(
    client: &Client,
    session: Option<&str>,
    window: Option<&str>,
    owner: Option<&str>,
    fields: &[String],
) -> Result<Snapshot> {
    let wanted = [("#{session_name}", session), ("#{window_name}", window)];
    let (formats, names): (Vec<_>, Vec<_>) =
        wanted.into_iter().filter_map(|(format, name)| Some((format, name?))).unzip();
    let asked = [proof::fields(fields)?, proof::fields(&formats)?].concat();
    let mut listing = client.ask(Scope::All, &asked, client.deadline())?;
    listing.rows.retain_mut(|row| {
        let stored = row.fields.split_off(fields.len());
        stored.iter().zip(&names).all(|(stored, name)| is_named(stored, name))
            && owner.is_none_or(|owner| row.owner.as_deref() == Some(owner))
    });
    Ok(Snapshot::new(listing.origin, listing.rows)?)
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
    let snapshot = match client.snapshot(&[tag::format(tag::KEY)]) {
        Err(error) if error.is(Why::NoServer) => return Ok(None),
        snapshot => snapshot?,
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

/// The caller's pane on this server, by ancestry alone. Refuses to guess below a shared process.
pub fn whoami(client: &Client) -> Result<Option<Pane>> {
    let snapshot = match client.snapshot(&[]) {
        Err(error) if error.is(Why::NoServer) => return Ok(None),
        snapshot => snapshot?,
    };
    if snapshot.origin.server.visible().is_none() {
        return Err(Why::QueryFailed
            .because("the server's processes cannot be seen from here")
            .into());
    }
    let lineage = lineage(0)?;
    for pane in snapshot.panes().iter().filter(|pane| descends_from(&lineage, pane.row.pid)) {
        if pane.process()?.is_some() {
            refuse_if_shared(pane, &lineage)?;
            return Ok(Some(pane.clone()));
        }
    }
    Ok(None)
}

/// A daemon that serves several panes runs their hooks with the ancestry of the one that started it.
fn refuse_if_shared(pane: &Pane, lineage: &[Entry]) -> Result<()> {
    let may_serve = |entry: &&Entry| !os::sockets(entry.pid).is_ok_and(|it| it.clients.is_empty());
    let mut detached = lineage.iter().take_while(|entry| entry.session != pane.row.pid);
    if detached.find(may_serve).is_none() {
        return Ok(());
    }
    let pin = pane.pin()?;
    let Some(mut family) = family_of(&pin, Vec::new(), &[], Reach::Family) else { return Ok(()) };
    family.gather(&Census::take()?.without_callers())?;
    spare_shared(&mut [&mut family]);
    let own = family.members.iter().find(|member| member.process.pid == std::process::id());
    if own.is_some_and(|own| matches!(own.role, Role::Shared | Role::Opaque)) {
        let why =
            "the caller runs below a daemon that others use, and may be acting for any of them";
        return Err(Error::refused(Refusal::Ambiguous, &pin, why));
    }
    Ok(())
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

/// A client for the server that the caller descends from, where an ancestor's `TMUX` names it.
pub fn nearest(client: &Client) -> Result<Client> {
    let lineage = lineage(0)?;
    let names_its_parent = |entry: &Entry| {
        let environment = os::environment(entry.pid).ok()??;
        let (address, server) = Address::inherited(os::variable(&environment, "TMUX")?)?;
        (server == entry.parent).then_some(address)
    };
    let leader = lineage.first().and_then(|caller| os::inspect(caller.session).ok()?);
    match lineage.iter().chain(leader.as_ref().map(|(entry, _)| entry)).find_map(names_its_parent) {
        Some(address) => Client::new(Settings { address, ..(*client.settings).clone() }),
        None => Ok(client.clone()),
    }
}
