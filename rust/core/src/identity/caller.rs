//! Which pane the caller itself runs in.

use std::os::unix::ffi::OsStrExt;

use super::pin::Pin;
use crate::fault::Result;
use crate::os::{Entry, Realm, lineage};
use crate::tmux::Address;

/// Whether the caller runs in the pane of `pin`.
pub(crate) fn is_own(pin: &Pin) -> Result<bool> {
    match (pin.seal, pin.process(), pin.kernel_pid()) {
        (_, Some(own), _) => {
            Ok(descends_from(&lineage(own.birth.ticks)?, own.pid) && own.is_running()?)
        }
        (None, _, Some(pid)) if Realm::here().has_table() => Ok(descends_from(&lineage(0)?, pid)),
        // If ancestry cannot be seen, `TMUX` and `TMUX_PANE` are the only evidence.
        (Some(seal), ..) if seal.server.visible().is_none() => {
            let server =
                std::env::var_os("TMUX").and_then(|tmux| Address::inherited(tmux.as_bytes()));
            let is_pane = std::env::var_os("TMUX_PANE").is_some_and(|id| id == *pin.pane_id);
            Ok(is_pane && server.is_some_and(|(_, pid)| pid == seal.server.pid))
        }
        _ => Ok(false),
    }
}

/// Whether `pid` is in `lineage`, or leads the session of a process in it. The session counts
/// because an orphan has lost its ancestors, but is still in its pane's session.
pub(crate) fn descends_from(lineage: &[Entry], pid: u32) -> bool {
    lineage.iter().any(|entry| entry.pid == pid || entry.session == pid)
}
