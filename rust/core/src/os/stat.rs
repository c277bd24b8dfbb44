//! Reads Linux's `/proc/PID/stat`. Pure, so every platform can test it.

use super::entry::{Entry, Exit, OnTerm};
use crate::text::number;

const FORKED_WITHOUT_EXEC: u64 = 0x40;
/// The end of a tmux server's name, whatever its program is called.
const SERVER: &[u8] = b": server";

fn name(line: &[u8]) -> Option<&[u8]> {
    line.get(memchr::memchr(b'(', line)? + 1..memchr::memrchr(b')', line)?)
}

/// Returns a function that gives the fields after the name, by their numbers in proc_pid_stat(5).
/// Ask that function for the fields in rising order.
fn fields<'a>(line: &'a [u8]) -> Option<impl FnMut(usize) -> Option<&'a [u8]>> {
    // A process chooses the name in brackets itself, but no later field holds a bracket.
    let name_end = memchr::memrchr(b')', line)?;
    let mut fields = line[name_end + 1..].trim_ascii().split(|&byte| byte == b' ');
    let mut next = 3;
    Some(move |wanted: usize| fields.nth(wanted - std::mem::replace(&mut next, wanted + 1)))
}

/// The entry that `line` describes, or `None` if it is malformed.
pub fn parse(line: &[u8]) -> Option<Entry> {
    let pid = number(&line[..memchr::memchr(b' ', line)?])?;
    let mut field = fields(line)?;
    let name = name(line)?;

    let state = field(3)?;
    let parent = number(field(4)?)?;
    let group = field(5)?;
    // A task that is being released has no session left, and shows -1.
    let session = field(6).and_then(|text| if text == b"-1" { Some(0) } else { number(text) })?;
    let has_terminal = field(7)? != b"0";
    let foreground = has_terminal && field(8)? == group;
    let flags: u64 = number(field(9)?)?;
    let threads: u64 = number(field(20)?)?;
    let ticks = number(field(22)?)?;
    let (ignored, caught): (u64, u64) = (number(field(33)?)?, number(field(34)?)?);
    let wait_status: Option<i32> = field(52).and_then(number);

    // A main thread that has exited shows as a zombie while the other threads run on.
    let ended = matches!(state, b"Z" | b"X") && threads <= 1;
    Some(Entry {
        pid,
        parent,
        session,
        ticks,
        ended,
        exit: match wait_status.filter(|_| ended) {
            Some(status) if status & 0x7f == 0 => Exit::Status(status >> 8),
            Some(status) => Exit::Signal(status & 0x7f),
            None => Exit::Unknown,
        },
        stopped: state == b"T",
        foreground,
        is_tmux: name.starts_with(b"tmux") || name.ends_with(SERVER),
        has_terminal,
        has_exec: flags & FORKED_WITHOUT_EXEC == 0,
        on_term: OnTerm::from_masks(ignored, caught),
    })
}

/// Whether the kernel leaves most fields at 0, as gVisor does. `own` is the caller's own line.
///
/// Such a kernel gives no terminal, foreground, flags, signal handlers or exit status.
pub fn is_sparse(own: &[u8]) -> bool {
    // Linux always tells a process where its own code starts.
    fields(own).is_some_and(|mut field| field(26) == Some(b"0"))
}

/// Parses a line from a kernel that [`is_sparse`], and treats its zeros as unknown.
///
/// `reads_terminal` says whether a process's standard input is a terminal. It is called only for a
/// session's leader.
pub fn parse_sparse(line: &[u8], reads_terminal: impl FnOnce(u32) -> bool) -> Option<Entry> {
    let entry = parse(line)?;
    Some(Entry {
        exit: Exit::Unknown,
        on_term: OnTerm::Handles,
        has_terminal: entry.pid == entry.session && reads_terminal(entry.pid),
        // This is asked only of a tmux server's children, which keep its name until their `exec`.
        has_exec: !name(line)?.ends_with(SERVER),
        ..entry
    })
}

/// Whether `line` shows a program that is fully loaded, and was given no environment variables.
pub fn has_no_variables(line: &[u8]) -> bool {
    // An `exec` sets the start of the code only after both bounds of the environment.
    fields(line).is_some_and(|mut field| field(26) != Some(b"0") && field(50) == field(51))
}

/// The foreground process group of the terminal that `line` shows, if there is one.
pub fn terminal_group(line: &[u8]) -> Option<u32> {
    number(fields(line)?(8)?).filter(|group| *group > 0)
}

/// The number under `/dev/pts` of the controlling terminal that `line` shows, if it has one there.
pub fn terminal_number(line: &[u8]) -> Option<u32> {
    const PSEUDO_TERMINALS: u32 = 136;
    let device: u32 = number(fields(line)?(7)?)?;
    let (major, minor) = (device >> 8 & 0xfff, device & 0xff | device >> 12 & !0xff);
    (major == PSEUDO_TERMINALS).then_some(minor)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns a line as gVisor gives it. `start` is its fields up to the session.
    fn sparse(start: &str) -> Vec<u8> {
        let middle = "0 0 0 0 0 0 0 3 4 0 0 20 0 1 0 24 12967936 1524 18446744073709551615";
        format!("{start} {middle}{} 17{}\n", " 0".repeat(12), " 0".repeat(14)).into()
    }

    #[test]
    fn gvisor_is_told_from_linux() {
        let linux = b"7 (cat) R 5 7 5 34816 7 4194304 80 0 0 0 0 0 0 0 20 0 1 0 24 2703360 283 \
            18446744073709551615 94 95 140 0 0 0 0 0 0 0 0 0 17 0 0 0 0 0 0 94 94 94 14 14 14 14 0";
        assert_eq!([is_sparse(&sparse("7 (cat) R 5 7 5")), is_sparse(linux)], [true, false]);
        assert!(parse(linux).is_some_and(|it| it.foreground && it.on_term == OnTerm::Ends));
    }

    #[test]
    fn gvisors_zeros_are_not_taken_for_facts() {
        for (start, reads_terminal, has_terminal, has_exec, ended) in [
            ("5 (bash) S 4 5 5", true, true, true, false),
            ("5 (daemon) S 1 5 5", false, false, true, false),
            ("8 (sleep) S 5 8 5", true, false, true, false),
            ("5 (tmux: server) R 4 5 5", true, true, false, false),
            ("5 (false) Z 4 5 5", false, false, true, true),
        ] {
            let it = parse_sparse(&sparse(start), |_| reads_terminal).unwrap();
            assert_eq!((it.exit, it.on_term, it.ticks), (Exit::Unknown, OnTerm::Handles, 24));
            let found = (it.has_terminal, it.has_exec, it.ended);
            assert_eq!(found, (has_terminal, has_exec, ended), "{start}");
        }
    }
}
