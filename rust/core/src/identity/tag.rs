//! Tags: the pane options in which paneproof keeps what it knows of an occupant.

use super::program::KEY_VARIABLE;
use crate::fault::Result;
use crate::os::{Process, Stored};
use crate::tmux::option::{self, value};
use crate::tmux::{Command, PaneId};

/// Holds the key, and the environment variable that exports it. A tag with only the key is a copy
/// of `PANEPROOF_KEY`, for a program that may hide its environment. A respawn does not keep such a
/// tag.
pub(crate) const KEY: &str = option::KEY;
/// Holds the founders that `respawn` replaced, whose families may live on.
pub(crate) const EARLIER: &str = "@paneproof-earlier";
/// Holds a value for each committed kill, which names the killer. Each value has a space before it.
pub(crate) const KILL: &str = "@paneproof-kill";

/// The format that expands to a tag.
pub(crate) fn format(name: &str) -> String {
    format!("#{{{name}}}")
}

/// The format of a value that is bound to whichever pane expands it.
pub(crate) fn value_here(parts: &[&str]) -> String {
    value("#{pane_id}", "#{pane_pid}", parts)
}

/// Returns the command that tags the current occupant of `id`. With no parts, the tag holds only
/// the pane and its pid, which for the owner's tag means "nobody".
pub(crate) fn set(name: &str, id: PaneId, parts: &[&str]) -> Command {
    Command::new("set-option").arg("-pF").target(id).arg(name).arg(value_here(parts))
}

/// Returns the command that makes tmux, from 3.8 on, tag each later occupant of every pane with its
/// pid.
///
/// tmux 3.8 gives no pid for a dead pane. Without the tag, an occupant that somebody else respawned
/// and that has died would be mistaken for the one that it replaced. The hook has its own
/// index, so that it does not replace the user's hooks.
pub(crate) fn record_occupants() -> Result<Command> {
    let (tag, nobody) = (format(option::OWNER), value_here(&[]));
    let kept = format!("#{{?pane_pid,#{{?#{{m:{nobody}*,{tag}}},{tag},{nobody}}},{tag}}}");
    let record = Command::new("set-option").args(["-pF", option::OWNER, &kept]);
    let hook = Command::new("set-option").args(["-gq", "pane-created[7738]"]);
    let hook = hook.arg(Command::script([&record])?);
    let is_recent = "#{?#{m:3.[2-7]*,#{version}},0,1}";
    Ok(Command::new("if-shell").args(["-F", is_recent]).arg(Command::script([&hook])?))
}

/// The command that takes a tag off the pane.
pub(crate) fn unset(name: &str, id: PaneId) -> Command {
    Command::new("set-option").arg("-pu").target(id).arg(name)
}

/// Parses a [`KEY`] tag into the key and the name of its environment variable.
pub(crate) fn key(value: &[u8], id: PaneId, pid: u32) -> Option<(String, String)> {
    let [key, variable] = option::parts(value, id, pid)?.try_into().ok()?;
    Some((key, variable))
}

/// Returns the key that the occupant was given in `variable`, according to the [`KEY`] tag.
pub(crate) fn given(value: &[u8], id: PaneId, pid: u32, variable: &str) -> Option<String> {
    let mut parts = option::parts(value, id, pid)?.into_iter();
    parts.next().filter(|_| parts.next().as_deref().unwrap_or(KEY_VARIABLE) == variable)
}

/// A format, and what it expands to exactly when the occupant's owner is `owner`.
pub(crate) fn owner_condition(id: PaneId, pid: u32, owner: Option<&str>) -> (String, String) {
    let tag = format(option::OWNER);
    match owner {
        Some(owner) => (tag, value(id, pid, &[owner])),
        None => (format!("#{{m:{}?*,{tag}}}", value(id, pid, &[])), "0".into()),
    }
}

/// Returns the command that adds `killer` to an occupant's [`KILL`] tag. It appends, so that a
/// second killer that dies cannot hide a first that still runs.
pub(crate) fn add_killer(id: PaneId, pid: u32, killer: Process) -> Command {
    let value = format!(" {}", value(id, pid, &[&killer.store()]));
    Command::new("set-option").arg("-pa").target(id).arg(KILL).arg(value)
}

/// Whether the [`KILL`] tag names a killer of this occupant that is not proven to have ended.
pub(crate) fn has_killer(tag: &[u8], id: PaneId, pid: u32) -> bool {
    let killers = tag.split(|&byte| byte == b' ').filter_map(|it| option::text(it, id, pid));
    killers.map(|killer| Stored::parse(&killer)).any(|it| !it.is_some_and(Stored::has_ended))
}

/// A format that expands to 0 exactly when no kill of this occupant was ever committed.
pub(crate) fn was_committed(id: PaneId, pid: u32) -> String {
    format!("#{{m:* {}*,{}}}", value(id, pid, &[]), format(KILL))
}
