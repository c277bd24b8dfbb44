//! Which pane carries a key, and which key a pane carries.

use std::time::Duration;

use crate::identity::program::{KEY_VARIABLE, STARTING, behind_gate, exported, hides_variables};
use crate::identity::{Pane, Pin, tag};
use crate::limits;
use crate::os::{self, Deadline, Interrupt, Process};
use crate::proof::{Client, Demand, Error, Proof, Prover, Refusal, Result};
use crate::tmux::quote;

/// A busy machine may take this long to start a pane's program.
const SLOWEST_START: Duration = Duration::from_secs(5);

/// Returns the value of the environment variable `variable` in the program of `pane`.
fn exports(pane: &Pane, variable: &str, deadline: Deadline) -> Result<Option<String>> {
    let Some(process) = pane.process()? else { return Ok(None) };
    // Just after its fork, a pane still has the server's environment. For an old process, wait only
    // as long as an `exec` takes, because one whose main thread has exited never shows an
    // environment again.
    let patience = SLOWEST_START.saturating_sub(process.age(os::now())).max(STARTING);
    once_started(process, variable, deadline.at_most(patience))
}

/// Waits until a pane has left its gate, and returns whether it still runs. A pane at its gate is
/// about to close if its spawner has crashed.
fn outlives_gate(pane: &Pane, variable: &str, deadline: Deadline) -> Result<bool> {
    let Some(process) = pane.process()? else { return Ok(pane.origin.server.visible().is_none()) };
    once_started(process, variable, deadline)?;
    Ok(!process.has_ended())
}

/// Waits until `process` has started its program, and returns its value of `variable`. Returns
/// `None` if the deadline passes first.
fn once_started(process: Process, variable: &str, deadline: Deadline) -> Result<Option<String>> {
    let mut read = None;
    deadline.until(|| {
        read = exported(process, variable);
        read.is_some()
    })?;
    Ok(read.flatten())
}

/// Returns the live pane that carries `key`, and whether it has the key as a tag rather than only
/// in `variable`.
///
/// The call is refused if several panes carry the key, or if the pane has an owner other than
/// `owner`. It is also refused if no pane is found, but one that runs `program` hides its
/// environment and so may carry the key.
pub(super) fn find_by_key(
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
                "it runs the same program and hides its environment, so it may carry the key \
                 {key:?}. Close it, or start it through ensure."
            );
            return Err(Error::refused(Refusal::Ambiguous, &pin, &why));
        }
    }
    let why = match &found[..] {
        [_, _, ..] => {
            let ids: Vec<_> = found.iter().map(|(pin, _)| pin.label()).collect();
            format!("the key {key:?} is carried by {}. Close all but one.", ids.join(", "))
        }
        [(Pin { owner: Some(theirs), .. }, _)] if owner.is_some_and(|ours| ours != theirs) => {
            format!("it carries the key {key:?}, but is owned by {theirs:?}. Use another key.")
        }
        _ => return Ok(found.pop()),
    };
    Err(Error::refused(Refusal::Ambiguous, &found[0].0, &why))
}

/// Whether an untagged pane was started as `program`, in a way that could have set `variable`.
fn may_hide_key(client: &Client, pin: &Pin, variable: &str, program: Option<&str>) -> Result<bool> {
    let command = quote::arguments(&fact(client, pin, "#{pane_start_command}")?);
    let gated = behind_gate(&command);
    // `spawn` records `PANEPROOF_KEY` in a tag, so a spawned pane without that tag has no key.
    let is_known_to_have_none = gated.is_some() && variable == KEY_VARIABLE;
    // A command of one word is a line for the shell.
    let first = gated.unwrap_or(&command).first().and_then(|it| it.split(|&b| b == b' ').next());
    let name = |path: &[u8]| path.rsplit(|&byte| byte == b'/').next().map(Vec::from);
    let is_same = first.and_then(name) == program.and_then(|it| name(it.as_bytes()));
    Ok(is_same && program.is_some() && !is_known_to_have_none)
}

/// Returns the value of `format`, or an empty value if the occupant has left.
fn fact(client: &Client, pin: &Pin, format: &str) -> Result<Vec<u8>> {
    match Prover::new(client, 1).facts(pin, &[], [format], Demand::LIVE_OR_DEAD) {
        Ok((_, [value])) => Ok(value),
        Err(error) if matches!(error.proof(), Some(Proof::Gone(_) | Proof::Changed(..))) => {
            Ok(Vec::new())
        }
        Err(error) => Err(error),
    }
}

/// Returns the key under which an occupant's statuses are stored: its `PANEPROOF_KEY`, or else its
/// pin's text.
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

/// Returns the key that a pane's occupant carries, and the environment variable that exports it.
/// `tag` is the value of the pane's [`tag::KEY`].
pub(crate) fn carried(pane: &Pane, tag: &[u8]) -> Result<Option<(String, String)>> {
    let (id, pid) = (pane.row.id, pane.row.pid);
    let usual = match pane.process()? {
        Some(own) if !hides_variables(own) => exported(own, KEY_VARIABLE).flatten(),
        _ => None,
    };
    let usual = usual.or_else(|| tag::given(tag, id, pid, KEY_VARIABLE));
    Ok(tag::key(tag, id, pid).or(usual.map(|key| (key, KEY_VARIABLE.into()))))
}

/// Reads the `PANEPROOF_KEY` of an occupant that has no key in its tag, if that occupant still
/// runs.
pub fn exported_key(pin: &Pin, interrupt: Interrupt) -> Result<Option<String>> {
    let Some(process) = pin.process() else { return Ok(None) };
    once_started(process, KEY_VARIABLE, Deadline::after(STARTING, interrupt))
}
