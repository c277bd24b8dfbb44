//! The process table: libproc for facts, and the kernel's unique process id for identity.

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::ptr::null_mut;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::os::entry::{Birth, Entry, Exit, OnTerm};
use crate::os::{darwin, pid};
use crate::text::digest;

pub(crate) const TICKS_PER_SECOND: u64 = 1_000_000_000;

const FLAVOR_SHORT: c_int = 13;
const FLAVOR_UNIQUE: c_int = 17;
const ZOMBIES_TOO: u64 = 1;
/// How often a query is repeated while a process is in the middle of an `exec` or an exit.
const TRIES: u32 = 200;
const PAUSE: Duration = Duration::from_millis(1);
const FLAG_IS_EXITING: u32 = 0x4;
const FLAG_HAS_EXEC: u32 = 0x4000;

/// An audit token. Its sixth word is the pid, and its last is the version of that pid.
pub(crate) type AuditToken = [u32; 8];

/// `struct proc_bsdshortinfo`
#[repr(C)]
#[derive(Default)]
struct Short {
    pid: u32,
    parent: u32,
    group: u32,
    status: u32,
    name: [u8; 16],
    flags: u32,
    user: u32,
    other_credentials: [u32; 6],
}

/// `struct proc_uniqidentifierinfo`. Neither it nor its flavor is in a public header: XNU has it in
/// `bsd/sys/proc_info_private.h`. A call fails unless it fills exactly this many bytes.
#[repr(C)]
#[derive(Default)]
struct Unique {
    executable: [u8; 16],
    id: u64,
    parent_id: u64,
    version: u32,
    reserved: [u32; 5],
}

/// `struct kinfo_proc`, of which only the masks of signals are read.
#[repr(C)]
struct SignalMasks {
    before: [u64; 29],
    ignored: u32,
    caught: u32,
    after: [u64; 51],
}

#[repr(C)]
#[derive(Default)]
struct Timebase {
    numerator: u32,
    denominator: u32,
}

in_headers! {
    "PROC_PIDT_SHORTBSDINFO" => FLAVOR_SHORT,
    "PROC_FLAG_INEXIT" => FLAG_IS_EXITING,
    "PROC_FLAG_CONTROLT" => darwin::WAS_GIVEN_TERMINAL,
    "PROC_FLAG_CTTY" => darwin::SESSION_HAS_TERMINAL,
    "PROC_FLAG_EXEC" => FLAG_HAS_EXEC,
    "sizeof(struct proc_bsdshortinfo)" => size_of::<Short>(),
    "offsetof(struct proc_bsdshortinfo, pbsi_ppid)" => std::mem::offset_of!(Short, parent),
    "offsetof(struct proc_bsdshortinfo, pbsi_pgid)" => std::mem::offset_of!(Short, group),
    "offsetof(struct proc_bsdshortinfo, pbsi_status)" => std::mem::offset_of!(Short, status),
    "offsetof(struct proc_bsdshortinfo, pbsi_comm)" => std::mem::offset_of!(Short, name),
    "offsetof(struct proc_bsdshortinfo, pbsi_flags)" => std::mem::offset_of!(Short, flags),
    "offsetof(struct proc_bsdshortinfo, pbsi_uid)" => std::mem::offset_of!(Short, user),
    "sizeof(struct kinfo_proc)" => size_of::<SignalMasks>(),
    "offsetof(struct kinfo_proc, kp_proc.p_sigignore)" => std::mem::offset_of!(SignalMasks, ignored),
    "offsetof(struct kinfo_proc, kp_proc.p_sigcatch)" => std::mem::offset_of!(SignalMasks, caught),
    "sizeof(struct mach_timebase_info)" => size_of::<Timebase>(),
    "offsetof(struct mach_timebase_info, denom)" => std::mem::offset_of!(Timebase, denominator),
    "sizeof(audit_token_t)" => size_of::<AuditToken>(),
}

unsafe extern "C" {
    safe fn mach_absolute_time() -> u64;
    safe fn mach_timebase_info(timebase: &mut Timebase) -> c_int;
}

pub(super) fn checked(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Runs a call of libproc that lists something, and returns the size of the listing.
pub(super) fn listing(call: impl FnOnce() -> c_int) -> io::Result<usize> {
    // SAFETY: this is the calling thread's own `errno`.
    unsafe { *libc::__error() = 0 };
    let result = call();
    darwin::listed(result, io::Error::last_os_error().raw_os_error().unwrap_or(0))
}

/// Runs a call of libproc that fills a buffer with pids and returns their number. Returns the pids.
fn list_pids(call: impl FnOnce(*mut c_void, c_int) -> c_int) -> io::Result<Vec<u32>> {
    // Pids stop at 99,999.
    let mut pids = vec![0u32; 100_000];
    let (out, size) = (pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int);
    pids.truncate(listing(|| call(out, size))?);
    Ok(pids)
}

fn timebase() -> darwin::Timebase {
    let mut base = Timebase::default();
    mach_timebase_info(&mut base);
    (base.numerator, base.denominator)
}

/// Returns the current time, on the clock of [`Birth::ticks`].
pub(crate) fn now() -> u64 {
    darwin::nanoseconds(mach_absolute_time(), timebase())
}

fn is_translated() -> bool {
    cfg!(target_arch = "x86_64")
        && setting(c"sysctl.proc_translated").is_some_and(|flag| flag == 1i32.to_ne_bytes())
}

fn setting(name: &CStr) -> Option<Vec<u8>> {
    let mut value = vec![0; 128];
    let (out, mut size) = (value.as_mut_ptr().cast(), value.len());
    // SAFETY: `out` points to `size` writable bytes, and nothing is set.
    checked(unsafe { libc::sysctlbyname(name.as_ptr(), out, &mut size, null_mut(), 0) }).ok()?;
    value.truncate(size);
    Some(value)
}

/// Digests of the host, the boot and the pid namespace, of which there is one.
pub(crate) fn realm() -> [u64; 3] {
    let mut id = [0; 16];
    // SAFETY: the call writes 16 bytes and reads one timespec.
    let named =
        unsafe { libc::gethostuuid(id.as_mut_ptr(), &libc::timespec { tv_sec: 1, tv_nsec: 0 }) };
    let host = checked(named).map_or(0, |()| digest(&[&id]));
    [host, setting(c"kern.bootsessionuuid").map_or(0, |id| digest(&[&id])), 1]
}

/// Always true, since macOS has one pid namespace.
pub(crate) fn shares_namespace(_pid: u32) -> bool {
    true
}

/// Describes a process or a zombie. `T` must be the plain-integer structure that `flavor` fills.
fn info<T: Default>(pid: u32, flavor: c_int) -> io::Result<Option<T>> {
    let mut info = T::default();
    let (out, size) = ((&raw mut info).cast(), size_of::<T>() as c_int);
    // SAFETY: `out` points to `size` writable bytes, for which any content is valid.
    if unsafe { libc::proc_pidinfo(pid as c_int, flavor, ZOMBIES_TOO, out, size) } == size {
        return Ok(Some(info));
    }
    let error = io::Error::last_os_error();
    if error.raw_os_error() == Some(libc::ESRCH) { Ok(None) } else { Err(error) }
}

/// Returns the start time on the monotonic clock, or 0 for another user's process.
fn started(pid: u32) -> u64 {
    // SAFETY: the structure holds only integers, and is the one that this flavor fills.
    unsafe {
        let mut usage: libc::rusage_info_v0 = std::mem::zeroed();
        libc::proc_pid_rusage(pid as c_int, libc::RUSAGE_INFO_V0, (&raw mut usage).cast());
        darwin::start_nanoseconds(usage.ri_proc_start_abstime, timebase(), is_translated())
    }
}

/// Describes a running process in full, which the kernel does only for the user's own.
fn full_info(pid: u32) -> Option<libc::proc_bsdinfo> {
    // SAFETY: the structure holds only integers, and is the one that this flavor fills.
    unsafe {
        let mut full: libc::proc_bsdinfo = std::mem::zeroed();
        let (out, size) = ((&raw mut full).cast(), size_of_val(&full) as c_int);
        let filled = libc::proc_pidinfo(pid as c_int, libc::PROC_PIDTBSDINFO, 0, out, size);
        (filled == size).then_some(full)
    }
}

/// Reads what SIGTERM does to `pid`. The kernel walks its whole table for this, so `entry` does
/// not.
fn on_term(pid: u32) -> Option<OnTerm> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid as c_int];
    let mut masks = SignalMasks { before: [0; 29], ignored: 0, caught: 0, after: [0; 51] };
    let (out, mut size) = ((&raw mut masks).cast(), size_of::<SignalMasks>());
    // SAFETY: `name` has four parts, `out` points to `size` writable bytes, and nothing is set.
    checked(unsafe { libc::sysctl(name.as_mut_ptr(), 4, out, &mut size, null_mut(), 0) }).ok()?;
    // For a process that has gone, the call succeeds and writes nothing.
    (size > 0).then(|| OnTerm::from_masks(masks.ignored.into(), masks.caught.into()))
}

/// The foreground process group of the terminal of `pid`.
pub(crate) fn terminal_group(pid: u32) -> Option<u32> {
    full_info(pid).map(|it| it.e_tpgid).filter(|group| *group > 0)
}

/// When `pid` started, by the wall clock. The clock of its ticks stops while the machine sleeps.
pub(crate) fn wall_start(pid: u32) -> Option<SystemTime> {
    let full = full_info(pid)?;
    Some(
        UNIX_EPOCH
            + Duration::from_secs(full.pbi_start_tvsec)
            + Duration::from_micros(full.pbi_start_tvusec),
    )
}

/// Describes a process, with its session. The session is `None` for a process that has ended.
fn short_info_and_session(pid: u32) -> io::Result<Option<(Short, Option<u32>)>> {
    for _ in 0..TRIES {
        let session = pid::session(pid);
        let Some(short) = info::<Short>(pid, FLAVOR_SHORT)? else { return Ok(None) };
        let is_ending = short.status == libc::SZOMB || short.flags & FLAG_IS_EXITING != 0;
        match darwin::membership(session, is_ending) {
            darwin::Membership::In(session) => return Ok(Some((short, Some(session)))),
            darwin::Membership::Ended => return Ok(Some((short, None))),
            darwin::Membership::AskAgain => std::thread::sleep(PAUSE),
        }
    }
    Err(io::Error::other(format!("process {pid} runs, but the kernel does not name its session")))
}

pub(crate) fn entry(pid: u32) -> io::Result<Option<Entry>> {
    let Some((short, session)) = short_info_and_session(pid)? else { return Ok(None) };
    let full = full_info(pid);
    // Another user's process, such as `sudo`, shares its terminal with the leader of its session.
    let foreground = full.map(|it| it.e_tpgid).or_else(|| terminal_group(session?));
    Ok(Some(Entry {
        pid,
        parent: short.parent,
        session: session.unwrap_or(0),
        ticks: started(pid),
        ended: session.is_none(),
        exit: Exit::Unknown,
        stopped: short.status == libc::SSTOP,
        foreground: foreground == Some(short.group) && short.group != 0,
        is_tmux: short.name.starts_with(b"tmux"),
        has_terminal: darwin::has_terminal(short.flags, full.map(|it| it.pbi_flags)),
        has_exec: short.flags & FLAG_HAS_EXEC != 0,
        on_term: OnTerm::Handles,
    }))
}

/// The process or zombie under `pid`. `None` is proof that there is none.
pub(crate) fn inspect(pid: u32) -> io::Result<Option<(Entry, Birth)>> {
    for _ in 0..TRIES {
        match (info::<Unique>(pid, FLAVOR_UNIQUE)?, entry(pid)?) {
            (Some(unique), Some(entry)) => {
                let entry = Entry { on_term: on_term(pid).unwrap_or(entry.on_term), ..entry };
                return Ok(Some((entry, Birth { ticks: entry.ticks, unique: unique.id })));
            }
            _ if pid::is_unused(pid)? => return Ok(None),
            // The kernel does not describe an exiting process until it has become a zombie.
            _ => std::thread::sleep(PAUSE),
        }
    }
    Err(io::Error::other(format!("process {pid} exists, but the kernel does not describe it")))
}

/// Lists each pid, in rising order. Its serial number is 0, since macOS has no cheap way to tell
/// that a pid was reused.
pub(crate) fn pids() -> io::Result<Vec<(u32, u64)>> {
    for _ in 0..TRIES {
        // SAFETY: `out` points to `size` writable bytes.
        let listing = list_pids(|out, size| unsafe { libc::proc_listallpids(out, size) })?;
        if let Some(pids) = darwin::all_pids(listing) {
            return Ok(pids.into_iter().map(|pid| (pid, 0)).collect());
        }
    }
    Err(io::Error::other("the kernel gives only a part of the process table"))
}

/// Every process that the caller may see, among the pids that are `wanted`.
pub fn table(wanted: impl Fn(u32) -> bool) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for (pid, _) in pids()?.into_iter().filter(|(pid, _)| wanted(*pid)) {
        match entry(pid) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            entry => entries.extend(entry?),
        }
    }
    Ok(entries)
}

/// Always `None`, since macOS has no quicker way than the table.
pub(crate) fn is_running(_pid: u32, _birth: Birth) -> io::Result<Option<bool>> {
    Ok(None)
}

/// Returns `proc_signal_with_audittoken`, or null on systems that lack it. It signals one version
/// of a pid, which is as safe as a pidfd.
pub(crate) fn token_call() -> *mut c_void {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"proc_signal_with_audittoken".as_ptr()) }
}

pub(crate) fn has_handles() -> bool {
    !token_call().is_null()
}

/// The present version of the process of that `birth`, if it is still there.
pub(crate) fn version_of(pid: u32, birth: Birth) -> io::Result<Option<u32>> {
    Ok(info::<Unique>(pid, FLAVOR_UNIQUE)?.filter(|it| it.id == birth.unique).map(|it| it.version))
}

/// Reads the arguments and the environment of `pid`. `None` in the middle of an `exec`.
fn strings(pid: u32) -> io::Result<Option<darwin::Strings>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    // SAFETY: sysconf has no preconditions.
    let mut size = unsafe { libc::sysconf(libc::_SC_ARG_MAX) }.unsigned_abs() as usize;
    let mut area = vec![0u8; size];
    let out = area.as_mut_ptr().cast();
    // SAFETY: `name` has three parts, `out` points to `size` writable bytes, and nothing is set.
    if checked(unsafe { libc::sysctl(name.as_mut_ptr(), 3, out, &mut size, null_mut(), 0) }).is_ok()
    {
        return Ok(Some(darwin::strings(&area[..size]).ok_or(io::ErrorKind::InvalidData)?));
    }
    // The kernel says `EINVAL` for an `exec`, for an ended process and for another user's alike.
    let caller = rustix::process::geteuid();
    match info::<Short>(pid, FLAVOR_SHORT)?.filter(|it| it.status != libc::SZOMB) {
        None => Err(io::ErrorKind::NotFound.into()),
        Some(found) if found.user == caller.as_raw() || caller.is_root() => Ok(None),
        Some(_) => Err(io::ErrorKind::PermissionDenied.into()),
    }
}

/// The arguments of `pid`, each ended by NUL. Empty in the middle of an `exec`.
pub(crate) fn arguments(pid: u32) -> io::Result<Vec<u8>> {
    Ok(strings(pid)?.unwrap_or_default().arguments)
}

/// Returns the environment variables that the program of `pid` was started with, each ended by NUL.
///
/// Returns `None` in the middle of an `exec`. The system's own programs hide their environment,
/// which gives `PermissionDenied`.
pub(crate) fn environment(pid: u32) -> io::Result<Option<Vec<u8>>> {
    let shown = |it: darwin::Strings| it.variables.ok_or(io::ErrorKind::PermissionDenied.into());
    strings(pid)?.map(shown).transpose()
}

/// Always `None`, since the kernel does not say which pid it gave out last.
pub(crate) fn newest_pid() -> Option<u32> {
    None
}

/// Returns this process's umask. The `umask` call would change it, so this makes a temporary file
/// and reads its mode.
pub(crate) fn umask() -> Option<u32> {
    let all = std::fs::Permissions::from_mode(0o777);
    let probe = tempfile::Builder::new().permissions(all).tempfile().ok()?;
    Some(!probe.as_file().metadata().ok()?.permissions().mode() & 0o777)
}

/// The children of `pid`, in rising order. That is quicker than reading the table.
pub(crate) fn children(pid: u32) -> Option<Vec<u32>> {
    // SAFETY: `out` points to `size` writable bytes.
    let list = |out, size| unsafe { libc::proc_listchildpids(pid as c_int, out, size) };
    let mut children = list_pids(list).ok()?;
    children.sort_unstable();
    Some(children)
}

/// Whether entries say which processes have their terminal's foreground.
pub(crate) fn shows_foreground() -> bool {
    true
}

/// Always `None`, since the kernel does not say which call a process is in.
pub(crate) fn input_wanted(_pid: u32) -> Option<u64> {
    None
}

pub(crate) fn name(pid: u32) -> Option<Vec<u8>> {
    let mut name = [0; 64];
    // SAFETY: the call writes at most as many bytes as `name` has.
    let length = unsafe { libc::proc_name(pid as c_int, name.as_mut_ptr().cast(), 64) };
    Some(name.get(..usize::try_from(length).ok().filter(|it| *it > 0)?)?.into())
}
