//! Finding out from the kernel which process is reading a pane's terminal.

use crate::input::foreground::Foreground;
use crate::os::{self, Entry, TerminalState};

/// Programs that relay another terminal, which cannot be seen from here.
const RELAYS: [&str; 11] = [
    "ssh", "autossh", "docker", "podman", "nerdctl", "kubectl", "lxc", "incus", "sudo", "su",
    "script",
];
/// Shells that have no line editor, and leave the editing to the terminal.
const WITHOUT_EDITOR: [&str; 3] = ["sh", "dash", "ash"];

pub(super) const NOT_READING: &str = "no shell is waiting for a command in it";

/// A process that may be a shell which is waiting for a line.
#[derive(Clone, Copy, Debug)]
pub(super) struct TerminalReader {
    /// The pid of the shell or its relay, or 0 where processes cannot be seen.
    pub pid: u32,
    /// The shell's name. `None` behind a relay, where only a probe can find it out.
    pub shell: Option<&'static str>,
    /// The terminal edits the line, since the shell has no editor.
    pub is_canonical: bool,
    /// The kernel shows that this shell, and nothing else, would get a key.
    pub is_certain: bool,
}

/// Finds the reader, or says why there is none. `command` is tmux's name for the foreground
/// program.
pub(super) fn reader(
    foreground: &Foreground,
    terminal: Option<TerminalState>,
    command: &str,
) -> Result<TerminalReader, &'static str> {
    let relay =
        |pid| Ok(TerminalReader { pid, shell: None, is_canonical: false, is_certain: false });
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
    let (pid, name) = foreground.entries().iter().find_map(shell).ok_or(NOT_READING)?;
    let is_alone = foreground.entries().len() == 1;
    let is_certain = match os::input_wanted(pid) {
        _ if terminal.has_editor => is_alone,
        _ if !(terminal.reprints && WITHOUT_EDITOR.contains(&name)) => return Err(NOT_READING),
        // dash reads its commands a buffer at a time, and the answer to a `read` byte by byte.
        Some(2..) => true,
        None if is_alone => false,
        _ => return Err(NOT_READING),
    };
    Ok(TerminalReader { pid, shell: Some(name), is_canonical: terminal.is_canonical, is_certain })
}

/// Whether a process or one of its children is a shell or a relay, and so may read a command later.
pub(super) fn leads_to_shell(pid: u32) -> bool {
    let mut entries = os::children(pid).into_iter().chain([pid]).flat_map(os::entry).flatten();
    entries.any(|it| os::interactive_shell(it.pid).is_some() || is_relay(&it))
}

/// Whether a process is a known relay, or has given a shell a terminal, as `poetry shell` does.
fn is_relay(process: &Entry) -> bool {
    let is_inner_shell = |child: u32| {
        let entry = os::entry(child).ok().flatten();
        entry.is_some_and(|it| it.has_terminal && it.session != process.session)
            && os::interactive_shell(child).is_some()
    };
    Foreground::is_named(process, &RELAYS)
        || os::children(process.pid).into_iter().any(is_inner_shell)
}

/// Whether the foreground may be a shell or a relay, and so should be probed for a draft.
pub(in crate::input) fn may_be_shell(
    foreground: &Foreground,
    terminal: Option<TerminalState>,
) -> bool {
    foreground.is_hidden() || reader(foreground, terminal, "").is_ok()
}
