//! The pipes that paneproof itself puts on a pane, and telling them from a user's.
//!
//! A pane has one `pipe-pane`, and tmux does not say whose it is. But the program at its other end
//! is a child of the server, and ends when the pipe is closed or replaced. Our programs have a
//! label in their arguments.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::identity::Server;
use crate::limits;
use crate::os::{self, Process};
use crate::tmux::{Command, PaneId, quote};

fn label(id: PaneId) -> String {
    format!("paneproof-pipe-{}.", id.0)
}

/// Returns the command that pipes a pane's output to the `sh` command `line`.
pub(crate) fn to_shell(id: PaneId, line: &[u8]) -> Command {
    Command::new("pipe-pane").target(id).arg(quote::escape_for_strftime(&quote::literal(line)))
}

/// Returns a pipe that discards the output, so that a program's last lines reach the screen. Before
/// 3.7, tmux reads the rest of a terminal whose program has ended only if the pane is piped.
pub(crate) fn to_nowhere(id: PaneId) -> Command {
    to_shell(id, format!("exec cat - /dev/null/{} >/dev/null", label(id)).as_bytes())
}

/// Appends the output to `file`, until a line starts with the plain text `last`, the file reaches
/// its limit, or the disk is full.
///
/// The pipe then discards three more lines, so that a waiter can still see that the pipe is ours
/// and close it. If nobody does, it closes itself. If `cleanup` gives a pid, a process stays behind
/// and removes all of the occupant's output files once that pid has ended.
pub(crate) fn to_file(id: PaneId, file: &Path, last: &str, cleanup: Option<u32>) -> Command {
    let mut line = b"file=".to_vec();
    quote::shell(file.as_os_str().as_bytes(), &mut line);
    let blocks = limits::COPIED_OUTPUT / 512;
    line.extend(format!("; trap '' XFSZ; ulimit -f {blocks}; tee -a \"$file\"").as_bytes());
    let ends = format!("-e '^{last}' -e 'tee: .*/[.]paneproof-'");
    line.extend(format!(" 2>&1 | LC_ALL=C grep -aq {ends}; read a; read a; read a").as_bytes());
    if let Some(pid) = cleanup {
        // GNU tail waits without starting a process each second. Any other tail fails at once.
        let wait = format!("tail --pid={pid} -f /dev/null; while kill -0 {pid}; do sleep 1; done");
        let copies = r#""${file%output?-*}"output?-"${file##*output?-}""#;
        line.extend(format!("; {{ sleep 1; {wait}; rm -f {copies}; }} </dev/null &").as_bytes());
    }
    line.extend(format!(" #{}", label(id)).as_bytes());
    to_shell(id, &line)
}

pub(crate) fn close(id: PaneId) -> Command {
    Command::new("pipe-pane").target(id)
}

/// Returns the program at the other end of a pane's pipe, if the pipe is one of ours.
pub(crate) fn own_reader(server: &Server, id: PaneId) -> Option<Process> {
    let (label, children) = (label(id), os::children(server.visible()?.own.pid));
    let is_labelled = |pid: &u32| {
        let arguments = os::arguments(*pid).unwrap_or_default();
        memchr::memmem::find(&arguments, label.as_bytes()).is_some()
    };
    Process::at(children.into_iter().rev().find(is_labelled)?).ok()?
}
