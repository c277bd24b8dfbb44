//! Finding a mark on a screen, and telling what came after it. Pure.
//!
//! tmux drops history one step at a time, so a mark has moved up by a whole number of steps or is
//! gone. It is sure to be found only if its rows are at such a place, and nowhere else.

use super::mark::Mark;
use super::screen::{Line, Screen, short_digest};

/// The rows before a mark's base that help to find it.
pub(super) const ANCHOR: u32 = 16;

/// Where a mark's base is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Sure(u32),
    /// Its rows are at several places, of which this is the last possible one.
    Guessed(u32),
    /// It was dropped or cleared, so all that tmux holds is newer.
    Dropped,
    /// The lines have been wrapped anew.
    Reflowed,
}

/// The window is too short to tell. It must reach up to this row.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct NeedsRow(pub u32);

fn fold(digests: impl IntoIterator<Item = u32>) -> u64 {
    let step =
        |sum: u64, row: u32| (sum.rotate_left(23) ^ u64::from(row)).wrapping_mul(0x100_0000_01b3);
    digests.into_iter().fold(1, step)
}

fn rows_digest(screen: &Screen, rows: std::ops::Range<u32>) -> u64 {
    fold(rows.map(|row| short_digest(screen.row_text(row))))
}

fn oldest(screen: &Screen) -> u32 {
    let seen = (screen.first == 0).then(|| short_digest(screen.row_text(0)));
    seen.or(screen.probe.map(|probe| probe.oldest)).unwrap_or(0)
}

pub(super) fn locate(mark: &Mark, screen: &Screen) -> Result<Place, NeedsRow> {
    let (shape, before) = (&screen.shape, mark.base.min(ANCHOR));
    if shape.width != mark.width {
        return Ok(Place::Reflowed);
    }
    let is_uncut = !shape.may_have_dropped()
        || screen.probe.is_some_and(|probe| !probe.repeats && probe.oldest == mark.oldest);
    if is_uncut && shape.limit == mark.limit && mark.base <= screen.end() {
        if screen.first > mark.base - before {
            return Err(NeedsRow(mark.base - before));
        }
        // On a screen that grew, rows of the history are visible again.
        let is_long_enough = mark.history <= shape.history + shape.height;
        if is_long_enough && rows_digest(screen, mark.base - before..mark.base) == mark.anchor {
            return Ok(Place::Sure(mark.base));
        }
    }
    if screen.first > 0 {
        return Err(NeedsRow(0));
    }

    let rows: Vec<u32> = (0..screen.end()).map(|row| short_digest(screen.row_text(row))).collect();
    let bases_of = |length: u32, wanted: u64| -> Vec<u32> {
        let windows = rows.windows(length.max(1) as usize).zip(before..).filter(|_| length > 0);
        windows.filter(|it| fold(it.0.iter().copied()) == wanted).map(|it| it.1).collect()
    };
    let mut bases = bases_of(before + mark.span, mark.signature);
    if bases.is_empty() {
        bases = bases_of(before, mark.anchor);
    }
    let is_possible =
        |base: &&u32| mark.base.checked_sub(**base).is_some_and(|moved| moved % shape.step() == 0);
    // Rows that fill most of what tmux holds have no room to be found twice.
    let has_room = !shape.may_have_dropped() || 2 * (before + mark.span) <= screen.end();
    Ok(match bases.iter().rfind(is_possible) {
        Some(&base) if bases.len() == 1 && has_room => Place::Sure(base),
        Some(&base) => Place::Guessed(base),
        None => Place::Dropped,
    })
}

/// Where in the output a new mark goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cut {
    /// Just before this row, which starts a line.
    Before(u32),
    /// After all that is on the screen, the unfinished line included.
    AfterAll,
    /// Before all that is on the screen.
    Top,
}

/// The row that a window must reach for a mark at `cut`.
pub(super) fn reach_for(screen: &Screen, cut: Cut) -> u32 {
    row_of(screen, cut).min(screen.shape.history).saturating_sub(ANCHOR)
}

fn row_of(screen: &Screen, cut: Cut) -> u32 {
    match cut {
        Cut::Before(row) => row,
        Cut::AfterAll => screen.unfinished(),
        Cut::Top => screen.shape.history,
    }
}

pub(crate) fn mark_at(screen: &Screen, cut: Cut) -> Mark {
    let (shape, row) = (&screen.shape, row_of(screen, cut));
    let base = row.min(shape.history);
    let start = base - base.min(ANCHOR);
    let (lines, cursor) = (screen.lines(base), screen.cursor_row());
    let is_old = |line: &&Line<'_>| match cut {
        Cut::Top => false,
        Cut::Before(_) if !shape.is_alternate => line.rows.start > cursor,
        Cut::Before(_) | Cut::AfterAll => line.rows.end > row,
    };
    let begun = lines.iter().find(|it| matches!(cut, Cut::AfterAll) && it.rows.start == row);
    Mark {
        occupant: screen.occupant,
        width: shape.width,
        is_alternate: shape.is_alternate,
        history: shape.history,
        limit: shape.limit,
        base,
        anchor: rows_digest(screen, start..base),
        span: row - base,
        signature: rows_digest(screen, start..row),
        oldest: oldest(screen),
        begun: begun.map_or((0, 0), |line| (line.text.len() as u32, line.digest())),
        finished: lines.iter().take_while(|line| line.rows.end <= row).map(Line::digest).collect(),
        below: lines
            .iter()
            .filter(is_old)
            .filter(|it| !it.text.is_empty())
            .map(Line::digest)
            .collect(),
        echo: Default::default(),
    }
}

/// How many of `lines` are still as the mark saw them.
fn unchanged(mark: &Mark, lines: &[Line<'_>]) -> usize {
    lines.iter().zip(&mark.finished).take_while(|(line, digest)| line.digest() == **digest).count()
}

/// The lines that have been finished since a mark.
pub(super) struct Finished {
    pub text: Vec<u8>,
    /// Some may be missing, or may have been given before.
    pub is_lost: bool,
    /// Where the next reading starts.
    pub next: u32,
}

/// With no mark, all that the screen holds.
pub(super) fn finished_since(since: Option<(&Mark, Place)>, screen: &Screen) -> Finished {
    let start = match since {
        _ if screen.shape.is_alternate => screen.shape.history,
        Some((_, Place::Sure(base) | Place::Guessed(base))) => base,
        _ => 0,
    };
    let lines = screen.lines(start);
    let (old, is_lost) = match since {
        _ if screen.shape.is_alternate => (0, true),
        None => (0, false),
        Some((mark, place @ (Place::Sure(_) | Place::Guessed(_)))) => {
            let old = unchanged(mark, &lines);
            let is_sure = matches!(place, Place::Sure(_)) && !mark.is_alternate;
            (old, !is_sure || old < mark.finished.len())
        }
        Some(_) => (0, true),
    };
    // A cursor that has moved up takes nothing back.
    let given = lines.get(old).map_or(screen.end(), |line| line.rows.start);
    let next = screen.unfinished().max(given);
    let last = match screen.shape.is_alternate {
        true => lines.iter().rfind(|it| !it.text.is_empty()).map_or(0, |line| line.rows.end),
        false => next,
    };
    let new = lines[old..].iter().take_while(|line| line.rows.end <= last);
    Finished {
        text: new.flat_map(|it| it.text.iter().chain(b"\n")).copied().collect(),
        is_lost,
        next,
    }
}

/// What a wait searches.
#[derive(Default)]
pub(super) struct Unseen {
    pub text: Vec<u8>,
    /// For each of its lines, the row after it.
    pub ends: Vec<u32>,
}

/// The lines that were not there at the mark, counting repeats, the unfinished one included.
pub(super) fn unseen_since(mark: &Mark, place: Place, screen: &Screen) -> Unseen {
    let mut lines = screen.lines(match place {
        _ if screen.shape.is_alternate => screen.shape.history,
        Place::Sure(base) | Place::Guessed(base) => base,
        Place::Dropped => 0,
        Place::Reflowed => screen.shape.history,
    });
    let is_in_place = matches!(place, Place::Sure(_) | Place::Guessed(_))
        && !(screen.shape.is_alternate || mark.is_alternate);
    let same = if is_in_place { unchanged(mark, &lines) } else { 0 };
    let mut old = [&mark.finished[same..], &mark.below].concat();
    let mut take =
        |digest| old.iter().position(|it| *it == digest).map(|at| old.remove(at)).is_some();
    lines.drain(..same);
    if let Some(line) = lines.first_mut().filter(|_| is_in_place && same == mark.finished.len())
        && let Some((begun, rest)) = line.text.split_at_checked(mark.begun.0 as usize)
        && !begun.is_empty()
        && short_digest(begun) == mark.begun.1
    {
        line.text = rest;
        take(mark.begun.1);
    }
    // Whatever is left of a dropped mark's lines is at the very top.
    let mut may_be_old = true;
    lines.retain(|line| {
        let is_old = may_be_old && !line.text.is_empty() && take(line.digest());
        may_be_old &= is_old || place != Place::Dropped || mark.below.len() > 1;
        !is_old
    });
    lines.drain(..mark.echo.lines_in(lines.iter().map(|line| line.text)));

    let (cursor, unfinished) = (screen.cursor_row(), screen.unfinished());
    while lines
        .pop_if(|it| it.rows.end > unfinished && (it.text.is_empty() || screen.shape.is_closed))
        .is_some()
    {}
    let mut unseen = Unseen::default();
    for (index, line) in lines.iter().enumerate() {
        unseen.text.extend(line.text);
        if line.rows.contains(&cursor) && !line.text.is_empty() {
            unseen.text.extend(std::iter::repeat_n(b' ', screen.spaces_before_cursor()));
        }
        if index + 1 < lines.len() || line.rows.end <= unfinished {
            unseen.text.push(b'\n');
        }
        unseen.ends.push(line.rows.end);
    }
    unseen
}

/// The screen as a wait would search it.
pub(crate) fn searchable(screen: &Screen) -> Vec<u8> {
    unseen_since(&mark_at(screen, Cut::Top), Place::Sure(screen.shape.history), screen).text
}

/// The same place after the lines were wrapped anew, as well as that can be told.
pub(super) fn rebased(mark: &Mark, screen: &Screen) -> Mark {
    let below = [&mark.finished[..], &mark.below].concat();
    // A wider screen may show rows again that were in the history. They come before all of these.
    let lines = screen.lines(screen.shape.history);
    let first = lines.iter().find(|it| !it.text.is_empty() && below.contains(&it.digest()));
    Mark {
        below,
        echo: mark.echo,
        ..mark_at(screen, first.map_or(Cut::Top, |it| Cut::Before(it.rows.start)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::watch::screen::Shape;

    const WIDTH: usize = 8;
    const HEIGHT: usize = 5;

    /// A grid that scrolls and drops history as tmux's does. Each row says whether it wraps.
    struct Grid {
        rows: Vec<(Vec<u8>, bool)>,
        limit: usize,
    }

    impl Grid {
        fn new(limit: usize) -> Self {
            Self { rows: vec![(Vec::new(), false)], limit }
        }

        fn print(&mut self, text: &str) {
            for byte in text.bytes() {
                let last = self.rows.last_mut().unwrap();
                last.1 = byte != b'\n' && last.0.len() == WIDTH;
                if last.1 || byte == b'\n' {
                    if self.rows.len() >= self.limit + HEIGHT {
                        self.rows.drain(..(self.limit / 10).max(1));
                    }
                    self.rows.push((Vec::new(), false));
                }
                self.rows.last_mut().unwrap().0.extend((byte != b'\n').then_some(byte));
            }
        }

        fn screen(&self) -> Screen {
            let mut rows = self.rows.clone();
            rows.resize(rows.len().max(HEIGHT), (Vec::new(), false));
            let history = rows.len() - HEIGHT;
            let shape = Shape {
                history: history as u32,
                limit: self.limit as u32,
                width: WIDTH as u32,
                height: HEIGHT as u32,
                cursor_x: self.rows.last().unwrap().0.len() as u32,
                cursor_y: (self.rows.len() - 1 - history) as u32,
                ..Shape::default()
            };
            let capture = |join: bool| -> Vec<u8> {
                let row = |(text, wraps): &(Vec<u8>, bool)| {
                    [&text[..], if join && *wraps { b"" } else { b"\n" }].concat()
                };
                rows.iter().flat_map(row).collect()
            };
            Screen::new(1, shape, u32::MAX, &capture(false), capture(true))
        }

        fn unseen(&self, mark: &Mark) -> String {
            let screen = self.screen();
            String::from_utf8(unseen_since(mark, locate(mark, &screen).unwrap(), &screen).text)
                .unwrap()
        }
    }

    /// Prints each burst and reads. Gives the text and the loss of each reading.
    fn readings(limit: usize, bursts: &[String]) -> Vec<(String, bool)> {
        let mut grid = Grid::new(limit);
        let mut mark = mark_at(&grid.screen(), Cut::Before(0));
        let read = |burst: &String| {
            grid.print(burst);
            let screen = grid.screen();
            let new = finished_since(Some((&mark, locate(&mark, &screen).unwrap())), &screen);
            mark = mark_at(&screen, Cut::Before(new.next)).to_string().parse().unwrap();
            (String::from_utf8(new.text).unwrap(), new.is_lost)
        };
        bursts.iter().map(read).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 500,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn distinct_lines_come_once_and_are_lost_only_if_they_do_not_fit(
            bursts in vec(vec(0..20usize, 0..60), 1..12)
        ) {
            let mut numbers = 0..;
            let mut line = |padding: &usize| format!("{}{}\n", numbers.next().unwrap(), "x".repeat(*padding));
            let bursts: Vec<String> = bursts.iter().map(|it| it.iter().map(&mut line).collect()).collect();
            for (burst, (text, is_lost)) in bursts.iter().zip(readings(100, &bursts)) {
                let rows: usize = burst.lines().map(|line| line.len().div_ceil(WIDTH)).sum();
                let is_right = if is_lost { rows > 60 } else { text == *burst };
                prop_assert!(is_right, "{burst:?} {text:?}");
            }
        }

        #[test]
        fn repeating_lines_are_never_skipped_or_doubled_in_silence(
            period in 1..30usize, counts in vec(0..250usize, 1..12)
        ) {
            let mut lines = (0..period).cycle().map(|number| format!("{number}\n"));
            let bursts: Vec<String> = counts.iter().map(|it| lines.by_ref().take(*it).collect()).collect();
            for (burst, (text, is_lost)) in bursts.iter().zip(readings(100, &bursts)) {
                prop_assert!(is_lost || text == *burst, "{burst:?} {text:?}");
            }
        }
    }

    #[test]
    fn a_wait_sees_the_next_prompt_and_not_the_last() {
        let mut grid = Grid::new(100);
        grid.print("Done\n> ");
        let screen = grid.screen();
        let (after, before) = (mark_at(&screen, Cut::AfterAll), mark_at(&screen, Cut::Before(1)));
        assert_eq!((grid.unseen(&after), grid.unseen(&before)), (String::new(), "> ".into()));
        grid.print("go\nDone\n> ");
        assert_eq!(grid.unseen(&after), " go\nDone\n> ");
    }

    #[test]
    fn lines_that_are_redrawn_elsewhere_count_as_old_once_each() {
        let mut grid = Grid::new(100);
        grid.print("a\nDone\n");
        let mark = mark_at(&grid.screen(), Cut::AfterAll);
        grid = Grid::new(100);
        grid.print("b\nDone\na\nDone\n");
        assert_eq!(grid.unseen(&mark), "b\nDone\n");
    }
}
