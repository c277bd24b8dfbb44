//! Keeping a connection for the reads that follow, without being seen as attached.
//!
//! A connection runs one command list, but that can be `source-file -` many times over. Each asks
//! the client for a script, and the next one's request says that the last has ended. Only reads go
//! this way. One that meets anything unusual closes the connection and is asked again on a new one,
//! so no late reply is ever seen, and an action is never in doubt.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::peer::Peer;
use super::request::{Command, Reply};
use super::socket::Connection;
use super::wire::{Ask, Conversation, State};
use crate::fault::{Fault, Result, Why};
use crate::os::Deadline;

/// The scripts of a first connection, and of the longest. tmux parses the whole list at the start.
const SCRIPTS: (usize, usize) = (8, 256);
/// How soon after a read the connection is watched for the server's wish to exit.
const SETTLING: Duration = Duration::from_millis(10);

/// At most one kept connection. A read that finds it in use opens its own.
#[derive(Debug)]
pub struct Linger {
    time: Duration,
    kept: Mutex<Option<Kept>>,
}

struct Kept {
    connection: Connection,
    talk: Conversation<'static>,
    /// The socket's file, which a new server replaces.
    file: (u64, u64),
    scripts: usize,
    left: usize,
    used_at: Instant,
    /// Its watching thread ends with this.
    life: Arc<()>,
}

impl std::fmt::Debug for Kept {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Kept")
    }
}

impl Linger {
    /// It keeps a connection for `time` after each read.
    pub fn new(time: Duration) -> Arc<Self> {
        Arc::new(Self { time, kept: Mutex::new(None) })
    }

    /// The reply to `commands`, if they ran with no complaint as far as `end`.
    pub(crate) fn read(
        self: &Arc<Self>,
        socket: &Path,
        commands: &[Command],
        end: &[u8],
        deadline: Deadline,
    ) -> Result<Option<(Reply, Peer)>> {
        let (Ok(mut slot), Ok(file)) = (self.kept.try_lock(), socket.metadata()) else {
            return Ok(None);
        };
        let file = (file.dev(), file.ino());
        let mut kept = match slot.take().filter(|it| it.connection.is_own() && it.file == file) {
            Some(kept) if kept.left > 0 => kept,
            spent => {
                let scripts = spent.map_or(SCRIPTS.0, |it| SCRIPTS.1.min(4 * it.scripts));
                self.open(socket, file, scripts, deadline)?
            }
        };
        let mut script = Command::script(commands)?;
        script.push(b'\n');
        let mut peer = None;
        match kept.run(&script, end, deadline, &mut |it| peer = Peer::of(it.as_fd(), socket).ok()) {
            Ok(Some(reply)) => {
                *slot = Some(kept);
                Ok(peer.map(|peer| (reply, peer)))
            }
            Err(Fault::Unavailable(cause)) if cause.why != Why::Timeout => Ok(None),
            other => other.map(|_| None),
        }
    }

    fn open(
        self: &Arc<Self>,
        socket: &Path,
        file: (u64, u64),
        scripts: usize,
        deadline: Deadline,
    ) -> Result<Kept> {
        let argv = Command::argv(&vec![Command::new("source-file").arg("-"); scripts])?;
        let mut talk = Conversation::new(&argv, &[], std::process::id());
        talk.asks = Some(Vec::new());
        let (connection, life) = (Connection::open(socket, deadline)?, Arc::new(()));
        let (owner, copy) = (Arc::downgrade(self), connection.as_fd().try_clone_to_owned()?);
        let watched = Arc::downgrade(&life);
        let thread = std::thread::Builder::new().name("paneproof-linger".into());
        thread.spawn(move || watch(&owner, &copy, &watched))?;
        let used_at = Instant::now();
        Ok(Kept { connection, talk, file, scripts, left: scripts, used_at, life })
    }

    /// Closes the connection now, unless a read is using it.
    pub fn close(&self) {
        self.kept.try_lock().into_iter().for_each(|mut kept| *kept = None);
    }
}

/// Closes a connection whose time is up, or whose server says anything but that it wants a script.
fn watch(owner: &Weak<Linger>, socket: &OwnedFd, life: &Weak<()>) {
    loop {
        std::thread::sleep(SETTLING);
        let Some(linger) = owner.upgrade().filter(|_| life.strong_count() > 0) else { return };
        let Ok(mut slot) = linger.kept.try_lock() else { continue };
        let Some(kept) = slot.as_mut().filter(|it| Arc::as_ptr(&it.life) == life.as_ptr()) else {
            return;
        };
        let (idle, now) = (kept.used_at.elapsed(), Deadline::after(Duration::ZERO, || Ok(())));
        let heard = kept.connection.drive(&mut kept.talk, now, &mut || {}, &mut |_, _| Ok(true));
        let is_cut = matches!(heard, Err(Fault::Unavailable(it)) if it.why != Why::Timeout);
        if is_cut || kept.is_over() || idle >= linger.time {
            *slot = None;
            return;
        }
        let rest = Deadline::after(linger.time - idle, || Ok(()));
        drop(slot);
        drop(linger);
        if idle >= SETTLING {
            _ = rest.sleep_on(&mut [PollFd::new(socket, PollFlags::IN)]);
        }
    }
}

impl Kept {
    fn is_over(&self) -> bool {
        self.talk.is_shut_down || matches!(self.talk.state, State::Finished | State::WrongVersion)
    }

    fn run(
        &mut self,
        script: &[u8],
        end: &[u8],
        deadline: Deadline,
        meanwhile: &mut dyn FnMut(&Connection),
    ) -> Result<Option<Reply>> {
        let has_ask = |talk: &Conversation<'_>| {
            talk.is_shut_down || talk.asks.as_ref().is_some_and(|asks| !asks.is_empty())
        };
        if !has_ask(&self.talk) && !self.is_over() {
            self.connection
                .drive(&mut self.talk, deadline, &mut || {}, &mut |it, _| Ok(has_ask(it)))?;
        }
        let asks = self.talk.asks.replace(Vec::new()).unwrap_or_default();
        let ([Ask::Read { stream, descriptor: 0, .. }], false) = (&asks[..], self.is_over()) else {
            return Ok(None);
        };
        // What came after the last reply's end is a hook's.
        self.talk.reply = Reply::default();
        self.talk.give(*stream, Ok(script));
        let Self { connection, talk, .. } = self;
        connection.drive(talk, deadline, &mut || meanwhile(connection), &mut |talk, _| {
            talk.reply.check_size()?;
            Ok(has_ask(talk) || talk.reply.output.ends_with(end))
        })?;
        (self.left, self.used_at) = (self.left - 1, Instant::now());
        let reply = std::mem::take(&mut self.talk.reply);
        Ok((reply.errors.is_empty() && reply.output.ends_with(end)).then_some(reply))
    }
}
