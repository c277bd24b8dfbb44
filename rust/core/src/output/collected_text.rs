//! The text that a wait searches: what the pane has printed since the wait's mark. Pure.
//!
//! Lines that have scrolled into the history can no longer change. A [`CollectedText`] keeps those
//! lines and moves its mark past them, so that each capture needs only the rows that are new.

use super::mark::Mark;
use super::marking::{Cut, based_at, mark_at};
use super::matching::Location;
use super::redrawing::RedrawFilter;
use super::screen::{Line, Screen};
use crate::limits;

/// The mark is moved once this many new lines are in the history.
const WORTH_MOVING: usize = 32;

#[derive(Default)]
pub(crate) struct CollectedText {
    pub mark: Mark,
    /// Keep trailing spaces, and keep lines that look like old ones that were redrawn.
    is_verbatim: bool,
    text: Vec<u8>,
    /// How many bytes of `text` come before the mark. `had_loss` says whether any output before the
    /// mark was missed.
    kept: usize,
    had_loss: bool,
    is_lost: bool,
    /// For each line after the mark: the offset in `text` at which it ends, and the row after it.
    ends: Vec<(usize, u32)>,
    /// A new mark at the top of the screen, if enough lines have scrolled to make a move
    /// worthwhile.
    next: Option<Mark>,
}

impl CollectedText {
    pub fn new(mark: Mark, is_verbatim: bool) -> Self {
        Self { mark, is_verbatim, ..Self::default() }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Whether some output since the first mark could not be seen.
    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    /// Updates the text from `screen`, on which the mark was found at `place`.
    pub fn follow(&mut self, place: Location, screen: &Screen) {
        let (mark, top) = (&self.mark, screen.top());
        self.is_lost = self.had_loss || !place.is_exact(mark, screen);
        let mut lines = screen.main_lines(place.start);
        lines.extend(screen.alternate_lines());

        let mut redraws = RedrawFilter::of(mark, place, screen);
        if !self.is_verbatim {
            redraws.drop_old(&mut lines);
        }
        let echo = mark.echo.lines_in(lines.iter().map(|line| line.text));
        lines.drain(..echo);
        self.is_lost |= redraws.has_doubt;

        let is_settled = |line: &&Line<'_>| line.rows.end <= top;
        let is_worth_moving = lines.iter().take_while(is_settled).count() >= WORTH_MOVING;
        self.next = (is_worth_moving && !screen.shape.is_alternate && redraws.repaints_end <= top)
            .then(|| Mark {
                below: redraws.left_below,
                echo: if echo > 0 { Default::default() } else { mark.echo },
                ..mark_at(screen, Cut::Top, Some(mark))
            });
        if echo > 0 {
            self.kept = 0;
        }
        self.write(lines, screen);
        // This capture has the whole history, so renew the mark from it. A capture of the last rows
        // is then enough next time.
        if let Some(base) = place.base.filter(|base| screen.first == 0 && *base <= top) {
            self.mark = based_at(base, std::mem::take(&mut self.mark), screen, None);
            self.had_loss |= !place.is_sure;
        }
    }

    fn write(&mut self, mut lines: Vec<Line<'_>>, screen: &Screen) {
        let (cursor, unfinished) = (screen.cursor_row(), screen.unfinished());
        let is_void = |it: &mut Line<'_>| {
            it.rows.end > unfinished && (it.text.is_empty() || screen.shape.is_closed)
        };
        while lines.pop_if(is_void).is_some() {}
        self.text.truncate(self.kept);
        self.ends.clear();
        for (index, line) in lines.iter().enumerate() {
            let is_last = index + 1 == lines.len();
            self.text.extend(line.text);
            if line.rows.contains(&cursor) && !line.text.is_empty() && line.blanks.is_some() {
                self.text.extend(screen.blanks_before_cursor());
            } else if self.is_verbatim && !screen.shape.pads_rows {
                self.text.extend(line.blanks.unwrap_or_default());
            }
            if !is_last || line.rows.end <= unfinished {
                self.text.push(b'\n');
            }
            self.ends.push((self.text.len(), line.rows.end));
        }
    }

    /// Keeps the lines that have scrolled into the history, and moves the mark past them. Returns
    /// whether it moved. [`Self::mark_after`] cannot point into those lines afterwards.
    pub fn advance(&mut self) -> bool {
        let Some(next) = self.next.take() else { return false };
        let settled = self.ends.partition_point(|(_, row)| *row <= next.base);
        self.kept = self.ends.drain(..settled).next_back().map_or(self.kept, |(end, _)| end);
        (self.mark, self.had_loss) = (next, self.is_lost);
        if self.kept > limits::WAITED_TEXT {
            let excess = self.kept - limits::WAITED_TEXT / 2;
            let excess =
                memchr::memchr(b'\n', &self.text[excess..]).map_or(0, |it| excess + it + 1);
            self.text.drain(..excess);
            self.ends.iter_mut().for_each(|(end, _)| *end -= excess);
            (self.kept, self.had_loss) = (self.kept - excess, true);
        }
        true
    }

    /// Returns a mark just after the line that holds the byte at `offset`.
    pub fn mark_after(&self, offset: usize, screen: &Screen) -> Mark {
        let cut = match self.ends.get(self.ends.partition_point(|(end, _)| *end <= offset)) {
            _ if offset < self.kept => return self.mark.clone(),
            Some(&(_, row)) if row <= screen.unfinished() => Cut::Before(row),
            _ => Cut::AfterAll,
        };
        mark_at(screen, cut, Some(&self.mark))
    }
}

/// Returns the visible screen's text in the form in which a wait searches it.
pub(crate) fn searchable(screen: &Screen) -> Vec<u8> {
    let mut collected = CollectedText::default();
    collected.write(screen.lines(screen.shape.history), screen);
    collected.text
}
