//! Making a mark on a screen. Pure.

use std::ops::Range;

use super::mark::Mark;
use super::past::extended;
use super::screen::{Line, Screen, short_digest};

/// How many rows are compared just before a mark's base, and at the top of the history.
pub(crate) const ANCHOR: u32 = 16;

/// Where in the output a new mark goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cut {
    /// Just before this row, which starts a line.
    Before(u32),
    /// After everything on the screen, including the unfinished line.
    AfterAll,
    /// Before everything on the screen.
    Top,
}

pub(crate) fn fold(digests: impl IntoIterator<Item = u32>) -> u64 {
    let step =
        |sum: u64, row: u32| (sum.rotate_left(23) ^ u64::from(row)).wrapping_mul(0x100_0000_01b3);
    digests.into_iter().fold(1, step)
}

pub(crate) fn row_digests(screen: &Screen, rows: Range<u32>) -> Vec<u32> {
    rows.map(|row| short_digest(screen.row_text(row))).collect()
}

/// The digests of the rows just before `base`.
pub(crate) fn anchor(screen: &Screen, base: u32) -> Vec<u32> {
    row_digests(screen, base.saturating_sub(ANCHOR)..base)
}

/// Makes a mark at `cut`.
///
/// If `screen` holds only the last rows, the earlier lines are taken from `prior`, a mark that has
/// been found unmoved on it.
pub(crate) fn mark_at(screen: &Screen, cut: Cut, prior: Option<&Mark>) -> Mark {
    let (shape, top, cursor) = (&screen.shape, screen.top(), screen.cursor_row());
    let row = match cut {
        _ if shape.is_alternate => u32::MAX,
        Cut::Before(row) => row,
        Cut::AfterAll => screen.unfinished(),
        Cut::Top => top,
    };
    let base = row.min(top);
    let (main, alternate) = (screen.main_lines(base), screen.alternate_lines());
    let (finished, rest) = main.split_at(main.partition_point(|it| it.rows.end <= row));
    let is_old = |line: &&Line<'_>| match cut {
        Cut::Top => false,
        Cut::Before(_) if !shape.is_alternate => line.rows.start > cursor,
        Cut::Before(_) | Cut::AfterAll => true,
    };
    let below = rest.iter().chain(&alternate).filter(is_old).filter(|it| !it.text.is_empty());
    let begun = rest.first().filter(|it| it.rows.start == screen.unfinished());
    let mark = Mark {
        is_alternate: shape.is_alternate,
        finished: finished.iter().map(Line::digest).collect(),
        begun: begun.map_or((0, 0), |line| (line.text.len() as u32, short_digest(line.text))),
        is_behind_begun: matches!(cut, Cut::AfterAll),
        below: below.map(Line::digest).collect(),
        ..Mark::default()
    };
    based_at(base, mark, screen, prior)
}

/// Returns `mark` with its base at the row `base`, and the lines before that row as its past.
pub(crate) fn based_at(base: u32, mark: Mark, screen: &Screen, prior: Option<&Mark>) -> Mark {
    let prior = prior.filter(|it| screen.first > 0 && (screen.first..=base).contains(&it.base));
    let lines = screen.main_lines(prior.map_or(screen.first, |it| it.base));
    // A capture of only the last rows may begin in the middle of a line.
    let whole = lines.iter().skip(usize::from(prior.is_none() && screen.first > 0));
    let lines: Vec<_> = whole.take_while(|it| it.rows.end <= base).map(Line::digest).collect();

    let rows = row_digests(screen, screen.first..screen.end());
    let mut windows = rows.windows(ANCHOR as usize).map(|it| fold(it.iter().copied()));
    let top = match prior {
        None if screen.first == 0 && base >= ANCHOR => windows.next(),
        prior => prior.map(|it| it.top),
    };
    Mark {
        occupant: screen.occupant,
        width: screen.shape.width,
        history: screen.shape.history,
        limit: screen.shape.limit,
        base,
        anchor: fold(anchor(screen, base)),
        top: top.filter(|top| windows.all(|it| it != *top)).unwrap_or(0),
        past: extended(prior.map_or(&[], |it| &it.past), &lines),
        is_whole: prior.map_or(screen.first == 0, |it| it.is_whole),
        ..mark
    }
}
