//! Keeping a user's configuration from ending a new pane, or crashing the server.

use std::os::unix::ffi::OsStrExt;

use super::gate::{self, Gate};
use crate::identity::tag;
use crate::proof::{Guard, Result};
use crate::tmux::Command;

/// Set for the instant in which a new server's `window-size` is not the user's.
const WAS_MANUAL: &str = "@paneproof-was-manual";

/// The commands before and after a new window, for settings that would crash or end the server.
///
/// `is_manual` says whether windows are sized by hand, and is `None` for a server yet to start.
pub(super) fn around_configuration(
    is_manual: Option<bool>,
) -> Result<(Vec<Command>, Vec<Command>)> {
    let set = |words: &[&str]| Command::new("set-option").args(words.iter().copied());
    let [latest, manual] = ["latest", "manual"].map(|sizing| set(&["-gw", "window-size", sizing]));
    Ok(match is_manual {
        Some(true) => (vec![latest], vec![manual]),
        Some(false) => Default::default(),
        // Only the server knows what its configuration has said.
        None => {
            let when = |format: &str, value, action: &[Command]| {
                Guard::default().anywhere().require(format, value).around(action, &[])
            };
            let before = [
                when("#{exit-unattached}", "1", &[set(&["-s", "exit-unattached", "off"])])?,
                when("#{window-size}", "manual", &[latest, set(&["-s", WAS_MANUAL, "1"])])?,
            ];
            let after = when(&tag::format(WAS_MANUAL), "1", &[manual, set(&["-su", WAS_MANUAL])])?;
            (before.into(), vec![after])
        }
    })
}

/// Keeps `destroy-unattached` from the session that has just been made, and from no other.
pub(super) fn keep_unattached(gate: &Gate<'_>) -> Result<Command> {
    let guard = Guard::default()
        .anywhere()
        .require(&tag::format(gate::VARIABLE), gate.path.as_os_str().as_bytes())
        .require("#{m/r:^(0|off)$,#{destroy-unattached}}", "0");
    Ok(guard.around(&[Command::new("set-option").args(["destroy-unattached", "off"])], &[])?)
}
