//! Waiting for a server to exit, after a command that may have removed its last session.
//!
//! The binary is slow enough that the next command finds such a server gone. Without this wait, the
//! next command would reach the server while it is shutting down.

use std::path::Path;
use std::time::Duration;

use super::connect;
use crate::fault::{Fault, Result, Why};
use crate::os::{Deadline, Process};
use crate::tmux::socket::Connection;
use crate::tmux::wire::Conversation;

/// Another client can keep an empty server alive, so the wait has a limit.
const LONGEST: Duration = Duration::from_secs(1);
/// The wait for a server in another pid namespace, whose exit cannot be seen.
const UNSEEN: Duration = Duration::from_millis(50);
/// A command that prints just `1` if the server has no session and `exit-empty` is on. It fires no
/// hook.
const QUESTION: [&str; 4] = ["list-commands", "-F", "#{S:+}#{exit-empty}", "kill-pane"];

pub(super) struct ExitWait {
    pid: u32,
    limit: Deadline,
    question: Option<(Connection, Conversation<'static>)>,
}

impl ExitWait {
    /// Starts the wait. `pid` is 0 if the server's process cannot be seen.
    pub fn new(socket: &Path, pid: u32) -> Self {
        let limit = Deadline::after(if pid == 0 { UNSEEN } else { LONGEST }, || Ok(()));
        let talk = Conversation::new(&QUESTION.map(Vec::from), &[], std::process::id());
        let connection = connect::at_once(socket);
        Self { pid, limit, question: connection.map(|it| (it, talk)) }
    }

    /// Waits until the server has exited or is known to stay. Returns false at the deadline.
    pub fn wait(&mut self, deadline: Deadline) -> Result<bool> {
        let deadline = deadline.at_most(self.limit.left());
        if let Some((connection, talk)) = &mut self.question {
            let is_answered = |talk: &mut Conversation<'_>, _| Ok(!talk.reply.output.is_empty());
            match connection.drive(talk, deadline, &mut || {}, &mut { is_answered }) {
                Ok(()) if !talk.reply.output.starts_with(b"1") && !talk.is_shut_down => {
                    return Ok(true);
                }
                Err(Fault::Unavailable(cause)) if cause.why == Why::Timeout => {
                    return Ok(self.limit.has_passed());
                }
                Ok(()) | Err(Fault::Unavailable(_)) => self.question = None,
                Err(other) => return Err(other),
            }
        }
        let has_exited = || self.pid != 0 && matches!(Process::at(self.pid), Ok(None));
        Ok(deadline.until(has_exited)? || self.limit.has_passed())
    }
}
