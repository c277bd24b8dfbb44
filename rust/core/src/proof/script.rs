//! A request that changes something, and what became of each of its guarded actions.
//!
//! Each branch of a guard ends by printing a frame, because tmux's exit status proves nothing.

use std::borrow::Cow;

use super::client::Client;
use super::error::{Error, Result};
use super::guard::Guard;
use super::prove::has_exited;
use crate::fault::{self, Why};
use crate::identity::Server;
use crate::os::Deadline;
use crate::text::number;
use crate::tmux::{Channel, Command, Nonce, Reply, Request};

const END: &str = "end";

/// What became of one guarded action.
pub(crate) enum Fate {
    Done(Confirmation),
    /// The guard did not hold, and nothing ran.
    Declined,
    /// The guard held, and tmux complained.
    Failed(String),
}

/// tmux's own word that a guard held and its action ran. Only a reply can make one.
pub(crate) struct Confirmation {
    /// What the action printed; only what it framed, if it framed anything.
    pub printed: Vec<u8>,
    _from_a_reply: (),
}

/// The commands of one request that changes something.
pub(crate) struct Script<'a> {
    pub nonce: Nonce,
    /// A paste buffer to fill first: its name and its bytes.
    pub buffer: Option<(String, &'a [u8])>,
    commands: Vec<Command>,
    actions: usize,
}

impl Script<'_> {
    pub fn new() -> Result<Self> {
        Ok(Self { nonce: Nonce::fresh()?, buffer: None, commands: Vec::new(), actions: 0 })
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
        let command = guard.around(&[action, &[done]].concat(), &[otherwise, &[declined]].concat());
        self.commands.push(command?);
        self.actions += 1;
        Ok(())
    }

    /// Sends this to `server` and to no other, once. `Unavailable` means that it was not sent.
    pub fn run(self, client: &Client, server: &Server, deadline: Deadline) -> Result<Vec<Fate>> {
        let fates = self.send(None, |request| {
            let channel = Channel::open(&client.settings, deadline)?;
            if !server.may_be(channel.peer()?)? {
                return Err(Why::other_server().into());
            }
            channel.act(request, deadline)
        });
        // If it hung up because it is exiting, let it finish, so that callers can prove that.
        if matches!(fates, Err(Error::OutcomeUnknown(_))) {
            has_exited(client, server, Why::HungUp, deadline)?;
        }
        fates
    }

    /// Starts a server, unless one has just appeared, and has it run this.
    pub fn run_on_new_server(self, client: &Client, deadline: Deadline) -> Result<Vec<Fate>> {
        let start = Some(Command::new("start-server"));
        self.send(start, |request| client.settings.start_server(request, deadline))
    }

    /// The request's commands and its input. What is too long for arguments goes as the input.
    fn pack(&self, first: Option<Command>) -> fault::Result<(Vec<Command>, Cow<'_, [u8]>)> {
        let rest = || self.commands.iter().cloned().chain([self.nonce.print(END)]);
        let buffer = self.buffer.iter();
        let load =
            buffer.clone().map(|(name, _)| Command::new("load-buffer").args(["-b", name, "-"]));
        let commands: Vec<_> = first.clone().into_iter().chain(load).chain(rest()).collect();
        if Command::fit(&commands) {
            return Ok((commands, self.buffer.as_ref().map_or(&[][..], |buffer| buffer.1).into()));
        }
        let fill = buffer
            .map(|(name, bytes)| Command::new("set-buffer").args(["-b", name, "--"]).arg(*bytes));
        let lines = fill.chain(rest()).map(|command| Command::script([&command]));
        let mut lines = lines.collect::<fault::Result<Vec<_>>>()?.join(&b'\n');
        lines.push(b'\n');
        let source = Command::new("source-file").arg("-");
        Ok((first.into_iter().chain([source]).collect(), lines.into()))
    }

    fn send(
        self,
        first: Option<Command>,
        send: impl FnOnce(&Request<'_>) -> fault::Result<Reply>,
    ) -> Result<Vec<Fate>> {
        let (commands, input) = self.pack(first)?;
        let end = self.nonce.frame(&[END]) + "\n";
        // After a failure there is a complaint to wait for.
        let is_answered = |output: &[u8]| {
            output.ends_with(end.as_bytes()) && self.fates(output).iter().all(Option::is_some)
        };
        let reply = send(&Request {
            argv: Command::argv(&commands)?,
            input: &input,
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
            // The action of a read-only client was turned down as a whole.
            failure if failure.why == Why::Denied && self.actions == 1 => Err(failure.into()),
            // Either every command was reached, or tmux could not parse one and so ran no more.
            _ if reply.output.ends_with(end.as_bytes()) => Ok(Fate::Failed(reply.complaint())),
            _ if reply.has_complaint() => Ok(Fate::Failed(reply.complaint())),
            failure => Err(Error::from(failure).unconfirmed()),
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
                    let printed = framed.take().unwrap_or(printed).into();
                    (index, Fate::Done(Confirmation { printed, _from_a_reply: () }))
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
