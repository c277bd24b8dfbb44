//! Keeping a user's configuration from ending or blocking a new pane, or crashing the server.

use std::os::unix::ffi::OsStrExt;

use super::gate::{self, Gate};
use super::newcomer::STARTED;
use crate::identity::program::GATE;
use crate::identity::tag;
use crate::proof::Result;
use crate::tmux::{Command, quote};

/// An option that is set only while a new server's `window-size` is temporarily not the user's.
const WAS_MANUAL: &str = "@paneproof-was-manual";
/// An option that briefly holds the command that turns off a new session's `destroy-unattached`.
const KEEPING: &str = "@paneproof-keeping";

/// Returns commands to run before and after a window is made. They work around settings that would
/// crash or end the server.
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
        // Only the new server will know what its configuration sets, so it tests that itself.
        None => {
            let before = [
                set(&["-s", STARTED, "1"]),
                when("#{exit-unattached}", &[set(&["-s", "exit-unattached", "off"])])?,
                when("#{==:#{window-size},manual}", &[latest, set(&["-s", WAS_MANUAL, "1"])])?,
            ];
            let after = when(tag::format(WAS_MANUAL), &[manual, set(&["-su", WAS_MANUAL])])?;
            (before.into(), vec![after])
        }
    })
}

/// The command that prints the errors in a new server's configuration, and makes tmux forget them.
///
/// tmux would otherwise show them in the first pane, which takes no input until somebody closes
/// them. It prints them at the end of any `source-file`.
pub(super) fn take_errors() -> Command {
    Command::new("source-file").arg("/dev/null")
}

/// Returns the command that dismisses configuration errors in a pane that another caller made while
/// the configuration was loading.
pub(super) fn close_errors() -> Result<Command> {
    let is_ours = format!("#{{m:*{GATE}*,#{{pane_start_command}}}}");
    let shows_errors = format!("#{{&&:#{{==:#{{pane_mode}},view-mode}},{is_ours}}}");
    when(shows_errors, &[Command::new("copy-mode").arg("-q")])
}

/// Keeps tmux-resurrect from replacing a server's only pane, which it takes for an unused shell.
pub(super) fn prevent_overwriting() -> Result<Command> {
    let has_plugin = "#{@resurrect-restore-script-path}#{@continuum-restore}";
    when(has_plugin, &[Command::new("set-option").args(["-g", "@resurrect-never-overwrite", "on"])])
}

/// Returns commands that turn off `destroy-unattached` for the session that has just been made, and
/// for no other.
///
/// The session's id is not known yet. A new session is usually the current target, but from 3.4 on
/// a script keeps the target that it began with. So a format also writes a command that names the
/// session, and that command is run as a hook.
pub(super) fn keep_unattached(gate: &Gate<'_>) -> Result<[Command; 2]> {
    let (variable, path) = (tag::format(gate::VARIABLE), gate.fifo.path.as_os_str().as_bytes());
    let is_ours = [b"#{==:", variable.as_bytes(), b",", &quote::literal(path), b"}"].concat();
    let if_doomed = |then: &str| {
        let unless_off = format!(",#{{?#{{m/r:^(0|off)$,#{{destroy-unattached}}}},,{then}}},}}");
        [b"#{?", &is_ours[..], unless_off.as_bytes()].concat()
    };
    let for_each_doomed = |then| [b"#{S:", &if_doomed(then)[..], b"}"].concat();
    let set = || Command::new("set-option");
    let keeping = for_each_doomed("set-option -t '#{session_id}:' destroy-unattached off");
    let by_hook = [
        set().args(["-gF", KEEPING]).arg(keeping),
        Command::new("set-hook").args(["-R", KEEPING]),
        set().args(["-gu", KEEPING]),
    ];
    Ok([
        when(if_doomed("1"), &[set().args(["destroy-unattached", "off"])])?,
        when(for_each_doomed("1"), &by_hook)?,
    ])
}

/// The command that runs `action` if the format `condition` is true for the current target.
fn when(condition: impl Into<Vec<u8>>, action: &[Command]) -> Result<Command> {
    Ok(Command::new("if-shell").arg("-F").arg(condition).arg(Command::script(action)?))
}
