//! The guard: a condition that tmux checks in the same step as the action.
//!
//! `if-shell -F` runs its branch without returning to the server's loop, so no other client can
//! come between. A user's hook can, which is why the action is first in its branch and each guard
//! covers one action.

use crate::fault::Result;
use crate::identity::{Pin, Server, tag};
use crate::tmux::{Command, PaneId, quote};

/// One equality over joined facts, about one pane or about the server alone.
#[derive(Clone)]
struct Check {
    target: Option<PaneId>,
    facts: Vec<u8>,
    expected: Vec<u8>,
}

/// Checks that must all hold. What is required goes to the check that was added last.
#[derive(Clone, Default)]
pub(crate) struct Guard(Vec<Check>);

impl Guard {
    pub fn server(mut self, server: &Server) -> Self {
        let expected = format!("{}/{}", server.pid, server.started).into();
        self.0.push(Check { target: None, facts: "#{pid}/#{start_time}".into(), expected });
        self
    }

    /// Adds a check on whatever tmux takes for the current target.
    pub fn anywhere(mut self) -> Self {
        self.0.push(Check { target: None, facts: Vec::new(), expected: Vec::new() });
        self
    }

    /// Adds a check on a pane, whoever occupies it.
    pub fn at(self, id: PaneId, server: &Server) -> Self {
        let mut guard = self.server(server);
        guard.0.last_mut().expect("a check was just added").target = Some(id);
        guard
    }

    /// Adds that the pane has this occupant.
    pub fn pane(self, id: PaneId, server: &Server, pin: &Pin, accepts_dead: bool) -> Self {
        let pid = pin.kernel_pid().unwrap_or(0);
        let guard = self.at(id, server);
        // tmux 3.8 forgets a dead pane's pid, and the proof before the guard has to do.
        let forgotten = match accepts_dead {
            true => format!("#{{?#{{==:#{{pane_dead}}#{{pane_pid}},1}},{pid},}}"),
            false => String::new(),
        };
        // Until the end of the server's turn a closed window's panes can still be found. They are
        // then in no session, or seem to be in the window of an attached client.
        let is_open = format!("#{{?session_id,#{{P:#{{?#{{==:#D,{id}}},1,}}}},}}");
        guard
            .require(&format!("#D/#{{pane_pid}}{forgotten}"), format!("{id}/{pid}"))
            .require(&is_open, "1")
    }

    /// Adds that the occupant has the pin's owner.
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

    /// The command that runs `action` if every check holds, and `otherwise` if one does not.
    pub fn around(&self, action: &[Command], otherwise: &[Command]) -> Result<Command> {
        let (mut branch, otherwise) = (Command::script(action)?, Command::script(otherwise)?);
        let mut command = None;
        for Check { target, facts, expected } in self.0.iter().rev() {
            if let Some(inner) = &command {
                branch = Command::script([inner])?;
            }
            // When tmux 3.7 runs out of time both sides are blank, and so equal. The outer
            // conditional is then blank as well, which is false.
            let condition = [b"#{?#{==:", &facts[..], b",", expected, b"},1,0}"].concat();
            let test = target.iter().fold(Command::new("if-shell").arg("-F"), Command::target);
            command = Some(test.args([condition, std::mem::take(&mut branch), otherwise.clone()]));
        }
        Ok(command.unwrap_or(Command::new("if-shell").args(["-F", "1"]).arg(branch)))
    }
}
