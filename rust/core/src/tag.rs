//! Tags: pane options whose value is bound to one occupant.
//!
//! An option survives a respawn, and is inherited from the window and beyond. So a value reads
//! `1:PANE:PID:TEXT`, and counts only on the pane and the pid that it names.

use std::fmt::Display;

use crate::tmux::quote;
use crate::tmux::request::Command;
use crate::tmux::rows::{PaneId, number};

pub(crate) const OWNER: &str = "@paneproof-owner";
/// Its text is the key, then `:` and the variable that exports it.
pub(crate) const KEY: &str = "@paneproof-key";

/// The value that binds `parts` to an occupant; or, given formats, the format of that value.
pub(crate) fn value(id: impl Display, pid: impl Display, parts: &[&str]) -> String {
    let parts: Vec<_> = parts.iter().map(|part| quote::token(part.as_bytes())).collect();
    format!("1:{id}:{pid}:{}", parts.join(":"))
}

/// The format of a value that is bound to whichever pane expands it.
pub(crate) fn value_here(parts: &[&str]) -> String {
    value("#{pane_id}", "#{pane_pid}", parts)
}

/// The command that tags the present occupant of `id`. No parts make a tag that says "nobody".
pub(crate) fn set(option: &str, id: PaneId, parts: &[&str]) -> Command {
    Command::new("set-option").arg("-pF").target(id).arg(option).arg(value_here(parts))
}

/// The occupant that `value` names, and its text, still quoted.
pub(crate) fn split(value: &[u8]) -> Option<(PaneId, u32, &[u8])> {
    let mut parts = value.strip_prefix(b"1:")?.splitn(3, |&byte| byte == b':');
    Some((PaneId::parse(parts.next()?)?, number(parts.next()?)?, parts.next()?))
}

fn text(value: &[u8], id: PaneId, pid: u32) -> Option<&[u8]> {
    let (named_id, named_pid, text) = split(value)?;
    (named_id == id && named_pid == pid && !text.is_empty()).then_some(text)
}

fn decode(text: &[u8]) -> String {
    String::from_utf8_lossy(&quote::untoken(text)).into_owned()
}

pub(crate) fn owner(value: &[u8], id: PaneId, pid: u32) -> Option<String> {
    text(value, id, pid).map(decode)
}

/// The key and the name of its variable.
pub(crate) fn key(value: &[u8], id: PaneId, pid: u32) -> Option<(String, String)> {
    let mut parts = text(value, id, pid)?.splitn(2, |&byte| byte == b':').map(decode);
    parts.next().zip(parts.next())
}

/// A format, and what it expands to exactly when [`owner`] would give `owner`.
pub(crate) fn owner_condition(id: PaneId, pid: u32, owner: Option<&str>) -> (String, String) {
    match owner {
        Some(owner) => (format!("#{{{OWNER}}}"), value(id, pid, &[owner])),
        None => (format!("#{{m:{}?*,#{{{OWNER}}}}}", value(id, pid, &[])), "0".into()),
    }
}
