//! Finding a mark on a screen. Pure.
//!
//! tmux drops old rows, rewraps lines, and lets a program redraw whatever is on the screen. Only
//! the order of the unwrapped lines survives that. So the mark's lines are tried at each position
//! in the lines that tmux holds. A location is sure if nothing can have moved the mark, or if the
//! mark fits in only one place, and too well for chance. A capture of the last rows is enough when
//! it shows that the mark has not moved.
//!
//! A line's surprise measures how rare it is among the lines that tmux holds, in bits.

use std::ops::Range;

use foldhash::HashMap;

use super::mark::Mark;
use super::marking::{ANCHOR, anchor, fold, row_digests};
use super::past::{RollingHashes, Stretch};
use super::screen::{Line, Screen, short_digest};

/// A fit of `ENOUGH_LINES` lines outranks shorter ones. A mark that has moved is sure only if its
/// fit has `ENOUGH_BITS` bits of surprise, and has `FEWEST_LINES` lines or all of the mark's.
const ENOUGH_LINES: usize = 16;
const FEWEST_LINES: usize = 6;
const ENOUGH_BITS: f64 = 32.0;
/// A fit with more than `LONG` lines, or with `SOME_BITS` bits of surprise, may include a line that
/// cannot be checked.
const LONG: usize = 128;
const SOME_BITS: f64 = 24.0;
/// Rows with fewer different texts than this may be found again by accident.
const VARIED: usize = 4;

/// Where a mark was found on a later screen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Location {
    /// Everything before this row was already there when the mark was made. If several places fit,
    /// this is the last of them.
    pub start: u32,
    /// The row at which the mark's base is now, if the lines before it are unchanged.
    pub base: Option<u32>,
    /// How many of the mark's finished lines come before `start`.
    pub same: usize,
    /// How many lines from `start` on may be redrawn lines of the mark's past, and the mask of
    /// those old lines.
    pub redrawn: (usize, u32),
    /// No other place is possible.
    pub is_sure: bool,
}

impl Location {
    /// Whether the lines from `start` on are exactly those that came after the mark.
    pub fn is_exact(&self, mark: &Mark, screen: &Screen) -> bool {
        let is_alternate = mark.is_alternate || screen.shape.is_alternate;
        self.is_sure && self.same == mark.finished.len() && !is_alternate
    }
}

/// The capture is too short to locate the mark, and must go back as far as this row.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct NeedsRow(pub u32);

/// Whether the rows before `base` are varied enough to identify it, as long as no row is dropped.
pub(crate) fn is_varied(screen: &Screen, base: u32) -> bool {
    let mut rows = anchor(screen, base);
    rows.sort_unstable();
    rows.dedup();
    rows.len() >= VARIED
}

pub(crate) fn locate(mark: &Mark, screen: &Screen) -> Result<Location, NeedsRow> {
    if screen.first == 0 {
        return Ok(by_rows(mark, screen).unwrap_or_else(|| by_all_or_nearest_lines(mark, screen)));
    }
    let reach = mark.base.saturating_sub(ANCHOR);
    if screen.shape.width != mark.width || mark.base > screen.top() {
        return Err(NeedsRow(0));
    }
    if screen.first > reach {
        return Err(NeedsRow(reach));
    }
    let is_unmoved = fold(anchor(screen, mark.base)) == mark.anchor
        && is_varied(screen, mark.base)
        && (!screen.shape.may_have_dropped() || screen.oldest == Some(mark.top));
    if is_unmoved { Ok(at_base(mark, screen, mark.base, true)) } else { Err(NeedsRow(0)) }
}

fn at_base(mark: &Mark, screen: &Screen, base: u32, is_sure: bool) -> Location {
    let lines = screen.main_lines(base);
    let same = lines.iter().zip(&mark.finished).take_while(|(it, was)| it.has_digest(**was));
    let (same, start) = same.fold((0, base), |(count, _), (it, _)| (count + 1, it.rows.end));
    Location { start, base: Some(base), same, redrawn: (0, 0), is_sure }
}

/// Locates a mark of version 1, which has only a digest of the rows just before its base.
fn by_rows(mark: &Mark, screen: &Screen) -> Option<Location> {
    if !mark.past.is_empty() || mark.base == 0 || mark.width != screen.shape.width {
        return None;
    }
    let (rows, length) = (row_digests(screen, 0..screen.end()), mark.base.min(ANCHOR));
    let fitting = rows.windows(length as usize).zip(length..);
    let bases: Vec<_> =
        fitting.filter(|it| fold(it.0.iter().copied()) == mark.anchor).map(|it| it.1).collect();
    let base = *bases.iter().rfind(|base| **base <= mark.base)?;
    let is_unmoved = base == mark.base && !screen.shape.may_have_dropped();
    Some(at_base(mark, screen, base, is_unmoved || (bases.len() == 1 && is_varied(screen, base))))
}

/// The result of comparing a mark's stretches with the lines that tmux holds, at one position.
struct Fit {
    /// The index of the line at the mark's base. It is negative if that line has been dropped.
    base: isize,
    /// The lines that match the mark's stretches.
    lines: Range<usize>,
    /// The first stretch that does not fit, or one past the last.
    misfit: usize,
    /// The fit assumes that the oldest line is the end of one whose first rows were dropped.
    has_fragment: bool,
}

fn fit(stretches: &[Stretch], past: usize, hashes: &RollingHashes, base: isize) -> Fit {
    let (mut end, mut lines, mut has_fragment) = (base - past as isize, 0..0, false);
    let misfit = stretches.iter().position(|stretch| {
        let start = end;
        end += stretch.lines as isize;
        if start >= 0 && hashes.has(start as usize, stretch) {
            lines = if lines.is_empty() { start as usize } else { lines.start }..end as usize;
            return false;
        }
        has_fragment |= start <= 0 && end > 0 && !hashes.may_have_oldest(stretch);
        end > 0 && !(start <= 0 && hashes.may_begin_in(end as usize, stretch))
    });
    Fit { base, lines, misfit: misfit.unwrap_or(stretches.len()), has_fragment }
}

/// The best location for a mark, and the evidence for it.
#[derive(Default)]
struct Candidate {
    place: Location,
    /// The surprise of the lines that fit, plus a little for each line, because a repeated line has
    /// no surprise.
    evidence: f64,
    /// The evidence is too strong to be chance.
    is_firm: bool,
}

/// Locates a mark by all of its lines, or by only the nearest ones if those fit better.
///
/// tmux may alter a line when it rewraps it, and one altered line spoils its whole stretch.
fn by_all_or_nearest_lines(mark: &Mark, screen: &Screen) -> Location {
    let by_all = by_lines(mark, screen);
    let has_whole_past = by_all.place.base.is_some();
    if by_all.place.is_sure || (by_all.is_firm && has_whole_past) {
        return by_all.place;
    }
    let by_nearest = |most: u32| {
        let mut count = 0;
        let far = mark.past.iter().rposition(|it| {
            count += it.lines;
            count > most
        })?;
        let near = Mark { past: mark.past[far + 1..].into(), is_whole: false, ..mark.clone() };
        let Candidate { place, evidence, is_firm } = by_lines(&near, screen);
        let is_better = !has_whole_past || evidence > by_all.evidence;
        let is_sure = place.is_sure && mark.width != screen.shape.width;
        (is_firm && is_better && place.start > by_all.place.start)
            .then_some(Location { is_sure, ..place })
    };
    [64, 8].into_iter().find_map(by_nearest).unwrap_or(by_all.place)
}

fn by_lines(mark: &Mark, screen: &Screen) -> Candidate {
    let lines = screen.main_lines(0);
    let digests: Vec<_> = lines.iter().map(Line::digest).collect();
    let row = |line: usize| lines.get(line).map_or(screen.end(), |it| it.rows.start);
    let finished = mark.finished.iter().map(|line| Stretch::of(*line));
    let stretches: Vec<_> = mark.past.iter().copied().chain(finished).collect();
    let past = mark.past.iter().map(|it| it.lines as usize).sum::<usize>();
    let (hashes, all) = (RollingHashes::new(&digests), past + mark.finished.len());

    let mut counts = HashMap::<u32, u32>::default();
    digests.iter().for_each(|line| *counts.entry(*line).or_default() += 1);
    let has_rare_line = |fit: &Fit| {
        let own = &digests[fit.lines.clone()];
        own.len() >= ENOUGH_LINES / 2 && own.iter().any(|line| counts[line] == 1)
    };
    let bits = surprises(&digests, &counts);
    let surprise = |fit: &Fit| bits[fit.lines.end] - bits[fit.lines.start];

    // Compares a fit's position with the mark's old one, since a line only ever moves up. `None` if
    // the old position is unknown.
    let against_old_place = |fit: &Fit| match mark.is_whole {
        true => Some(fit.base.cmp(&(past as isize))),
        false if mark.width != screen.shape.width => None,
        false => Some(row(fit.base.max(0) as usize).cmp(&mark.base)),
    };
    let is_unmoved = |fit: &Fit| {
        against_old_place(fit).is_some_and(|it| it.is_eq())
            && fit.lines.start as isize == fit.base - past as isize
    };
    let is_complete = |fit: &Fit| fit.misfit == stretches.len();
    let is_strong = |fit: &Fit| fit.lines.len() >= ENOUGH_LINES.min(all) || is_unmoved(fit);
    let is_trusting = |fit: &Fit| {
        let hides_lines = fit.lines.start > 0 || fit.misfit < mark.past.len();
        let is_likely = fit.lines.len() >= ENOUGH_LINES && screen.shape.may_have_dropped();
        fit.has_fragment || (hides_lines && !is_likely && mark.is_whole)
    };
    let fits: Vec<_> = (-(mark.finished.len() as isize)..=lines.len() as isize)
        .map(|base| fit(&stretches, past, &hashes, base))
        .filter(|fit| !fit.lines.is_empty() || (all == 0 && fit.base >= 0))
        .collect();
    let possible = fits.iter().filter(|fit| {
        against_old_place(fit).is_none_or(|it| it.is_le())
            && (is_strong(fit) || fit.misfit >= mark.past.len())
            && (!is_trusting(fit)
                || fit.lines.len() > LONG
                || surprise(fit) >= SOME_BITS
                || has_rare_line(fit))
    });
    let Some(best) = possible.max_by_key(|it| (is_strong(it), it.lines.end, is_complete(it)))
    else {
        return Candidate::default();
    };

    let least = ENOUGH_LINES.min(best.lines.len() / 2);
    let is_rival = |it: &Fit| it.base != best.base && is_complete(it) && it.lines.len() >= least;
    // In a grid that is hardly longer than a screen, a second fit would have no room to show.
    let has_room = screen.end() >= 2 * (ANCHOR + mark.finished.len() as u32);
    let is_alone = is_complete(best)
        && (has_room || !screen.shape.may_have_dropped())
        && !fits.iter().any(is_rival);
    let is_sure = match is_unmoved(best) {
        true if !has_its_beginning(mark, &digests[best.lines.clone()], &lines) => false,
        true => is_alone || !may_have_dropped(mark, screen, &lines),
        // The fit must include lines before the base, since the screen's own lines survive when the
        // history is erased.
        false => {
            (is_alone
                && (is_strong(best) || best.lines.len() >= FEWEST_LINES)
                && (best.lines.start as isize) < best.base)
                && surprise(best) >= ENOUGH_BITS
        }
    };
    let redrawn = mark.past.get(best.misfit..).unwrap_or_default();
    let place = Location {
        start: row(best.lines.end),
        base: usize::try_from(best.base).ok().filter(|_| redrawn.is_empty()).map(row),
        same: best.misfit.saturating_sub(mark.past.len()),
        redrawn: redrawn
            .iter()
            .fold((0, 0), |sum, it| (sum.0 + it.lines as usize, sum.1 | it.mask)),
        is_sure: is_sure && redrawn.is_empty(),
    };
    // After a change of width, an altered line is a likelier cause of a poor fit than chance.
    let is_telling = has_rare_line(best) || (!mark.is_whole && mark.width != screen.shape.width);
    let is_firm = surprise(best) >= ENOUGH_BITS || (is_strong(best) && is_telling);
    Candidate { place, evidence: surprise(best) + best.lines.len() as f64 / 8.0, is_firm }
}

/// Checks a mark that was made before the pane had finished any text. Only its unfinished line can
/// show that nothing was erased since.
fn has_its_beginning(mark: &Mark, old: &[u32], lines: &[Line<'_>]) -> bool {
    let (length, digest) = mark.begun;
    let start = || lines.get(old.len())?.text.get(..length as usize).map(short_digest);
    length == 0 || old.iter().any(|it| *it != short_digest(b"")) || start() == Some(digest)
}

/// Whether tmux may have dropped rows, given that lines took more rows if the pane was narrower
/// when the mark was made.
fn may_have_dropped(mark: &Mark, screen: &Screen, lines: &[Line<'_>]) -> bool {
    let mut shape = screen.shape;
    if mark.width < shape.width {
        let rows = lines.iter().map(|it| it.text.len().div_ceil(mark.width as usize).max(1));
        shape.history =
            shape.history.max((rows.sum::<usize>() as u32).saturating_sub(shape.height));
    }
    shape.may_have_dropped()
}

/// Returns running totals of the lines' surprise, in bits. Item `n` covers the first `n` lines.
fn surprises(digests: &[u32], counts: &HashMap<u32, u32>) -> Vec<f64> {
    let (mut sums, all) = (vec![0.0], digests.len() as f64);
    for (index, line) in digests.iter().enumerate() {
        let is_repeated = digests[..index].last() == Some(line);
        sums.push(
            sums[index] + if is_repeated { 0.0 } else { (all / f64::from(counts[line])).log2() },
        );
    }
    sums
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::output::collected_text::CollectedText;
    use crate::output::marking::{Cut, mark_at};
    use crate::output::reading::finished_from;
    use crate::output::screen::Shape;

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
            let (screen, mut collected) = (self.screen(), CollectedText::new(mark.clone(), false));
            collected.follow(locate(mark, &screen).unwrap(), &screen);
            String::from_utf8(collected.text().into()).unwrap()
        }
    }

    /// Prints each burst and reads it. Returns each reading's text, and whether it reported a loss.
    fn readings(limit: usize, bursts: &[String]) -> Vec<(String, bool)> {
        let mut grid = Grid::new(limit);
        let mut mark = mark_at(&grid.screen(), Cut::Before(0), None);
        let read = |burst: &String| {
            grid.print(burst);
            let screen = grid.screen();
            let place = locate(&mark, &screen).unwrap();
            let (new, is_lost) =
                (finished_from(place.start, &screen), !place.is_exact(&mark, &screen));
            mark = mark_at(&screen, Cut::Before(new.next), None).to_string().parse().unwrap();
            (String::from_utf8(new.text).unwrap(), is_lost)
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
        let (after, before) =
            (mark_at(&screen, Cut::AfterAll, None), mark_at(&screen, Cut::Before(1), None));
        assert_eq!((grid.unseen(&after), grid.unseen(&before)), (String::new(), "> ".into()));
        grid.print("go\nDone\n> ");
        assert_eq!(grid.unseen(&after), " go\nDone\n> ");
    }

    #[test]
    fn lines_that_are_redrawn_elsewhere_count_as_old_once_each() {
        let mut grid = Grid::new(100);
        grid.print("a\nDone\n");
        let mark = mark_at(&grid.screen(), Cut::AfterAll, None);
        grid = Grid::new(100);
        grid.print("b\nDone\na\nDone\n");
        assert_eq!(grid.unseen(&mark), "b\nDone\n");
    }
}
