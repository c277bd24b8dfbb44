//! Interprets the answers of macOS's kernel. Pure, so every platform can test it.

use std::io;

/// The pid of launchd, which is the oldest process after the kernel's own.
const LAUNCHD: u32 = 1;

/// `PROC_FLAG_CTTY`: the process's session has a terminal now. Only the full description has it.
pub const SESSION_HAS_TERMINAL: u32 = 0x40;
/// `PROC_FLAG_CONTROLT`: the process was given a terminal. It stays set when that is closed.
pub const WAS_GIVEN_TERMINAL: u32 = 0x80;

/// Returns how many items a listing from libproc holds, given its result and `errno` after it.
///
/// libproc returns 0 both for an empty listing and for a failure, so `errno` must have been cleared
/// before the call. A process that has ended is `NotFound`, as it is in Linux's `/proc`.
pub fn listed(result: i32, errno: i32) -> io::Result<usize> {
    match (result, errno) {
        (1.., _) | (0, 0) => Ok(result as usize),
        (_, libc::ESRCH) => Err(io::ErrorKind::NotFound.into()),
        _ => Err(io::Error::from_raw_os_error(errno)),
    }
}

/// Returns a listing of all pids in rising order, or `None` if the kernel has cut it short.
///
/// The kernel lists the newest process first, into a buffer with room for only twenty more than it
/// counted a moment earlier. So a listing is whole if it reaches launchd. The kernel's own pid is
/// left out.
pub fn all_pids(mut listing: Vec<u32>) -> Option<Vec<u32>> {
    listing.retain(|pid| *pid != 0);
    listing.sort_unstable();
    (listing.first() == Some(&LAUNCHD)).then_some(listing)
}

/// Returns whether a process has a controlling terminal that is still open.
///
/// `full_flags` is `None` for another user's process, which is then taken to have kept its
/// terminal.
pub fn has_terminal(short_flags: u32, full_flags: Option<u32>) -> bool {
    short_flags & WAS_GIVEN_TERMINAL != 0
        && full_flags.is_none_or(|flags| flags & SESSION_HAS_TERMINAL != 0)
}

/// The length of a tick of the kernel's clock in nanoseconds, as a fraction.
pub type Timebase = (u32, u32);

/// The timebase of Apple silicon. Rosetta tells a translated program that a tick is a nanosecond,
/// but does not convert start times.
const APPLE_SILICON: Timebase = (125, 3);

/// Converts a time of this process's own `mach_absolute_time` to nanoseconds.
pub fn nanoseconds(ticks: u64, (numerator, denominator): Timebase) -> u64 {
    (u128::from(ticks) * u128::from(numerator) / u128::from(denominator.max(1))) as u64
}

/// Converts a start time that the kernel gave to nanoseconds.
pub fn start_nanoseconds(ticks: u64, own: Timebase, is_translated: bool) -> u64 {
    nanoseconds(ticks, if is_translated { APPLE_SILICON } else { own })
}

/// What an answer of `getsid` means.
#[derive(Debug, PartialEq, Eq)]
pub enum Membership {
    /// The process runs in this session.
    In(u32),
    /// The process has ended, or is past the point at which it could run again.
    Ended,
    /// `getsid` failed but the process has not ended, as happens in the middle of an `exec`.
    AskAgain,
}

/// Interprets an answer of `getsid`. `is_ending` must have been read after `session`.
pub fn membership(session: Option<u32>, is_ending: bool) -> Membership {
    match session {
        _ if is_ending => Membership::Ended,
        Some(session) => Membership::In(session),
        None => Membership::AskAgain,
    }
}

/// What `KERN_PROCARGS2` shows of a program. Each string is ended by NUL.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Strings {
    /// The program's arguments.
    pub arguments: Vec<u8>,
    /// The environment. `None` if the kernel left it out, or the program has written over it.
    pub variables: Option<Vec<u8>>,
}

/// Parses the output of `KERN_PROCARGS2`: the number of arguments, the executable's path, padding,
/// the arguments and the environment variables.
pub fn strings(area: &[u8]) -> Option<Strings> {
    let (count, rest) = area.split_first_chunk()?;
    let is_empty = |string: &&[u8]| *string == b"\0";
    let mut strings = rest.split_inclusive(|&byte| byte == 0).skip(1).skip_while(is_empty);
    let arguments = strings.by_ref().take(u32::from_ne_bytes(*count) as usize).collect::<Vec<_>>();
    // A program that sets its title fills the rest of its arguments with NUL.
    // The loader's own strings follow the variables, with or without padding between them.
    let rest = strings.skip_while(is_empty);
    let variables: Vec<_> = rest.take_while(|it| !is_empty(it) && !is_the_loaders(it)).collect();
    // Every pane starts with `TMUX`, so a program that shows no variable is hiding them.
    let are_shown = variables.first().is_some_and(|first| first.contains(&b'='));
    Some(Strings {
        arguments: arguments.concat(),
        variables: are_shown.then(|| variables.concat()),
    })
}

fn is_the_loaders(string: &[u8]) -> bool {
    const NAMES: [&str; 6] =
        ["pfz", "stack_guard", "malloc_entropy", "ptr_munge", "main_stack", "executable_file"];
    let name = string.split(|&byte| byte == b'=').next().unwrap_or_default();
    NAMES.iter().any(|it| it.as_bytes() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_variables_are_told_from_those_behind_a_title() {
        for (rest, arguments, variables) in [
            ("/bin/x\0\0\0x\0y\0A=1\0B=\0\0pfz=1\0", "x\0y\0", Some("A=1\0B=\0")),
            ("/bin/x\0x\0y\0A=1\0pfz=1\0th_port=2\0", "x\0y\0", Some("A=1\0")),
            ("/bin/x\0x\0y\0executable_dir=1\0", "x\0y\0", Some("executable_dir=1\0")),
            ("/bin/x\0x\0\0A=1\0", "x\0\0", Some("A=1\0")),
            ("/bin/x\0title\0\0\0\0\0A=1\0", "title\0\0", Some("A=1\0")),
            ("/bin/x\0x\0y\0", "x\0y\0", None),
            ("/bin/x\0title\0\0\0\0\0\0\0ptr_munge=1\0", "title\0\0", None),
        ] {
            let found = strings(&[&2u32.to_ne_bytes(), rest.as_bytes()].concat());
            let (arguments, variables) = (arguments.into(), variables.map(Vec::from));
            assert_eq!(found, Some(Strings { arguments, variables }), "{rest:?}");
        }
    }

    #[test]
    fn an_empty_listing_is_told_from_a_failure() {
        use io::ErrorKind::{NotFound, OutOfMemory, PermissionDenied};
        for (result, errno, expected) in [
            (3, 0, Ok(3)),
            (0, 0, Ok(0)),
            (3, libc::EINTR, Ok(3)),
            (0, libc::EPERM, Err(PermissionDenied)),
            (0, libc::ESRCH, Err(NotFound)),
            (0, libc::ENOMEM, Err(OutOfMemory)),
            (-1, libc::EPERM, Err(PermissionDenied)),
        ] {
            assert_eq!(listed(result, errno).map_err(|it| it.kind()), expected, "{result} {errno}");
        }
    }

    #[test]
    fn only_a_listing_that_reaches_launchd_is_whole() {
        assert_eq!(all_pids(vec![90, 70, 1, 0, 80]), Some(vec![1, 70, 80, 90]));
        assert_eq!(all_pids(vec![90, 70]), None);
        assert_eq!(all_pids(vec![]), None);
    }

    #[test]
    fn a_process_that_has_closed_its_terminal_has_none() {
        let (given, open) = (WAS_GIVEN_TERMINAL, SESSION_HAS_TERMINAL);
        for (short, full, expected) in [
            (given, Some(given | open), true),
            (given, Some(given), false),
            (0, Some(open), false),
            (given, None, true),
            (0, None, false),
        ] {
            assert_eq!(has_terminal(short, full), expected, "{short} {full:?}");
        }
    }

    #[test]
    fn a_running_process_is_never_put_outside_its_session() {
        assert_eq!(membership(Some(7), false), Membership::In(7));
        assert_eq!(membership(None, false), Membership::AskAgain);
        assert_eq!(membership(None, true), Membership::Ended);
    }

    #[test]
    fn a_translated_caller_and_a_native_one_agree_on_a_start() {
        let second = 24_000_000;
        assert_eq!(start_nanoseconds(second, (1, 1), true), 1_000_000_000);
        assert_eq!(start_nanoseconds(second, (125, 3), false), 1_000_000_000);
        assert_eq!(start_nanoseconds(second, (1, 1), false), second);
    }
}
