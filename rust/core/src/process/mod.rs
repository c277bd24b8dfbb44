//! The process table, behind one narrow interface that each platform fills.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
mod os;
mod realm;
pub mod stat;
pub(crate) mod tree;

use std::fmt;
use std::io;
use std::time::Duration;

pub use os::table;
pub(crate) use os::{
    Notices, arguments, environment, has_handles, inspect, now, peer_pid, shares_namespace,
};
pub use realm::Realm;
pub(crate) use realm::{Distance, digest};
pub(crate) use rustix::process::Signal;

/// What tells a process from every other that had its pid in the same boot. Survives `exec`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Birth {
    /// Start time on a clock that counts from boot.
    pub ticks: u64,
    /// A number that the kernel never reuses, or 0 where it offers none.
    pub unique: u64,
}

impl Birth {
    /// Whether both describe one process, by the strongest evidence that both hold.
    pub(crate) fn is(self, other: Self) -> bool {
        match (self.unique, other.unique) {
            (0, _) | (_, 0) => self.ticks == other.ticks,
            (ours, theirs) => ours == theirs,
        }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (ticks, unique) = text.split_once('-')?;
        Some(Self { ticks: ticks.parse().ok()?, unique: unique.parse().ok()? })
    }
}

impl fmt::Display for Birth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.ticks, self.unique)
    }
}

/// What SIGTERM does to a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnTerm {
    /// It ends at once.
    Ends,
    /// It runs a handler, or the platform does not say.
    Handles,
    /// Nothing.
    Ignores,
}

/// One line of the process table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its pid.
    pub pid: u32,
    /// Its parent's pid.
    pub parent: u32,
    /// Its POSIX session.
    pub session: u32,
    /// Its start time, as in [`Birth`].
    pub ticks: u64,
    /// It is a zombie.
    pub ended: bool,
    /// A zombie's exit status, if it exited and the platform says.
    pub exit_status: Option<i32>,
    /// It has a controlling terminal.
    pub has_terminal: bool,
    /// It has called `exec` since it was forked.
    pub has_exec: bool,
    /// What SIGTERM does to it.
    pub on_term: OnTerm,
}

/// One process of this realm, for ever. Nothing here signals a bare pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Process {
    pub(crate) pid: u32,
    pub(crate) birth: Birth,
}

impl Process {
    /// Whatever runs under `pid` now.
    pub(crate) fn at(pid: u32) -> io::Result<Option<Self>> {
        Ok(inspect(pid)?.filter(|(entry, _)| !entry.ended).map(|(_, birth)| Self { pid, birth }))
    }

    /// False only on proof that it has ended; a zombie has.
    pub(crate) fn is_running(self) -> io::Result<bool> {
        os::is_running(self)
    }

    /// True only on proof: a process that cannot be looked at may be running.
    pub(crate) fn has_ended(self) -> bool {
        matches!(self.is_running(), Ok(false))
    }

    /// True only on proof: a process that cannot be looked at may have ended.
    pub(crate) fn surely_runs(self) -> bool {
        matches!(self.is_running(), Ok(true))
    }

    /// How old it was at the tick `now`.
    pub(crate) fn age(self, now: u64) -> Duration {
        let ticks = now.saturating_sub(self.birth.ticks);
        Duration::from_nanos(ticks * (1_000_000_000 / os::TICKS_PER_SECOND))
    }

    /// Signals this very process. That it has ended is no error.
    pub(crate) fn signal(self, signal: Signal) -> io::Result<()> {
        os::signal(self, signal)
    }

    /// The stored form, which [`Stored::parse`] reads in any later process or boot.
    pub fn store(self) -> String {
        format!("1:{}:{}:{}", Realm::here(), self.pid, self.birth)
    }

    /// The calling process.
    pub fn current() -> io::Result<Self> {
        Self::at(std::process::id())?.ok_or_else(|| io::Error::other("this process is not listed"))
    }
}

/// A stored process, as seen from here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// It belongs to this realm.
    Here(Process),
    /// It belonged to an earlier boot.
    Ended,
    /// It belongs to another host or pid namespace, and may be running.
    Elsewhere,
}

impl Stored {
    /// Reads what [`Process::store`] wrote.
    pub fn parse(text: &str) -> Option<Self> {
        let ["1", realm, pid, birth] = *text.split(':').collect::<Vec<_>>() else { return None };
        let process = Process { pid: pid.parse().ok()?, birth: Birth::parse(birth)? };
        Some(Self::of(Realm::parse(realm)?, process))
    }

    pub(crate) fn of(realm: Realm, process: Process) -> Self {
        match realm.distance(Realm::here()) {
            Distance::Here => Self::Here(process),
            Distance::EarlierBoot => Self::Ended,
            Distance::Elsewhere => Self::Elsewhere,
        }
    }

    /// True only on proof.
    pub fn has_ended(self) -> bool {
        match self {
            Self::Here(process) => process.has_ended(),
            Self::Ended => true,
            Self::Elsewhere => false,
        }
    }
}

/// False for what no pane can have started: a pane leads a session, and its descendants have one.
///
/// Kernel threads have none. Nor has a process whose session began in an outer pid namespace, or
/// one that descends from `init` with no `setsid` between. Asking costs a twentieth of an [`Entry`].
#[allow(unsafe_code, reason = "rustix's getsid cannot return 0")]
pub fn has_session(pid: u32) -> bool {
    // SAFETY: getsid has no preconditions.
    unsafe { libc::getsid(pid.cast_signed()) != 0 }
}

/// The value of `name` in a NUL-separated environment.
pub(crate) fn variable<'a>(environment: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let value = |pair: &'a [u8]| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"=");
    environment.split(|&byte| byte == 0).find_map(value)
}

/// For platforms and kernels without handles: identity is checked just before the signal.
fn signal_after_check(process: Process, signal: Signal) -> io::Result<()> {
    if !process.is_running()? {
        return Ok(());
    }
    match rustix::process::kill_process(kernel_pid(process.pid)?, signal) {
        Ok(()) | Err(rustix::io::Errno::SRCH) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

/// Asks the table whether `process` runs, for platforms and kernels without a quicker way.
fn is_listed(process: Process) -> io::Result<bool> {
    Ok(Process::at(process.pid)?.is_some_and(|found| found.birth.is(process.birth)))
}

/// Whether the kernel itself denies that `pid` exists. A table may merely hide it.
fn is_unused(pid: u32) -> io::Result<bool> {
    Ok(rustix::process::test_kill_process(kernel_pid(pid)?) == Err(rustix::io::Errno::SRCH))
}

fn kernel_pid(pid: u32) -> io::Result<rustix::process::Pid> {
    let valid = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw);
    valid.ok_or_else(|| io::Error::other(format!("{pid} is not a process id")))
}
