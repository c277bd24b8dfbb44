//! Reading the lines that panes have finished since their marks.

use std::sync::Arc;

use super::capture::{Capture, Depth, capture, capture_many, capture_with, deep_enough};
use super::mark::Mark;
use super::marking::{Cut, mark_at};
use super::screen::Screen;
use crate::identity::Pin;
use crate::os::Deadline;
use crate::proof::{Client, Proof, Result, propagate_interrupt};

/// The number of captures that fit in the arguments of one request.
const MOST_AT_ONCE: usize = 15;

/// If a pane ends with at least this many bytes of text, tmux may have closed the terminal too
/// early, even if it meant to read everything. A terminal hands its output over 4 kB at a time, and
/// seems empty in between.
pub const LONG_BURST: usize = 2048;

/// The lines that a pane has finished.
pub struct Reading {
    /// The lines, each unwrapped and ended by a newline.
    pub text: Vec<u8>,
    /// Where the next reading starts.
    pub mark: Mark,
    /// Some lines may be missing, or may have been returned by an earlier reading.
    pub is_lost: bool,
}

/// Reads the lines that a live or dead pane has finished after `since`, or else all that tmux
/// holds.
pub fn read(client: &Client, pin: &Pin, since: Option<&Mark>) -> Result<Reading> {
    read_from(client, (pin, since), None, client.deadline())
}

/// Does a [`read`] of many panes, in few requests. A result is `None` if the occupant has gone or
/// changed.
///
/// Each request makes tmux walk all of its panes, so a request for each pane would take quadratic
/// time.
pub fn read_many(client: &Client, wanted: &[(Pin, Option<Mark>)]) -> Result<Vec<Option<Reading>>> {
    let mut readings = Vec::new();
    for some in wanted.chunks(MOST_AT_ONCE) {
        let deadline = client.deadline();
        let depths: Vec<_> =
            some.iter().map(|(pin, mark)| (pin, depth_for(mark.as_ref()))).collect();
        let captures = propagate_interrupt(capture_many(client, &depths, deadline))?;
        let mut captures = captures.unwrap_or_default().into_iter();
        for (pin, mark) in some {
            readings.push(
                match read_from(client, (pin, mark.as_ref()), captures.next().flatten(), deadline) {
                    Err(error)
                        if matches!(error.proof(), Some(Proof::Gone(_) | Proof::Changed(..))) =>
                    {
                        None
                    }
                    reading => Some(reading?),
                },
            );
        }
    }
    Ok(readings)
}

fn depth_for(since: Option<&Mark>) -> Depth {
    since.map_or(Depth::WHOLE, Depth::for_mark)
}

fn read_from(
    client: &Client,
    (pin, since): (&Pin, Option<&Mark>),
    mut first: Option<Capture>,
    deadline: Deadline,
) -> Result<Reading> {
    let take = |depth| {
        first.take().map_or_else(|| capture(client, pin, depth, deadline), Ok).map(Arc::new)
    };
    let depth = &mut depth_for(since);
    let (capture, start, is_lost) = if let Some(mark) = since {
        let (capture, place) = capture_with(mark, depth, take)?;
        let is_lost = !place.is_exact(mark, &capture.screen);
        (capture, place.start, is_lost)
    } else {
        let lacks_lines = |it: &Screen| Ok(it.shape.is_alternate || it.shape.may_have_dropped());
        let (capture, is_lost) = deep_enough(depth, take, lacks_lines)?;
        (capture, 0, is_lost)
    };
    let new = finished_from(start, &capture.screen);
    let shape = &capture.screen.shape;
    let is_lost = is_lost || (shape.is_closed && !shape.is_drained);
    Ok(Reading {
        text: new.text,
        mark: mark_at(&capture.screen, Cut::Before(new.next), since),
        is_lost,
    })
}

/// The lines that have been finished since a mark.
pub(crate) struct Finished {
    pub text: Vec<u8>,
    /// Where the next reading starts.
    pub next: u32,
}

/// Returns the finished lines from the row `start` on.
pub(crate) fn finished_from(start: u32, screen: &Screen) -> Finished {
    // If the cursor has moved up, the next reading still does not start earlier than this one.
    let next = screen.unfinished().max(start);
    let mut lines = screen.alternate_lines();
    while lines.pop_if(|it| it.text.is_empty()).is_some() {}
    if !screen.shape.is_alternate {
        lines = screen.lines(start);
        lines.retain(|line| line.rows.end <= next);
    }
    Finished {
        text: lines.iter().flat_map(|it| [it.text, b"\n"]).collect::<Vec<_>>().concat(),
        next,
    }
}
