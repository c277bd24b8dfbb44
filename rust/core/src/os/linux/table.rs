//! The process table: `/proc` for facts, pidfds for identity and signals.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, OFlags, RawDir, fstat, fstatfs, open, openat};
use rustix::io::{Errno, pread, retry_on_intr};
use rustix::process::{PidfdFlags, pidfd_open};
use rustix::time::{ClockId, clock_gettime};

use super::files::open_file;
use super::writes::TERMINALS;
use crate::os::entry::{Birth, Entry};
use crate::os::{pid, stat};
use crate::text::{digest, number};

/// `USER_HZ`, which is part of the kernel's ABI.
pub(crate) const TICKS_PER_SECOND: u64 = 100;
const PIDFS_MAGIC: u64 = 0x5049_4446;
const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);
pub(super) const AT_ONCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };

/// Returns the current time, on the clock of [`Birth::ticks`].
pub(crate) fn now() -> u64 {
    let Timespec { tv_sec, tv_nsec } = clock_gettime(ClockId::Boottime);
    tv_sec as u64 * TICKS_PER_SECOND + tv_nsec as u64 * TICKS_PER_SECOND / 1_000_000_000
}

/// Digests of the host, the boot and the pid namespace.
pub(crate) fn realm() -> [u64; 3] {
    let machine = std::fs::read("/etc/machine-id").unwrap_or_default();
    let host = match machine.trim_ascii() {
        // Container images leave the machine id blank, and a host name alone does not tell hosts
        // apart.
        b"" | b"uninitialized" => 0,
        id => digest(&[id, rustix::system::uname().nodename().to_bytes()]),
    };
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id");
    let boot = boot.map_or(0, |id| digest(&[id.trim_ascii()]));
    // A /proc that was mounted for another namespace describes other processes.
    let proc_is_ours = link("/proc/self").ok() == Some(std::process::id().to_string().into());
    // Start times are shifted by the reader's time namespace, so that is part of the realm.
    let time = link("/proc/self/ns/time").unwrap_or_default();
    let pids = link("/proc/self/ns/pid").ok().filter(|_| proc_is_ours);
    [host, boot, pids.map_or(0, |pids| digest(&[&pids, &time]))]
}

fn link(path: &str) -> rustix::io::Result<Vec<u8>> {
    Ok(rustix::fs::readlink(path, Vec::new())?.into_bytes())
}

/// Whether `pid` lives in our pid namespace. True if that cannot be read.
pub(crate) fn shares_namespace(pid: u32) -> bool {
    link(&format!("/proc/{pid}/ns/pid")).map_or(true, |its| Ok(its) == link("/proc/self/ns/pid"))
}

pub(crate) enum Handle {
    Open(OwnedFd),
    NoProcess,
    /// The kernel is older than 5.3, or a sandbox forbids the call.
    Unsupported,
}

pub(super) fn handle(pid: u32) -> io::Result<Handle> {
    match pidfd_open(pid::checked(pid)?, PidfdFlags::empty()) {
        Ok(fd) => Ok(Handle::Open(fd)),
        Err(Errno::SRCH) => Ok(Handle::NoProcess),
        Err(errno @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM)) => Err(errno.into()),
        Err(_) => Ok(Handle::Unsupported),
    }
}

pub(crate) fn has_handles() -> bool {
    matches!(handle(std::process::id()), Ok(Handle::Open(_)))
}

/// A pidfd's inode, which is unique for the boot since Linux 6.9; 0 before that.
fn unique(pidfd: &OwnedFd) -> io::Result<u64> {
    static HAS_PIDFS: AtomicBool = AtomicBool::new(false);
    if !HAS_PIDFS.load(Relaxed) {
        if u64::try_from(fstatfs(pidfd)?.f_type) != Ok(PIDFS_MAGIC) {
            return Ok(0);
        }
        HAS_PIDFS.store(true, Relaxed);
    }
    Ok(fstat(pidfd)?.st_ino)
}

/// Whether the kernel leaves most of a process's description blank, as gVisor does.
fn is_sparse() -> bool {
    // Not a `OnceLock`, which a fork in another thread could leave locked.
    static KNOWN: AtomicU8 = AtomicU8::new(u8::MAX);
    if KNOWN.load(Relaxed) == u8::MAX
        && let Ok(own) = std::fs::read("/proc/self/stat")
    {
        KNOWN.store(stat::is_sparse(&own).into(), Relaxed);
    }
    KNOWN.load(Relaxed) == 1
}

/// Whether entries say which processes have their terminal's foreground.
pub(crate) fn shows_foreground() -> bool {
    !is_sparse()
}

fn parse_entry(line: &[u8]) -> Option<Entry> {
    let reads_terminal = |pid| open_file(pid, 0).is_some_and(|it| it.starts_with(TERMINALS));
    if is_sparse() { stat::parse_sparse(line, reads_terminal) } else { stat::parse(line) }
}

fn read_entry(directory: BorrowedFd<'_>, path: &[u8]) -> io::Result<Option<Entry>> {
    let mut line = [0; 1536];
    let read = openat(directory, path, READ, Mode::empty())
        .and_then(|file| retry_on_intr(|| rustix::io::read(&file, &mut line)));
    match read {
        Ok(length) => parse_entry(&line[..length])
            .map(Some)
            .ok_or_else(|| io::Error::other("a stat file in /proc is malformed")),
        Err(Errno::NOENT | Errno::SRCH) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}

/// The process or zombie under `pid`. `None` is proof that there is none.
pub(crate) fn inspect(pid: u32) -> io::Result<Option<(Entry, Birth)>> {
    let unique = match handle(pid)? {
        Handle::Open(pidfd) => unique(&pidfd)?,
        Handle::NoProcess => return Ok(None),
        Handle::Unsupported => 0,
    };
    match read_entry(CWD, format!("/proc/{pid}/stat").as_bytes())? {
        Some(entry) => Ok(Some((entry, Birth { ticks: entry.ticks, unique }))),
        None if pid::is_unused(pid)? => Ok(None),
        None => Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            format!("process {pid} exists, but /proc does not show it"),
        )),
    }
}

/// Returns the entry of `pid`, without the birth, for which a pidfd would have to be opened. `None`
/// if the process has ended or is hidden.
pub(crate) fn entry(pid: u32) -> io::Result<Option<Entry>> {
    read_entry(CWD, format!("/proc/{pid}/stat").as_bytes())
}

/// Lists each pid with the inode of its directory in `/proc`, which changes if the pid is reused.
pub(crate) fn pids() -> io::Result<Vec<(u32, u64)>> {
    let directory = open("/proc", READ | OFlags::DIRECTORY, Mode::empty())?;
    let (mut room, mut pids) = (Vec::with_capacity(64 << 10), Vec::new());
    let mut items = RawDir::new(directory, room.spare_capacity_mut());
    while let Some(item) = items.next().transpose()? {
        // Linux gives 1 where it has no inode to give, and gVisor a new one in each listing.
        let serial = if item.ino() == 1 || is_sparse() { 0 } else { item.ino() };
        pids.extend(number(item.file_name().to_bytes()).map(|pid| (pid, serial)));
    }
    Ok(pids)
}

/// Every process that the caller may see, among the pids that are `wanted`.
pub fn table(wanted: impl Fn(u32) -> bool) -> io::Result<Vec<Entry>> {
    let directory = open("/proc", READ | OFlags::DIRECTORY, Mode::empty())?;
    let (mut entries, mut path) = (Vec::new(), Vec::new());
    for (pid, _) in pids()?.into_iter().filter(|(pid, _)| wanted(*pid)) {
        path.clear();
        write!(path, "{pid}/stat")?;
        match read_entry(directory.as_fd(), &path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            entry => entries.extend(entry?),
        }
    }
    Ok(entries)
}

/// Whether `pidfd`, just opened on `pid`, holds the process of that `birth`, still running.
fn holds(pidfd: &OwnedFd, pid: u32, birth: Birth) -> io::Result<bool> {
    match (birth.unique, unique(pidfd)?) {
        // If the process is still listed after the pidfd was opened, the pid was not reused
        // meanwhile.
        (0, _) | (_, 0) => {
            Ok(inspect(pid)?.is_some_and(|(entry, found)| !entry.ended && found.is(birth)))
        }
        (pinned, found) if pinned != found => Ok(false),
        _ => {
            let mut exit = [PollFd::new(pidfd, PollFlags::IN)];
            Ok(retry_on_intr(|| poll(&mut exit, Some(&AT_ONCE)))? == 0)
        }
    }
}

/// Whether the process of that `birth` runs. `None` if there is no quicker way than the table.
pub(crate) fn is_running(pid: u32, birth: Birth) -> io::Result<Option<bool>> {
    match handle(pid)? {
        Handle::Open(pidfd) => holds(&pidfd, pid, birth).map(Some),
        Handle::NoProcess => Ok(Some(false)),
        Handle::Unsupported => Ok(None),
    }
}

/// A handle on the process of that `birth`, if it still runs.
pub(crate) fn handle_on(pid: u32, birth: Birth) -> io::Result<Handle> {
    match handle(pid)? {
        Handle::Open(pidfd) if !holds(&pidfd, pid, birth)? => Ok(Handle::NoProcess),
        handle => Ok(handle),
    }
}

/// Reads a file of `pid` in `/proc` with one `read`. After an `exec`, a second `read` would
/// continue with another program's data.
fn read_at_once(pid: u32, name: &str) -> io::Result<Vec<u8>> {
    let file = open(format!("/proc/{pid}/{name}"), READ, Mode::empty())?;
    let mut content = Vec::with_capacity(16 << 10);
    while retry_on_intr(|| pread(&file, spare_capacity(&mut content), 0))? == content.capacity() {
        content = Vec::with_capacity(content.capacity() * 4);
    }
    Ok(content)
}

/// The arguments of `pid`, each ended by NUL. Empty in the middle of an `exec`.
pub(crate) fn arguments(pid: u32) -> io::Result<Vec<u8>> {
    read_at_once(pid, "cmdline")
}

/// Returns the environment variables that the program of `pid` was started with, each ended by NUL.
///
/// Returns `None` in the middle of an `exec`, which shows them a little later than the arguments.
pub(crate) fn environment(pid: u32) -> io::Result<Option<Vec<u8>>> {
    let variables = read_at_once(pid, "environ")?;
    let is_whole = match variables.is_empty() {
        // gVisor loads a program in one step, and shows no arguments for one that is ending.
        true if is_sparse() => !arguments(pid)?.is_empty(),
        true => stat::has_no_variables(&read_at_once(pid, "stat")?),
        false => true,
    };
    Ok(is_whole.then_some(variables))
}

/// The children of `pid`, on kernels that list them. That is quicker than reading the table.
pub(crate) fn children(pid: u32) -> Option<Vec<u32>> {
    let mut children = Vec::new();
    for task in std::fs::read_dir(format!("/proc/{pid}/task")).ok()? {
        let listed = std::fs::read(task.ok()?.path().join("children")).ok()?;
        children.extend(listed.split(|&byte| byte == b' ').filter_map(number::<u32>));
    }
    Some(children)
}

/// The pid that the kernel gave out last in our namespace.
pub(crate) fn newest_pid() -> Option<u32> {
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    load.split_whitespace().nth(4)?.parse().ok().filter(|pid| *pid != 0)
}

/// Returns this process's umask.
pub(crate) fn umask() -> Option<u32> {
    let status = std::fs::read("/proc/self/status").ok()?;
    let line = status.split(|&byte| byte == b'\n').find_map(|it| it.strip_prefix(b"Umask:"))?;
    u32::from_str_radix(str::from_utf8(line).ok()?.trim(), 8).ok()
}

/// Returns how many bytes `pid` is waiting to read from its standard input, or 0 if it is doing
/// something else.
///
/// Returns `None` if the kernel will not say. It tells only a caller that may trace the process.
pub(crate) fn input_wanted(pid: u32) -> Option<u64> {
    let call = std::fs::read_to_string(format!("/proc/{pid}/syscall")).ok()?;
    Some(match call.split(' ').collect::<Vec<_>>()[..] {
        [number, "0x0", _, length, ..] if number.parse() == Ok(libc::SYS_read) => {
            u64::from_str_radix(length.trim_start_matches("0x"), 16).ok()?
        }
        _ => 0,
    })
}

/// The foreground process group of the terminal of `pid`.
pub(crate) fn terminal_group(pid: u32) -> Option<u32> {
    stat::terminal_group(&std::fs::read(format!("/proc/{pid}/stat")).ok()?)
}

/// Always `None`. The kernel keeps only the ticks, whose clock runs on while the machine sleeps.
pub(crate) fn wall_start(_pid: u32) -> Option<std::time::SystemTime> {
    None
}

pub(crate) fn name(pid: u32) -> Option<Vec<u8>> {
    Some(std::fs::read(format!("/proc/{pid}/comm")).ok()?.strip_suffix(b"\n")?.into())
}

/// The number under `/dev/pts` of the controlling terminal of `pid`.
pub(super) fn terminal_number(pid: u32) -> Option<u32> {
    stat::terminal_number(&std::fs::read(format!("/proc/{pid}/stat")).ok()?)
}
