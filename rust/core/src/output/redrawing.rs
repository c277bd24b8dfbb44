//! Separates the new lines after a mark from old lines that were only redrawn. Pure.
//!
//! A program may redraw in place, or erase the screen and paint it again. Erasing scrolls the
//! screen into the history as it is, so a repainting shows as two similar screenfuls, one after the
//! other.

use foldhash::HashSet;

use super::mark::Mark;
use super::matching::Location;
use super::past::mask_of;
use super::screen::{Line, Screen, short_digest};

/// A screen of fewer lines than this is as likely to be printed again as to be repainted.
const DISTINCT_SCREEN: usize = 3;

pub(crate) struct RedrawFilter<'a> {
    mark: &'a Mark,
    place: Location,
    screen: &'a Screen,
    /// The lines of the marked screen that have not been seen again in the history.
    pub left_below: Vec<u32>,
    /// The row after the last repainting of the marked screen.
    pub repaints_end: u32,
    /// Some lines were dropped as a repainting, but may really have been printed a second time.
    pub has_doubt: bool,
}

impl<'a> RedrawFilter<'a> {
    pub fn of(mark: &'a Mark, place: Location, screen: &'a Screen) -> Self {
        Self { mark, place, screen, left_below: Vec::new(), repaints_end: 0, has_doubt: false }
    }

    pub fn drop_old(&mut self, lines: &mut Vec<Line<'_>>) {
        let Self { mark, place, screen, .. } = *self;
        let blank = short_digest(b"");
        let written = |from: usize| -> Vec<u32> {
            mark.finished[from..]
                .iter()
                .chain(&mark.below)
                .copied()
                .filter(|it| *it != blank)
                .collect()
        };
        let (mut old, mut is_old) = (written(place.same), vec![false; lines.len()]);
        let (redrawn, mask) = place.redrawn;
        for (line, is_old) in lines.iter().zip(&mut is_old).take(redrawn) {
            *is_old = mask_of(line.digest()) & !mask == 0;
        }
        self.find_repaints(lines, &old, &written(0), &mut is_old);

        let is_in_place = place.base.is_some() && place.same == mark.finished.len();
        let mut is_only_begun = false;
        if let Some(line) = lines.first_mut().filter(|_| is_in_place && mark.is_behind_begun)
            && let Some((begun, rest)) = line.text.split_at_checked(mark.begun.0 as usize)
            && !begun.is_empty()
            && short_digest(begun) == mark.begun.1
        {
            (line.text, is_only_begun) = (rest, rest.is_empty());
            take(&mut old, mark.begun.1);
        }
        // Erasing the screen breaks a line that began in the history in two.
        for at in 1..lines.len().min(mark.finished.len() - place.same + 1) {
            let (head, tail) = (&lines[at - 1], &lines[at]);
            let whole = [head.text, head.blanks.unwrap_or_default(), tail.text].concat();
            if whole.len() > head.text.len().max(tail.text.len())
                && take(&mut old, short_digest(&whole))
            {
                is_old[at - 1..=at].fill(true);
            }
        }
        // If output has overflowed the history, what is left of the marked screen is at the very
        // top.
        let is_flooded =
            place.start == 0 && screen.shape.may_have_dropped() && !screen.shape.is_alternate;
        let reach = if is_flooded { old.len() } else { lines.len() };
        self.left_below = old.clone();
        for (line, is_old) in lines.iter().zip(&mut is_old).take(reach) {
            if !old.is_empty()
                && !*is_old
                && let Some(digest) = [line.digest(), short_digest(line.text)]
                    .into_iter()
                    .find(|digest| take(&mut old, *digest))
            {
                *is_old = true;
                if line.rows.end <= screen.top() {
                    take(&mut self.left_below, digest);
                }
            }
        }
        // Keep the unfinished line even if it has gained no text, because its newline is new.
        is_old.iter_mut().take(is_only_begun.into()).for_each(|it| *it = true);
        self.find_later_repaints(&mut is_old);
        is_old.iter_mut().take(is_only_begun.into()).for_each(|it| *it = false);
        let mut is_old = is_old.into_iter();
        lines.retain(|_| is_old.next() == Some(false));
    }

    /// Whether the lines with the digests `like`, which appear again from `row` on, are more likely
    /// a repainting than output that repeats itself.
    fn is_repaint(&self, row: u32, like: &[u32], is_screenful: bool) -> bool {
        let is_varied = 2 * like.iter().collect::<HashSet<_>>().len() > like.len();
        let (top, shape) = (self.screen.top(), self.screen.shape);
        let has_not_scrolled = shape.cursor_y + 1 < shape.height;
        let is_distinct = is_varied && like.len() >= DISTINCT_SCREEN;
        row <= top && (has_not_scrolled || (is_distinct && is_screenful))
    }

    /// Finds repaintings of the marked screen. A repainting has most of that screen's lines, in
    /// order.
    fn find_repaints(
        &mut self,
        lines: &[Line<'_>],
        rest: &[u32],
        all: &[u32],
        is_old: &mut [bool],
    ) {
        let mut written = lines.iter().enumerate().filter(|(_, it)| !it.text.is_empty());
        let mut end = self.place.start;
        for digest in rest {
            match written.next() {
                Some((_, line)) if line.digest() == *digest => end = line.rows.end,
                _ => return,
            }
        }
        while self.is_repaint(end, all, true) {
            let frame: Vec<_> = written.by_ref().take(all.len()).collect();
            let known: Vec<_> = frame.iter().filter(|it| all.contains(&it.1.digest())).collect();
            let mut order = all.iter();
            let is_alike = 2 * known.len() > all.len()
                && known.iter().all(|it| order.any(|was| *was == it.1.digest()));
            // Require the marked prompt too. A command that only prints the same as the last one is
            // followed by a different prompt.
            let (length, begun) = self.mark.begun;
            let has_prompt = length == 0
                || frame
                    .iter()
                    .any(|it| it.1.text.get(..length as usize).map(short_digest) == Some(begun));
            if !(is_alike && has_prompt) {
                return;
            }
            known.iter().for_each(|it| is_old[it.0] = true);
            end = frame.last().map_or(end, |it| it.1.rows.end);
            (self.repaints_end, self.has_doubt) = (end, true);
        }
    }

    /// Finds exact repaintings of a screen that had new lines below some of the old ones.
    fn find_later_repaints(&mut self, is_old: &mut [bool]) {
        let Self { mark, place, screen, .. } = *self;
        if screen.shape.is_alternate {
            return;
        }
        let (lines, height) = (screen.lines(place.base.unwrap_or(0)), screen.shape.height as usize);
        let before = lines.len().saturating_sub(is_old.len());
        let (mut flags, mut last_old) = ([&vec![true; before], &*is_old].concat(), 0);
        // A shell's cursor is on its prompt. Another program's cursor is on a blank row, which does
        // not scroll into the history.
        let full = screen.shape.height - u32::from(mark.begun.0 == 0);
        let mut at = 1;
        while at < lines.len().min(last_old + height + 1).min(flags.len()) {
            last_old = if flags[at - 1] { at - 1 } else { last_old };
            let row = lines[at].rows.start;
            let start = (at.saturating_sub(height)..=last_old).find(|&start| {
                let (shown, again) = (&lines[start..at], lines.get(at..2 * at - start));
                let is_screenful =
                    (full..=screen.shape.height).contains(&(row - shown[0].rows.start));
                again.is_some_and(|it| {
                    it.iter().zip(shown).all(|(one, other)| one.text == other.text)
                }) && self.is_repaint(
                    row,
                    &Vec::from_iter(shown.iter().map(Line::digest)),
                    is_screenful,
                )
            });
            if let Some(start) = start {
                (start..at).for_each(|line| flags[line + at - start] |= flags[line]);
                self.repaints_end = self.repaints_end.max(lines[2 * at - start - 1].rows.end);
                self.has_doubt = true;
            }
            at += 1;
        }
        is_old.copy_from_slice(&flags[before..]);
    }
}

/// Removes one occurrence of `digest` from `lines`. Returns false if there is none.
fn take(lines: &mut Vec<u32>, digest: u32) -> bool {
    lines.iter().position(|it| *it == digest).map(|at| lines.remove(at)).is_some()
}
