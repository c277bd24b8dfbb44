//! The guard: a condition that tmux checks in the same step as the action.
//!
//! Each check is an `if-shell -F` that does nothing if it holds, and otherwise names a command that
//! does not exist. That error makes tmux drop the rest of the line, where the action stands. tmux
//! does not return to its loop within a line, so no other client can come between. A user's hook
//! can, which is why the action directly follows its checks.
//!
//! The action is not put in a branch of the `if-shell`, because tmux, from 3.3a on, never frees a
//! branch that it has run.

use std::fmt::Display;

use crate::fault::Result;
use crate::identity::{Pin, Server, tag};
use crate::os::Process;
use crate::tmux::{Command, PaneId, option, quote};

/// One comparison of some joined formats with their expected values, about one pane or about the
/// server alone.
#[derive(Clone)]
struct Check {
    target: Option<PaneId>,
    facts: Vec<u8>,
    expected: Vec<u8>,
}

/// Checks that must all hold. [`Self::require`] extends the check that was added last.
#[derive(Clone, Default)]
pub(crate) struct Guard(Vec<Check>);

impl Guard {
    pub fn server(mut self, server: &Server) -> Self {
        let expected = format!("{}/{}", server.pid, server.started).into();
        self.0.push(Check { target: None, facts: "#{pid}/#{start_time}".into(), expected });
        self
    }

    /// Adds a check on a pane, whoever occupies it.
    pub fn at(self, id: PaneId, server: &Server) -> Self {
        let mut guard = self.server(server);
        guard.0.last_mut().expect("a check was just added").target = Some(id);
        guard
    }

    /// Adds a check that the pane has this occupant.
    pub fn pane(self, id: PaneId, server: &Server, pin: &Pin, accepts_dead: bool) -> Self {
        let pid = pin.kernel_pid().unwrap_or(0);
        let guard = self.at(id, server);
        let shown = match accepts_dead {
            true => {
                format!("#{{?pane_pid,#{{pane_pid}},#{{?{},{pid},-}}}}", may_have_closed(id, pin))
            }
            false => "#{pane_pid}".into(),
        };
        // Until the end of the server's turn a closed window's panes can still be found. They are
        // then in no session, or seem to be in the window of an attached client.
        let is_open = format!("#{{?session_id,#{{P:#{{?#{{==:#D,{id}}},1,}}}},}}");
        guard.require(&format!("#D/{shown}"), format!("{id}/{pid}")).require(&is_open, "1")
    }

    /// Requires that the occupant has the pin's owner.
    pub fn owner(self, id: PaneId, pin: &Pin) -> Self {
        let pid = pin.kernel_pid().unwrap_or(0);
        let (format, value) = tag::owner_condition(id, pid, pin.owner.as_deref());
        self.require(&format, value)
    }

    pub fn require(mut self, format: &str, value: impl AsRef<[u8]>) -> Self {
        let check = self.0.last_mut().expect("a requirement follows a server or a pane");
        check.facts.extend(b"/".iter().chain(format.as_bytes()));
        check.expected.extend(b"/".iter().chain(&quote::literal(value.as_ref())));
        self
    }

    /// Returns the commands that let the rest of their line run only if every check holds.
    ///
    /// If a check fails, `cleanup` runs, and tmux complains of the unknown command `complaint`.
    pub fn checks(&self, complaint: &str, cleanup: &[Command]) -> Result<Vec<Command>> {
        let (cleanup, mut commands) = (Command::script(cleanup)?, Vec::new());
        for check in &self.0 {
            if !cleanup.is_empty() {
                commands.push(check.test("0,1").arg(cleanup.clone()));
            }
            commands.push(check.test("1,0").args(["", complaint]));
        }
        Ok(commands)
    }
}

/// A format that is true if a pane for which tmux gives no pid may hold the occupant of `pin`.
///
/// tmux 3.8 gives no pid once the terminal is closed. The owner's tag, if there is one, then names
/// the occupant. A tag can be stale, but a dead pane never holds a process that still runs.
fn may_have_closed(id: PaneId, pin: &Pin) -> String {
    let (tag, pid) = (tag::format(option::OWNER), pin.kernel_pid().unwrap_or(0));
    let names = |pid: &dyn Display| format!("#{{m:{}*,{tag}}}", option::value(id, pid, &[]));
    let tag_fits = format!("#{{?{},{},1}}", names(&"*"), names(&pid));
    match pin.process().is_some_and(Process::surely_runs) {
        true => format!("#{{?pane_dead,0,{tag_fits}}}"),
        false => tag_fits,
    }
}

impl Check {
    /// Returns an `if-shell` without its branches. `values` is what its condition expands to if
    /// this check holds and if it does not, such as `1,0`.
    ///
    /// When tmux 3.7 runs out of time both sides of the equality are blank, and so equal. The outer
    /// conditional is then blank as well, which is false.
    fn test(&self, values: &str) -> Command {
        let Self { target, facts, expected } = self;
        let condition = [b"#{?#{==:", &facts[..], b",", expected, b"},", values.as_bytes(), b"}"];
        let test = target.iter().fold(Command::new("if-shell").arg("-F"), Command::target);
        test.arg(condition.concat())
    }
}
