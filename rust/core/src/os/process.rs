//! One process, told apart from every other that has had its pid.

use std::io;
use std::time::Duration;

use super::entry::Birth;
use super::platform::{self, inspect};
use super::realm::{Distance, Realm};

/// One process of this realm, for ever.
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
        match platform::is_running(self.pid, self.birth)? {
            Some(answer) => Ok(answer),
            None => Ok(Self::at(self.pid)?.is_some_and(|found| found.birth.is(self.birth))),
        }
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
        Duration::from_nanos(ticks * (1_000_000_000 / platform::TICKS_PER_SECOND))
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

/// The arguments of `pid`; none if they cannot be read.
pub(crate) fn argv(pid: u32) -> Vec<Vec<u8>> {
    let all = platform::arguments(pid).unwrap_or_default();
    let words = all.split_inclusive(|&byte| byte == 0);
    words.map(|word| word.strip_suffix(b"\0").unwrap_or(word).into()).collect()
}

/// The value of `name` in a NUL-separated environment.
pub(crate) fn variable<'a>(environment: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let value = |pair: &'a [u8]| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"=");
    environment.split(|&byte| byte == 0).find_map(value)
}
