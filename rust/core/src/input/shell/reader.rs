//! What the kernel says of who is reading a pane's terminal.

use crate::input::foreground::Foreground;
use crate::os::{self, Entry, TerminalState};

/// Programs that show a terminal which cannot be seen from here.
const RELAYS: [&str; 11] = [
    "ssh", "autossh", "docker", "podman", "nerdctl", "kubectl", "lxc", "incus", "sudo", "su",
    "script",
];
/// These leave the editing of their lines to the terminal.
const WITHOUT_EDITOR: [&str; 3] = ["sh", "dash", "ash"];

/// How the line that a shell is waiting for gets edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Editing {
    ByShell,
    ByTerminal,
}

/// A process that may be a shell which is waiting for a line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reader {
    /// The shell's or its relay's; 0 where processes cannot be seen.
    pub pid: u32,
    /// The shell's name, and who edits its line. Behind a relay only its answers can tell.
    pub shell: Option<(&'static str, Editing)>,
    /// The kernel shows that this shell, and nothing else, would get a key.
    pub is_certain: bool,
}

/// `command` is tmux's name for the foreground program. The error says why no shell is reading.
pub(super) fn reader(
    foreground: &Foreground,
    terminal: Option<TerminalState>,
    command: &str,
) -> Result<Reader, &'static str> {
    let relay = |pid| Ok(Reader { pid, shell: None, is_certain: false });
    let Some(terminal) = terminal.filter(|_| !foreground.is_hidden()) else {
        let may_be_shell = RELAYS.contains(&command) || os::shell_named(command).is_some();
        return if may_be_shell { relay(0) } else { Err("it runs no shell") };
    };
    if terminal.has_unread || foreground.stopped().is_some() {
        return Err("its program is not reading its input");
    }
    let is_raw = !(terminal.is_canonical || terminal.echoes || terminal.makes_signals);
    if let Some(found) = foreground.entries().iter().rfind(|it| is_raw && is_relay(it)) {
        return relay(found.pid);
    }
    let shell = |entry: &Entry| Some((entry.pid, os::interactive_shell(entry.pid)?));
    let busy = "no shell is waiting for a command in it";
    let (pid, name) = foreground.entries().iter().find_map(shell).ok_or(busy)?;
    let is_alone = foreground.entries().len() == 1;
    let (editing, is_certain) = match terminal {
        TerminalState { has_editor: true, .. } => (Editing::ByShell, is_alone),
        TerminalState { is_canonical: true, echoes: true, .. }
            if WITHOUT_EDITOR.contains(&name) =>
        {
            // It takes its commands a buffer at a time, and the answer to a `read` byte by byte.
            match os::input_wanted(pid) {
                Some(2..) => (Editing::ByTerminal, true),
                None if is_alone => (Editing::ByTerminal, false),
                _ => return Err(busy),
            }
        }
        _ => return Err(busy),
    };
    Ok(Reader { pid, shell: Some((name, editing)), is_certain })
}

/// Whether it has the name of one, or has given a shell a terminal of its own, as `poetry shell` does.
fn is_relay(process: &Entry) -> bool {
    let is_inner_shell = |child: u32| {
        let entry = os::entry(child).ok().flatten();
        entry.is_some_and(|it| it.has_terminal && it.session != process.session)
            && os::interactive_shell(child).is_some()
    };
    Foreground::is_named(process, &RELAYS)
        || os::children(process.pid).into_iter().any(is_inner_shell)
}

/// Whether a line editor that has the terminal is worth asking what it holds.
pub(in crate::input) fn may_be_shell(
    foreground: &Foreground,
    terminal: Option<TerminalState>,
) -> bool {
    foreground.is_hidden() || reader(foreground, terminal, "").is_ok()
}
