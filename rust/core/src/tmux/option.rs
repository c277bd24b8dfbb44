//! Values of pane options that count for one process only.
//!
//! An option survives a respawn, and is inherited from the window and beyond. So a value reads
//! `1:PANE:PID:TEXT`, and counts only on the pane and the pid that it names.

use std::fmt::Display;

use super::pane_id::PaneId;
use super::quote;
use crate::text::number;

/// The two options that every row carries.
pub(crate) const OWNER: &str = "@paneproof-owner";
pub(crate) const KEY: &str = "@paneproof-key";

/// A value, taken apart.
pub(crate) struct Value<'a> {
    pub id: PaneId,
    pub pid: u32,
    text: &'a [u8],
}

/// The value that binds `parts` to a process; or, given formats, the format of that value.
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

/// All the text of such a value, as one part.
pub(crate) fn text(value: &[u8], id: PaneId, pid: u32) -> Option<String> {
    bound_to(value, id, pid).map(|value| decode(value.text))
}

fn bound_to(value: &[u8], id: PaneId, pid: u32) -> Option<Value<'_>> {
    split(value).filter(|it| it.id == id && it.pid == pid && !it.text.is_empty())
}

fn decode(token: &[u8]) -> String {
    String::from_utf8_lossy(&quote::untoken(token)).into_owned()
}
