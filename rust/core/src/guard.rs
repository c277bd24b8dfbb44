//! The guard: a condition that tmux checks in the same step as the action.
//!
//! `if-shell -F` runs its branch without returning to the server's loop, so no other client can
//! come between. A user's hook can, which is why the action is first in its branch and each guard
//! covers one action. Each branch ends by printing a frame; tmux's exit status proves nothing.

use crate::deadline::Deadline;
use crate::server::Server;
use crate::tmux::request::{Command, Request};
use crate::tmux::rows::{PaneId, number};
use crate::tmux::{Link, Nonce, Reply, quote};
use crate::{Client, Error, Pin, Result, Why, tag};

const END: &str = "end";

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

    /// Adds that the pane has this occupant, with this owner.
    pub fn pane(self, id: PaneId, server: &Server, pin: &Pin) -> Self {
        let pid = pin.kernel_pid().unwrap_or(0);
        let (owner_format, owner) = tag::owner_condition(id, pid, pin.owner.as_deref());
        let mut guard = self.server(server);
        guard.0.last_mut().expect("a check was just added").target = Some(id);
        // Until the end of the server's turn a closed window's panes can still be found. They are
        // then in no session, or seem to be in the window of an attached client.
        let is_open = format!("#{{?session_id,#{{P:#{{?#{{==:#D,{id}}},1,}}}},}}");
        guard
            .require("#D/#{pane_pid}", format!("{id}/{pid}"))
            .require(&is_open, "1")
            .require(&owner_format, owner)
    }

    pub fn require(mut self, format: &str, value: impl AsRef<[u8]>) -> Self {
        let check = self.0.last_mut().expect("a requirement follows a server or a pane");
        check.facts.extend(b"/".iter().chain(format.as_bytes()));
        check.expected.extend(b"/".iter().chain(&quote::literal(value.as_ref())));
        self
    }
}

/// What became of one guarded action.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// It ran, and printed this; only what it framed, if it framed anything.
    Done(Vec<u8>),
    /// The guard did not hold, and nothing ran.
    Declined,
    /// The guard held, and tmux complained.
    Failed(String),
}

/// The commands of one request that changes something.
pub(crate) struct Script<'a> {
    pub nonce: Nonce,
    pub input: &'a [u8],
    commands: Vec<Command>,
    actions: usize,
}

impl Script<'_> {
    pub fn new() -> Result<Self> {
        Ok(Self { nonce: Nonce::fresh()?, input: &[], commands: Vec::new(), actions: 0 })
    }

    /// Adds a command that touches no pane.
    pub fn unguarded(&mut self, command: Command) {
        self.commands.push(command);
    }

    /// Adds `action` under `guard`, with `otherwise` to run if the guard does not hold.
    pub fn guarded(
        &mut self,
        guard: &Guard,
        action: &[Command],
        otherwise: &[Command],
    ) -> Result<()> {
        let [done, declined] =
            ["+", "-"].map(|sign| self.nonce.print(&format!("{sign}{}", self.actions)));
        let declined = Command::script(otherwise.iter().chain([&declined]))?;
        let mut branch = Command::script(action.iter().chain([&done]))?;
        let mut command = None;
        for Check { target, facts, expected } in guard.0.iter().rev() {
            if let Some(inner) = &command {
                branch = Command::script([inner])?;
            }
            // When tmux 3.7 runs out of time both sides are blank, and so equal. The outer
            // conditional is then blank as well, which is false.
            let condition = [b"#{?#{==:", &facts[..], b",", expected, b"},1,0}"].concat();
            let test = Command::new("if-shell").arg("-F");
            let test = target.iter().fold(test, Command::target);
            command = Some(test.args([condition, std::mem::take(&mut branch), declined.clone()]));
        }
        self.commands
            .push(command.unwrap_or(Command::new("if-shell").args(["-F", "1"]).arg(branch)));
        self.actions += 1;
        Ok(())
    }

    /// Whether an action of `size` bytes still fits, within tmux 3.7's 1,000 arguments too.
    pub fn has_room_for(&self, size: usize) -> bool {
        let used: usize = self.commands.iter().map(Command::size).sum();
        self.commands.len() < 100
            && used + size + self.nonce.print(END).size() <= crate::limits::REQUEST
    }

    /// The bytes that `action` under `guard` would take, at any place in a request.
    pub fn size_of(&self, guard: &Guard, action: &[Command]) -> Result<usize> {
        let mut trial =
            Script { nonce: self.nonce.clone(), input: &[], commands: Vec::new(), actions: 99 };
        trial.guarded(guard, action, &[])?;
        Ok(trial.commands[0].size())
    }

    fn run(mut self, send: impl FnOnce(&Request<'_>) -> Result<Reply>) -> Result<Vec<Fate>> {
        self.commands.push(self.nonce.print(END));
        let end = self.nonce.frame(&[END]) + "\n";
        // After a failure there is a complaint to wait for.
        let is_answered = |output: &[u8]| {
            output.ends_with(end.as_bytes()) && self.fates(output).iter().all(Option::is_some)
        };
        let reply = send(&Request {
            argv: Command::argv(&self.commands)?,
            input: self.input,
            is_answered: &is_answered,
        })?;

        let failed = || match reply.failure() {
            // The binary never got through, or the server would not listen.
            failure
                if reply.output.is_empty()
                    && matches!(failure.why, Why::Denied | Why::NoServer) =>
            {
                Err(failure.into())
            }
            // Either every command was reached, or tmux could not parse one and so ran no more.
            _ if reply.output.ends_with(end.as_bytes()) => Ok(Fate::Failed(reply.complaint())),
            failure if failure.why == Why::HungUp || reply.errors.is_empty() => {
                Err(Error::from(failure).unconfirmed())
            }
            _ => Ok(Fate::Failed(reply.complaint())),
        };
        self.fates(&reply.output).into_iter().map(|fate| fate.map_or_else(failed, Ok)).collect()
    }

    fn fates(&self, output: &[u8]) -> Vec<Option<Fate>> {
        let mut fates: Vec<_> = (0..self.actions).map(|_| None).collect();
        let (mut frames, mut parts, mut framed) = (self.nonce.frames(output), Vec::new(), None);
        let mut start = 0;
        while let Some(before) = frames.next(&mut parts) {
            // Each frame is followed by the end of its line.
            let printed = before.get(std::mem::replace(&mut start, 1)..).unwrap_or_default();
            let (index, fate) = match parts[..] {
                [[b'+', index @ ..]] => {
                    (index, Fate::Done(framed.take().unwrap_or(printed).into()))
                }
                [[b'-', index @ ..]] => (index, Fate::Declined),
                _ => {
                    framed = parts.first().copied();
                    continue;
                }
            };
            if let Some(place) = number(index).and_then(|index: usize| fates.get_mut(index)) {
                *place = Some(fate);
            }
        }
        fates
    }
}

impl Client {
    /// Sends `script` to `server` and to no other, once. `Unavailable` means that it was not sent.
    pub(crate) fn run(
        &self,
        server: &Server,
        script: Script<'_>,
        deadline: Deadline,
    ) -> Result<Vec<Fate>> {
        let fates = script.run(|request| {
            let link = Link::open(&self.settings, deadline)?;
            if !server.may_be(link.peer()?) {
                return Err(Why::other_server().into());
            }
            link.act(request, deadline)
        });
        // If it hung up because it is exiting, let it finish, so that callers can prove that.
        if matches!(fates, Err(Error::OutcomeUnknown(_))) {
            self.has_exited(server, Why::HungUp, deadline)?;
        }
        fates
    }

    /// Starts a server, unless one has just appeared, and has it run `script`.
    pub(crate) fn run_on_new_server(
        &self,
        mut script: Script<'_>,
        deadline: Deadline,
    ) -> Result<Vec<Fate>> {
        script.commands.insert(0, Command::new("start-server"));
        script.run(|request| self.settings.start_server(request, deadline))
    }
}
