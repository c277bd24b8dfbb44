//! Capturing a pane's rows: as few as are needed, in one request and with no guard.

use std::sync::Arc;

use super::mark::Mark;
use super::marking::{ANCHOR, fold};
use super::matching::{Location, NeedsRow, locate};
use super::pulse::{self, Pulse};
use super::screen::{Screen, short_digest};
use crate::fault::Why;
use crate::identity::{Pane, Pin, tag};
use crate::limits;
use crate::os::Deadline;
use crate::proof::{Client, Error, Printed, Proof, Result, read_pane, read_panes};
use crate::text::digest;
use crate::tmux::{Command, Reply, option};

/// The number of new rows that the first capture allows for.
const SLACK: u32 = 24;

/// How much of a pane a capture takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Depth {
    rows: u32,
    /// The last known length of the history, if that may be full. The capture then includes the
    /// history's oldest rows.
    history: Option<u32>,
    /// Also capture the main screen, which the alternate screen is hiding.
    has_hidden: bool,
}

impl Depth {
    /// Deep enough to find a mark that is still on the screen.
    pub const SCREEN: Self = Self { rows: ANCHOR + SLACK, history: None, has_hidden: false };
    pub const WHOLE: Self = Self { rows: Self::ALL, ..Self::SCREEN };
    const ALL: u32 = i32::MAX as u32;

    pub(crate) fn for_mark(mark: &Mark) -> Self {
        let may_be_full = mark.history + SLACK + mark.limit / 10 > mark.limit;
        let rows = match may_be_full && mark.top == 0 {
            true => Self::ALL,
            false => mark.history.saturating_sub(mark.base) + ANCHOR + SLACK,
        };
        let history = (may_be_full && mark.top != 0).then_some(mark.history);
        Self { rows, history, has_hidden: mark.is_alternate }
    }

    /// Deepens the next capture so that it reaches `row`, even if the pane keeps printing.
    fn reach(&mut self, row: u32, screen: &Screen) {
        let rows = screen.shape.history.saturating_sub(row).max(self.rows);
        self.rows = if row == 0 { Self::ALL } else { rows.saturating_mul(2).min(Self::ALL) };
    }
}

/// A pane's rows and its state, from one request.
pub(crate) struct Capture {
    pub pane: Pane,
    pub pulse: Pulse,
    pub screen: Screen,
    has_hidden: bool,
}

/// Turns a reply that was too long into a final error, since a retry would not make it shorter.
fn finally(error: Error) -> Error {
    match error.proof() {
        Some(Proof::Unavailable(cause)) if Reply::was_too_long(&cause) => Error::Invalid(format!(
            "the pane's output is past the limit of {} bytes for one reading; use spawn's log",
            limits::REPLY / 2
        )),
        _ => error,
    }
}

/// Captures the rows of a live or dead occupant.
pub(crate) fn capture(
    client: &Client,
    pin: &Pin,
    depth: Depth,
    deadline: Deadline,
) -> Result<Capture> {
    let printed = read_pane(client, &commands(pin, depth)?, pin, &fields(), deadline);
    parse(printed.map_err(finally)?, depth)
}

/// Captures several panes in one request. A pane whose result is `None` must be captured alone.
pub(crate) fn capture_many(
    client: &Client,
    wanted: &[(&Pin, Depth)],
    deadline: Deadline,
) -> Result<Vec<Option<Capture>>> {
    let reads = wanted.iter().map(|(pin, depth)| commands(pin, *depth));
    let reads = reads.collect::<Result<Vec<_>>>()?;
    let reads: Vec<_> = reads.iter().zip(wanted).map(|(reads, it)| (&reads[..], it.0)).collect();
    let printed = read_panes(client, &reads, &fields(), deadline)?.into_iter().zip(wanted);
    printed.map(|(it, (_, depth))| it.map(|it| parse(it, *depth)).transpose()).collect()
}

fn fields() -> [String; 3] {
    [pulse::FORMAT.into(), pulse::GRID.into(), tag::format(pulse::DRAINED)]
}

fn commands(pin: &Pin, depth: Depth) -> Result<[Vec<Command>; 2]> {
    let id = pin.target().map_err(|bad| Error::unproven(pin, Proof::Unavailable(bad)))?;
    let command = |flags| Command::new("capture-pane").arg(flags).target(id);
    let from =
        |flags, rows: u32| command(flags).arg("-S").arg(format!("-{}", rows.min(Depth::ALL)));
    let mut reads = [vec![from("-pJ", depth.rows)], vec![from("-pN", depth.rows)]];
    // The reply can hold only one more capture, which is found by counting the rows before it. tmux
    // numbers rows from the screen, so a capture of the oldest rows takes more of them if the
    // history has grown.
    if depth.has_hidden {
        reads[1].push(command("-paqJ"));
    } else if let Some(end) = depth.history.and_then(|it| it.checked_sub(ANCHOR - 1)) {
        reads[1].push(from("-p", Depth::ALL).arg("-E").arg(format!("-{end}")));
    }
    Ok(reads)
}

fn parse((mut pane, mut printed): Printed, depth: Depth) -> Result<Capture> {
    let facts = std::mem::take(&mut pane.row.fields);
    // SIGKILL gives an occupant no time to wait until tmux has read its output.
    let is_drained = option::text(&facts[2], pane.row.id, pane.row.pid).is_some()
        && pane.exit_signal() != Some(libc::SIGKILL);
    let parsed = Pulse::parse(&facts[0])
        .and_then(|pulse| Some((pulse.shape(&facts[1], is_drained)?, pulse)));
    let (shape, pulse) =
        parsed.ok_or_else(|| Why::MalformedSnapshot.because("the reply holds a malformed grid"))?;
    let whose = format!("{}:{}:{}", pane.origin.server.name(), pane.row.id, pane.row.pid);
    let joined = std::mem::take(&mut printed[0]);
    let mut screen =
        Screen::new(digest(&[whose.as_bytes()]), shape, depth.rows, &printed[1], joined);
    let counted = (screen.end() - screen.first) as usize;
    let rest =
        printed[1].splitn(counted + 1, |&byte| byte == b'\n').nth(counted).unwrap_or_default();
    if depth.has_hidden {
        screen.hide(rest);
    } else if depth.history.is_some() {
        let rows = rest.split(|&byte| byte == b'\n').take(ANCHOR as usize);
        screen.oldest = Some(fold(rows.map(short_digest)));
    }
    Ok(Capture { pane, pulse, screen, has_hidden: depth.has_hidden })
}

/// Takes deeper and deeper captures until one has all the rows that `purpose` needs, and enough
/// history to make a mark anywhere on the screen.
pub(crate) fn deep_enough<T>(
    depth: &mut Depth,
    mut take: impl FnMut(Depth) -> Result<Arc<Capture>>,
    purpose: impl Fn(&Screen) -> std::result::Result<T, NeedsRow>,
) -> Result<(Arc<Capture>, T)> {
    loop {
        let capture = take(*depth)?;
        let screen = &capture.screen;
        let reach = screen.top().min(screen.unfinished()).saturating_sub(ANCHOR);
        depth.has_hidden = screen.shape.is_alternate;
        match purpose(screen) {
            _ if screen.shape.is_alternate && !capture.has_hidden => {}
            Ok(found) if screen.first <= reach => return Ok((capture.clone(), found)),
            Ok(_) => depth.reach(reach, screen),
            Err(NeedsRow(row)) => depth.reach(row, screen),
        }
    }
}

/// Captures the pane deeply enough to locate `mark`. Refuses a mark from another occupant.
pub(crate) fn capture_with(
    mark: &Mark,
    depth: &mut Depth,
    mut take: impl FnMut(Depth) -> Result<Arc<Capture>>,
) -> Result<(Arc<Capture>, Location)> {
    let own = |depth| match take(depth)? {
        capture if capture.screen.occupant == mark.occupant => Ok(capture),
        capture => Err(Error::Invalid(format!(
            "the mark belongs to another occupant than that of {}; read without it",
            capture.pane.row.id
        ))),
    };
    deep_enough(depth, own, |screen| locate(mark, screen))
}
