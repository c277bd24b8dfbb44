//! The limits on sizes and counts. `docs/reference/limits.md` lists them for users.

use crate::fault::{Fault, Result, capitalised};

/// Bytes in one reply from tmux.
pub(crate) const REPLY: usize = 64 << 20;
/// Bytes of arguments in one request, which is tmux's own limit. A longer action is sent as a
/// script.
pub(crate) const ARGUMENTS: usize = 16_364;
/// Bytes in a pin's text.
pub(crate) const PIN_TEXT: usize = 16 << 10;
/// Bytes in a mark's text. A mark takes eight bytes for each row of its screen.
pub(crate) const MARK_TEXT: usize = 128 << 10;
/// Bytes of output that one wait keeps. Past this limit, the wait forgets the older half.
pub(crate) const WAITED_TEXT: usize = 32 << 20;
/// Bytes in an owner, a key or a terminal's id.
pub(crate) const NAME: usize = 1024;
/// Witnesses of one action.
pub const WITNESSES: usize = 32;
/// Earlier occupants of one pane whose leftover processes a later kill still looks for.
pub const EARLIER_OCCUPANTS: usize = 64;
/// Bytes of text in one `send`.
pub(crate) const SENT_TEXT: usize = 4 << 20;
/// Bytes in a command for a shell.
pub(crate) const COMMAND: usize = 100_000;
/// Bytes that a pane may print during one `run` before the copy of its output ends.
pub(crate) const COPIED_OUTPUT: usize = 16 << 20;
/// Bytes in one argument, or in one environment variable with its name. This is Linux's own limit.
pub(crate) const EXEC_STRING: usize = (128 << 10) - 1;

/// Fails if `size` is past `limit`. `what` names the quantity, as in "the number of witnesses".
pub(crate) fn within(what: &str, size: usize, limit: usize) -> Result<()> {
    if size > limit {
        let message = format!("{what} is {size}, which is past the limit of {limit}.");
        return Err(Fault::Invalid(capitalised(message)));
    }
    Ok(())
}

/// Refuses an owner, key or id that is empty or too long.
pub fn name(what: &str, text: &str) -> Result<()> {
    if text.is_empty() {
        return Err(Fault::Invalid(format!("The {what} is empty. Give at least one character.")));
    }
    if text.len() > NAME {
        return within(&format!("the size in bytes of the {what}"), text.len(), NAME);
    }
    Ok(())
}
