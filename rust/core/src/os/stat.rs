//! Reads Linux's `/proc/PID/stat`. Pure, so every platform can test it.

use super::entry::{Entry, Exit, OnTerm};
use crate::text::number;

const FORKED_WITHOUT_EXEC: u64 = 0x40;
const TERM_BIT: u64 = 1 << (15 - 1);

/// Takes the fields after the name in rising order, by their numbers in proc_pid_stat(5).
fn fields<'a>(line: &'a [u8]) -> Option<impl FnMut(usize) -> Option<&'a [u8]>> {
    // The name in brackets is the process's to choose, but no later field holds a bracket.
    let name_end = memchr::memrchr(b')', line)?;
    let mut fields = line[name_end + 1..].trim_ascii().split(|&byte| byte == b' ');
    let mut next = 3;
    Some(move |wanted: usize| fields.nth(wanted - std::mem::replace(&mut next, wanted + 1)))
}

/// The entry that `line` describes, or `None` if it is malformed.
pub fn parse(line: &[u8]) -> Option<Entry> {
    let pid = number(&line[..memchr::memchr(b' ', line)?])?;
    let mut field = fields(line)?;
    let name = line.get(memchr::memchr(b'(', line)? + 1..memchr::memrchr(b')', line)?)?;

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
        is_tmux: name.starts_with(b"tmux") || name.ends_with(b": server"),
        has_terminal,
        has_exec: flags & FORKED_WITHOUT_EXEC == 0,
        on_term: match (ignored & TERM_BIT, caught & TERM_BIT) {
            (0, 0) => OnTerm::Ends,
            (0, _) => OnTerm::Handles,
            _ => OnTerm::Ignores,
        },
    })
}

/// Whether `line` shows a program that is fully loaded, and was given no variables.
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
