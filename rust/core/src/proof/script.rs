//! A request that changes something, and what became of each of its guarded actions.
//!
//! tmux's exit status proves nothing. So each action is followed by a frame that confirms it, and a
//! guard that fails causes an error message that holds the nonce.

use std::borrow::Cow;

use super::client::Client;
use super::error::{Error, Result};
use super::guard::Guard;
use super::prove::has_exited;
use crate::fault::{self, Why};
use crate::identity::Server;
use crate::limits;
use crate::os::Deadline;
use crate::text::number;
use crate::tmux::{Command, Nonce, Reply, Request, Route};

const END: &str = "end";

/// What became of one guarded action.
pub(crate) enum Fate {
    Done(Confirmation),
    /// The guard did not hold, and nothing ran.
    Declined,
    /// The guard held, and tmux complained.
    Failed(String),
}

/// Evidence from tmux that a guard held and its action ran. Only parsing a reply can make one.
pub(crate) struct Confirmation {
    /// What the action printed. If it printed a frame, this is only the frame's first part.
    pub printed: Vec<u8>,
    _from_a_reply: (),
}

/// The commands of one request that changes something.
pub(crate) struct Script<'a> {
    pub nonce: Nonce,
    /// Paste buffers to fill first, each with its name.
    pub buffers: Vec<(String, &'a [u8])>,
    /// The lines of the script. A guard that fails drops the rest of its line, so each action has a
    /// line of its own.
    lines: Vec<Vec<Command>>,
    actions: usize,
}

impl Script<'_> {
    pub fn new() -> Result<Self> {
        Ok(Self { nonce: Nonce::fresh()?, buffers: Vec::new(), lines: Vec::new(), actions: 0 })
    }

    /// Adds a command that touches no pane.
    pub fn unguarded(&mut self, command: Command) {
        self.lines.push(vec![command]);
    }

    /// Adds `action` under `guard`, with `cleanup` to run if the guard does not hold.
    pub fn guarded(
        &mut self,
        guard: &Guard,
        action: &[Command],
        cleanup: &[Command],
    ) -> Result<()> {
        let checks = guard.checks(&self.refusal(self.actions), cleanup)?;
        let done = self.nonce.print(&format!("+{}", self.actions));
        self.lines.push([&checks, action, &[done]].concat());
        self.actions += 1;
        Ok(())
    }

    /// Returns the name of the unknown command that an action's guard runs when it fails.
    fn refusal(&self, action: usize) -> String {
        format!("paneproof-declined-{action}-{}", self.nonce.0)
    }

    /// Sends the script once, and only to `server`. `Unavailable` means that it was not sent.
    pub fn run(self, client: &Client, server: &Server, deadline: Deadline) -> Result<Vec<Fate>> {
        let fates = self.send(None, |request| {
            let route = Route::open(&client.settings, deadline)?;
            if !server.may_be(route.peer()?)? {
                return Err(Why::other_server().into());
            }
            route.act(request, deadline)
        });
        // The server may have hung up because it is exiting. Wait for that, so that callers can
        // prove the exit.
        if matches!(fates, Err(Error::OutcomeUnknown(_))) {
            has_exited(client, server, Why::HungUp, deadline)?;
        }
        fates
    }

    /// Starts a server, unless one has just appeared, and runs the script on it.
    pub fn run_on_new_server(self, client: &Client, deadline: Deadline) -> Result<Vec<Fate>> {
        let start = Some(Command::new("start-server"));
        self.send(start, |request| client.settings.start_server(request, deadline))
    }

    /// Returns the request's commands and its standard input.
    ///
    /// Commands that are sent as arguments form a single line. That works only if they fit, and if
    /// nothing has to run after a guard that fails. Otherwise the lines are sent as standard input.
    fn pack(&self, first: Option<Command>) -> fault::Result<(Vec<Command>, Cow<'_, [u8]>)> {
        let end = vec![self.nonce.print(END)];
        let rest = || self.lines.iter().chain([&end]);
        let fill = |(name, bytes): &(String, &[u8])| {
            Command::new("set-buffer").args(["-b", name, "--"]).arg(*bytes)
        };
        let fills = || self.buffers.iter().map(fill);
        let is_one_line = self.lines.iter().rev().skip(1).all(|line| line.len() == 1);
        let as_arguments = |filling: Vec<Command>| {
            let commands = first.iter().cloned().chain(filling).chain(rest().flatten().cloned());
            Some(Vec::from_iter(commands)).filter(|it| is_one_line && Command::fit(it))
        };
        // `load-buffer` takes any bytes and is quicker for a long text, but tmux 3.3 leaks memory
        // for each use.
        let is_short_text =
            |(_, bytes): &(String, &[u8])| bytes.len() < limits::ARGUMENTS && !bytes.contains(&0);
        if self.buffers.iter().all(is_short_text)
            && let Some(commands) = as_arguments(fills().collect())
        {
            return Ok((commands, Cow::default()));
        }
        if let [(name, bytes)] = &self.buffers[..]
            && let Some(commands) =
                as_arguments(vec![Command::new("load-buffer").args(["-b", name, "-"])])
        {
            return Ok((commands, Cow::Borrowed(bytes)));
        }
        let filling = Vec::from_iter(fills());
        let lines = [&filling].into_iter().chain(rest()).map(Command::script);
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
        // After a failed guard or action, keep waiting for tmux's error message.
        let is_answered = |output: &[u8]| {
            output.ends_with(end.as_bytes()) && self.fates(output).iter().all(Option::is_some)
        };
        let mut reply = send(&Request {
            argv: Command::argv(&commands)?,
            input: &input,
            is_answered: &is_answered,
        })?;
        let mut fates = self.fates(&reply.output);
        for (action, fate) in fates.iter_mut().enumerate().filter(|(_, fate)| fate.is_none()) {
            if reply.take_complaint_about(&self.refusal(action)) {
                *fate = Some(Fate::Declined);
            }
        }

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
        fates.into_iter().map(|fate| fate.map_or_else(failed, Ok)).collect()
    }

    fn fates(&self, output: &[u8]) -> Vec<Option<Fate>> {
        let mut fates: Vec<_> = (0..self.actions).map(|_| None).collect();
        let (mut frames, mut parts, mut framed) = (self.nonce.frames(output), Vec::new(), None);
        let mut start = 0;
        while let Some(before) = frames.next(&mut parts) {
            // Each frame is followed by the end of its line.
            let printed = before.get(std::mem::replace(&mut start, 1)..).unwrap_or_default();
            let [[b'+', index @ ..]] = parts[..] else {
                framed = parts.first().copied();
                continue;
            };
            let printed = framed.take().unwrap_or(printed).into();
            if let Some(fate) = number(index).and_then(|index: usize| fates.get_mut(index)) {
                *fate = Some(Fate::Done(Confirmation { printed, _from_a_reply: () }));
            }
        }
        fates
    }
}
