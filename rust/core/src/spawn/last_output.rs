//! Keeping what a program writes just before it exits.
//!
//! Linux passes a terminal's output on in a worker thread. When a pane's process exits, tmux closes
//! the terminal unless the kernel counts unread bytes in it, and that count leaves out what the
//! worker has yet to pass on. Nothing outside the process can delay its exit. So the program runs
//! under a small parent process, which stays until tmux has read everything.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::log::Log;
use super::newcomer::Newcomer;
use crate::identity::tag;
use crate::output::{pipe, pulse};
use crate::proof::Result;
use crate::tmux::Command;
use crate::tmux::rows::release;

/// What is done to a pane before its program runs.
#[derive(Default)]
pub(super) struct Setup {
    pub commands: Vec<Command>,
    /// The command line of the program's parent, which goes before the program's own. It is empty
    /// if the program has no parent.
    pub parent: Vec<Vec<u8>>,
}

/// Returns the setup that keeps a newcomer's last output, on its screen and in its log.
pub(super) fn keep(
    newcomer: &Newcomer,
    has_log: bool,
    parent: Option<&[OsString]>,
) -> Result<Setup> {
    let Newcomer { id, pin, .. } = newcomer;
    let mut setup = Setup::default();
    let parent = parent.filter(|parent| can_run(newcomer, parent));
    if let Some((parent, socket)) = parent.zip(pin.socket.as_ref()) {
        setup.parent.extend(parent.iter().map(|word| word.as_bytes().to_vec()));
        setup.parent.push(socket.as_os_str().as_bytes().into());
        setup.parent.push(if has_log { Log::label(*id).into() } else { Vec::new() });
    } else if !has_log && !newcomer.is_piped && release(&newcomer.version)? < (3, 7) {
        // This pipe only makes a loss rare, so a read of the dead pane still reports a possible
        // loss.
        setup.commands.push(pipe::to_nowhere(*id));
    }
    // On macOS a session's leader waits at its exit until its terminal has been read.
    if !setup.parent.is_empty() || (cfg!(target_os = "macos") && pin.process().is_some()) {
        setup.commands.push(tag::set(pulse::DRAINED, *id, &["1"]));
    }
    Ok(setup)
}

/// Whether the server can see the files of the `parent` command. A server in another container may
/// not.
fn can_run(newcomer: &Newcomer, parent: &[OsString]) -> bool {
    newcomer.pin.seal.and_then(|seal| seal.server.visible()).is_some_and(|server| {
        let mut files = parent.iter().map(Path::new).filter(|word| word.is_absolute());
        !files.any(|file| server.own.lacks_file(file))
    })
}
