//! Looking at a pane's rows: as few as are needed, in one request and with no guard.

use super::mark::Mark;
use super::matching::{ANCHOR, Cut, NeedsRow, Place, finished_since, locate, mark_at, reach_for};
use super::pulse::{self, Pulse};
use super::screen::{Probe, Screen, short_digest};
use crate::fault::Why;
use crate::identity::{Pane, Pin};
use crate::os::Deadline;
use crate::proof::{Client, Error, Proof, Result, read_pane};
use crate::text::digest;
use crate::tmux::Command;

/// The new rows that a first look allows for.
const SLACK: u32 = 16;
/// A history that is no longer than this costs less to capture than to probe.
const SHORT_HISTORY: u32 = 256;
/// The rows of each probe.
const SAMPLE: u32 = 3;

/// How much of the history a look takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Depth {
    rows: u32,
    /// The limit of a history that may be full, and so is to be probed.
    probed: Option<u32>,
}

impl Depth {
    /// Enough for a mark on the screen.
    pub const SCREEN: Self = Self { rows: ANCHOR, probed: None };
    const ALL: Self = Self { rows: i32::MAX as u32, probed: None };

    pub(super) fn for_mark(mark: &Mark) -> Self {
        let rows = mark.history.saturating_sub(mark.base) + ANCHOR + SLACK;
        match mark.history + SLACK + mark.limit / 10 > mark.limit {
            true if mark.limit <= SHORT_HISTORY => Self::ALL,
            is_full => Self { rows, probed: is_full.then_some(mark.limit) },
        }
    }

    /// Deep enough to reach `row`, even if the pane prints on meanwhile.
    fn reaching(self, row: u32, screen: &Screen) -> Self {
        let rows = screen.shape.history.saturating_sub(row).max(self.rows);
        if row == 0 {
            Self::ALL
        } else {
            Self { rows: rows.saturating_mul(2).min(Self::ALL.rows), ..self }
        }
    }
}

/// One look.
pub(super) struct Look {
    pub pane: Pane,
    pub pulse: Pulse,
    pub screen: Screen,
}

/// The rows of a live or dead occupant.
pub(super) fn look(client: &Client, pin: &Pin, depth: Depth, deadline: Deadline) -> Result<Look> {
    let id = pin.target().map_err(|bad| Error::unproven(pin, Proof::Unavailable(bad)))?;
    let above = |rows: u32| format!("-{}", rows.min(Depth::ALL.rows));
    let capture =
        |flags, rows| Command::new("capture-pane").arg(flags).target(id).arg("-S").arg(above(rows));
    let mut reads = [vec![capture("-pJ", depth.rows)], vec![capture("-pN", depth.rows)]];
    if let Some(limit) = depth.probed {
        let sample = |end: u32| capture("-p", end + SAMPLE).arg("-E").arg(above(end + 1));
        let oldest = capture("-p", u32::MAX).arg("-E").arg(above(u32::MAX));
        reads[1].extend([oldest].into_iter().chain((0..10).map(|n| sample(n * (limit / 10)))));
    }
    let fields = [pulse::FORMAT, pulse::GRID].map(String::from);
    let (mut pane, mut printed) = read_pane(client, &reads, pin, &fields, deadline)?;

    let facts = std::mem::take(&mut pane.row.fields);
    let parsed = Pulse::parse(&facts[0]).and_then(|pulse| Some((pulse.shape(&facts[1])?, pulse)));
    let (shape, pulse) =
        parsed.ok_or_else(|| Why::MalformedSnapshot.because("the reply holds a malformed grid"))?;
    let whose = format!("{}:{}:{}", pane.origin.server.name(), pane.row.id, pane.row.pid);
    let joined = std::mem::take(&mut printed[0]);
    let mut screen =
        Screen::new(digest(&[whose.as_bytes()]), shape, depth.rows, &printed[1], joined);
    let samples =
        printed[1].splitn((screen.end() - screen.first) as usize + 1, |&byte| byte == b'\n');
    screen.probe = samples.last().filter(|_| depth.probed.is_some()).and_then(probe);
    Ok(Look { pane, pulse, screen })
}

/// `None` if a hook has printed among the samples, or the history is too short for them.
fn probe(printed: &[u8]) -> Option<Probe> {
    let rows: Vec<_> = printed.strip_suffix(b"\n")?.split(|&byte| byte == b'\n').collect();
    let (oldest, samples) = rows.split_first()?;
    let (newest, older) = samples.split_at_checked(SAMPLE as usize)?;
    // The last sample is cut short when the history has just been trimmed.
    (9 * SAMPLE as usize + 1..=10 * SAMPLE as usize).contains(&samples.len()).then(|| Probe {
        oldest: short_digest(oldest),
        repeats: older.chunks(SAMPLE as usize).any(|sample| sample == newest),
    })
}

/// Looks, deeper each time, until the window shows where `mark` is and can hold a new one.
pub(super) fn look_for(
    client: &Client,
    pin: &Pin,
    mark: &Mark,
    depth: &mut Depth,
    deadline: Deadline,
) -> Result<(Look, Place)> {
    loop {
        let look = look(client, pin, *depth, deadline)?;
        if look.screen.occupant != mark.occupant {
            return Err(Error::Invalid(format!(
                "the mark belongs to another occupant than that of {}; read without it",
                pin.label()
            )));
        }
        let reach = reach_for(&look.screen, Cut::AfterAll);
        *depth = match locate(mark, &look.screen) {
            Ok(place) if look.screen.first <= reach => return Ok((look, place)),
            Ok(_) => depth.reaching(reach, &look.screen),
            Err(NeedsRow(row)) => depth.reaching(row, &look.screen),
        };
    }
}

/// The lines that a pane has finished.
pub struct Reading {
    /// Each one unwrapped, and ended by a newline.
    pub text: Vec<u8>,
    /// Where the next reading starts.
    pub mark: Mark,
    /// Some may be missing, or may have been given before.
    pub is_lost: bool,
}

/// The lines finished after `since`, or all that tmux holds. Dead panes have them too.
pub fn read(client: &Client, pin: &Pin, since: Option<&Mark>) -> Result<Reading> {
    let deadline = client.deadline();
    let found = since.map(|mark| look_for(client, pin, mark, &mut Depth::for_mark(mark), deadline));
    let (screen, place) = match found.transpose()? {
        Some((seen, place)) if place != Place::Reflowed => (seen.screen, Some(place)),
        found => (look(client, pin, Depth::ALL, deadline)?.screen, found.map(|it| it.1)),
    };
    let new = finished_since(since.zip(place), &screen);
    Ok(Reading {
        text: new.text,
        mark: mark_at(&screen, Cut::Before(new.next)),
        is_lost: new.is_lost,
    })
}
