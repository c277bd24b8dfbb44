//! The identity of a process, which distinguishes it from every other that has had its pid.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::entry::Birth;
use super::platform::{self, inspect};
use super::realm::{Distance, Realm};

/// The lasting identity of a process in this realm. It never matches a later process with its pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Process {
    pub(crate) pid: u32,
    pub(crate) birth: Birth,
}

impl Process {
    /// Returns the process that runs under `pid` now.
    pub fn at(pid: u32) -> io::Result<Option<Self>> {
        Ok(inspect(pid)?.filter(|(entry, _)| !entry.ended).map(|(_, birth)| Self { pid, birth }))
    }

    /// Whether the process runs. False only on proof that it has ended. A zombie counts as ended.
    pub(crate) fn is_running(self) -> io::Result<bool> {
        match platform::is_running(self.pid, self.birth)? {
            Some(answer) => Ok(answer),
            None => Ok(Self::at(self.pid)?.is_some_and(|found| found.birth.is(self.birth))),
        }
    }

    /// Whether the process is proven to have ended. False if it cannot be inspected.
    pub(crate) fn has_ended(self) -> bool {
        matches!(self.is_running(), Ok(false))
    }

    /// Whether the process is proven to run. False if it cannot be inspected.
    pub fn surely_runs(self) -> bool {
        matches!(self.is_running(), Ok(true))
    }

    /// Returns the process's age at the tick `now`.
    pub(crate) fn age(self, now: u64) -> Duration {
        let ticks = now.saturating_sub(self.birth.ticks);
        Duration::from_nanos(ticks * (1_000_000_000 / platform::TICKS_PER_SECOND))
    }

    /// Returns the pid.
    pub fn pid(self) -> u32 {
        self.pid
    }

    /// Returns the start time, in the kernel's own ticks since the boot.
    pub fn start_ticks(self) -> u64 {
        self.birth.ticks
    }

    /// Returns the start time by the wall clock.
    pub fn started_at(self) -> SystemTime {
        platform::wall_start(self.pid)
            .unwrap_or_else(|| SystemTime::now() - self.age(platform::now()))
    }

    /// Returns the parent, unless that is hidden.
    pub fn parent(self) -> Option<Self> {
        Self::at(platform::entry(self.pid).ok()??.parent).ok()?
    }

    /// Returns the children that are not hidden.
    pub fn children(self) -> Vec<Self> {
        super::children(self.pid).into_iter().filter_map(|pid| Self::at(pid).ok()?).collect()
    }

    /// Returns the process's name, which the kernel cuts short.
    pub fn name(self) -> Option<Vec<u8>> {
        platform::name(self.pid)
    }

    /// Returns the arguments. There are none in the middle of an `exec`.
    pub fn argv(self) -> Vec<Vec<u8>> {
        argv(self.pid)
    }

    /// Returns the value that an environment variable had when the program started, if that can be
    /// read.
    pub fn variable(self, name: &str) -> Option<Vec<u8>> {
        variable(&platform::environment(self.pid).ok()??, name).map(Vec::from)
    }

    /// Returns the environment variables that the program started with, each as `NAME=value`.
    pub fn variables(self) -> Option<Vec<Vec<u8>>> {
        let all = platform::environment(self.pid).ok()??;
        Some(all.split(|&byte| byte == 0).filter(|it| !it.is_empty()).map(Vec::from).collect())
    }

    /// Returns the path of the executable.
    pub fn executable(self) -> Option<PathBuf> {
        platform::executable(self.pid)?.canonicalize().ok()
    }

    /// Whether Linux shows that the process, perhaps in a container, has no file at this full path.
    pub fn lacks_file(self, path: &std::path::Path) -> bool {
        let mut inside = std::ffi::OsString::from(format!("/proc/{}/root", self.pid));
        inside.push(path);
        cfg!(target_os = "linux") && matches!(PathBuf::from(inside).try_exists(), Ok(false))
    }

    /// Returns the working directory.
    pub fn working_directory(self) -> Option<PathBuf> {
        platform::working_directory(self.pid)
    }

    /// Returns the path of the standard input.
    pub fn standard_input(self) -> Option<PathBuf> {
        platform::open_file(self.pid, 0)
    }

    /// Returns the paths of the open files.
    pub fn open_files(self) -> Vec<PathBuf> {
        let descriptors = platform::descriptors(self.pid).into_iter();
        descriptors.filter_map(|descriptor| platform::open_file(self.pid, descriptor)).collect()
    }

    /// Returns the leader of the foreground process group of the process's terminal.
    pub fn foreground_leader(self) -> Option<Self> {
        Self::at(platform::terminal_group(self.pid)?).ok()?
    }

    /// Returns the stored form, which [`Stored::parse`] reads in any later process or boot.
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
    /// The process belongs to this realm.
    Here(Process),
    /// The process belonged to an earlier boot.
    Ended,
    /// The process belongs to another host or pid namespace, and may be running.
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

    /// Whether the process is proven to have ended.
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
