//! Values of pane options that count for one process only.
//!
//! An option survives a respawn, and a pane inherits options from its window and above. So a value
//! has the form `1:PANE:PID:TEXT`, and counts only on the pane and the pid that it names.

use std::fmt::Display;

use super::pane_id::PaneId;
use super::quote;
use crate::text::number;

/// The two options that every row carries.
pub(crate) const OWNER: &str = "@paneproof-owner";
pub(crate) const KEY: &str = "@paneproof-key";

/// A parsed value.
pub(crate) struct Value<'a> {
    pub id: PaneId,
    pub pid: u32,
    text: &'a [u8],
}

/// Returns the value that binds `parts` to a pane and pid. If `id` and `pid` are formats, the
/// result is a format that expands to that value.
pub(crate) fn value(id: impl Display, pid: impl Display, parts: &[&str]) -> String {
    let parts: Vec<_> = parts.iter().map(|part| quote::token(part.as_bytes())).collect();
    format!("1:{id}:{pid}:{}", parts.join(":"))
}

pub(crate) fn split(value: &[u8]) -> Option<Value<'_>> {
    let mut parts = value.strip_prefix(b"1:")?.splitn(3, |&byte| byte == b':');
    let (id, pid) = (PaneId::parse(parts.next()?)?, number(parts.next()?)?);
    Some(Value { id, pid, text: parts.next()? })
}

/// The parts of `value`, if it has any and is bound to this pane and pid.
pub(crate) fn parts(value: &[u8], id: PaneId, pid: u32) -> Option<Vec<String>> {
    let value = bound_to(value, id, pid)?;
    Some(value.text.split(|&byte| byte == b':').map(decode).collect())
}

/// Returns the whole text of `value`, if it has any and is bound to this pane and pid.
pub(crate) fn text(value: &[u8], id: PaneId, pid: u32) -> Option<String> {
    bound_to(value, id, pid).map(|value| decode(value.text))
}

fn bound_to(value: &[u8], id: PaneId, pid: u32) -> Option<Value<'_>> {
    split(value).filter(|it| it.id == id && it.pid == pid && !it.text.is_empty())
}

fn decode(token: &[u8]) -> String {
    String::from_utf8_lossy(&quote::untoken(token)).into_owned()
}
