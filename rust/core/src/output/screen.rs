//! The rows that one capture of a pane holds, and the lines that they make. Pure.
//!
//! Rows are numbered from the oldest that tmux holds, so the first visible one is `history`.

use std::ops::Range;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::screen::view::View;
use crate::text::digest;

/// What tmux says of a pane's grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    pub history: u32,
    pub limit: u32,
    pub width: u32,
    pub height: u32,
    pub cursor_x: u32,
    pub cursor_y: u32,
    pub shows_cursor: bool,
    pub is_alternate: bool,
    /// Captured rows may end in spaces that nobody wrote, as on tmux 3.2.
    pub pads_rows: bool,
    /// The terminal is closed, so nothing more will come.
    pub is_closed: bool,
    /// The occupant lets tmux read all of its output before the terminal is closed.
    pub is_drained: bool,
    /// The last row is tmux's own notice that the pane is dead. tmux 3.2 does not report this.
    pub has_notice: bool,
}

impl Shape {
    /// The rows that tmux drops at a time once the history is full.
    pub fn step(&self) -> u32 {
        (self.limit / 10).max(1)
    }

    /// Whether the history is so long that tmux may have dropped rows from it.
    pub fn may_have_dropped(&self) -> bool {
        self.history + self.step() > self.limit
    }
}

#[derive(Clone, Debug)]
struct GridRow {
    text: Range<usize>,
    /// The line continues in the next row.
    wraps: bool,
}

/// An unwrapped line, without the spaces at its end.
#[derive(Clone, Debug)]
pub(crate) struct Line<'a> {
    pub rows: Range<u32>,
    pub text: &'a [u8],
    /// The spaces at the line's end. `None` for a line that the alternate screen hides.
    pub blanks: Option<&'a [u8]>,
    /// The text may hold padding. tmux 3.2 puts a space before a wide character that wraps, so the
    /// space moves when the width changes.
    may_be_padded: bool,
}

impl Line<'_> {
    pub fn digest(&self) -> u32 {
        if !self.may_be_padded || self.text.is_ascii() {
            return short_digest(self.text);
        }
        let mut kept = String::new();
        for letter in String::from_utf8_lossy(self.text).chars() {
            while letter.width() == Some(2) && kept.ends_with(' ') {
                kept.pop();
            }
            kept.push(letter);
        }
        short_digest(kept.as_bytes())
    }

    /// Whether `digest` is this line's. A mark of version 1 digested the text with its padding.
    pub fn has_digest(&self, digest: u32) -> bool {
        self.digest() == digest || (self.may_be_padded && short_digest(self.text) == digest)
    }
}

pub(crate) fn short_digest(text: &[u8]) -> u32 {
    let whole = digest(&[text.trim_ascii_end()]);
    (whole >> 32) as u32 ^ whole as u32
}

fn columns(text: &[u8]) -> usize {
    // Versions of tmux differ on whether a variation selector widens a symbol.
    let width = |part: &str| part.width().min(part.chars().filter_map(|it| it.width()).sum());
    let text = String::from_utf8_lossy(text);
    let parts = text.split('\t').map(width);
    parts.reduce(|column, part| column + 8 - column % 8 + part).unwrap_or(0)
}

/// The captured rows of a pane, from row `first` to the bottom of the screen.
#[derive(Clone, Debug, Default)]
pub(crate) struct Screen {
    /// A digest of the server, the pane and its pid.
    pub occupant: u64,
    pub shape: Shape,
    pub first: u32,
    /// A digest of the oldest rows of the history, if they were asked for.
    pub oldest: Option<u64>,
    /// The lines of the main screen, while the alternate one hides them.
    hidden: Vec<u8>,
    text: Vec<u8>,
    rows: Vec<GridRow>,
}

impl From<&Screen> for View {
    /// Converts the visible rows and the cursor. The fields about the terminal keep their defaults.
    fn from(screen: &Screen) -> Self {
        let shape = screen.shape;
        let rows = shape.history..screen.end().max(screen.cursor_row() + 1);
        let text = |row| String::from_utf8_lossy(screen.row_text(row)).trim_end().into();
        Self {
            rows: rows.map(text).collect(),
            width: shape.width as usize,
            history: shape.history as usize,
            column: shape.cursor_x as usize,
            row: shape.cursor_y as usize,
            shows_cursor: shape.shows_cursor,
            is_alternate: shape.is_alternate,
            ..Self::default()
        }
    }
}

impl Screen {
    /// Builds a screen from two captures that both start `depth` rows above the visible ones.
    ///
    /// `apart` has each row on its own line, and `joined` has wrapped rows joined. tmux does not
    /// mark the rows that wrap, so they are found by comparing the two.
    pub fn new(occupant: u64, shape: Shape, depth: u32, apart: &[u8], joined: Vec<u8>) -> Self {
        let first = shape.history.saturating_sub(depth);
        let count = (shape.history - first + shape.height) as usize;
        let (mut rows, mut at) = (Vec::with_capacity(count.min(apart.len() + 1)), 0);
        for row in apart.split(|&byte| byte == b'\n').take(count) {
            let rest = joined.get(at..).unwrap_or_default();
            let mut length =
                row.iter().zip(rest).take_while(|(ours, theirs)| ours == theirs).count();
            let line = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
            // If the captures disagree, a hook let the pane write between them.
            if length < row.trim_ascii_end().len() {
                length = line;
            }
            rows.push(GridRow { text: at..at + length, wraps: length < line });
            at = (at + length + usize::from(length == line)).min(joined.len());
        }
        Self { occupant, shape, first, oldest: None, hidden: Vec::new(), text: joined, rows }
    }

    /// Stores a capture of the main screen, with wrapped rows joined, while the alternate one is
    /// on.
    pub fn hide(&mut self, joined: &[u8]) {
        let begun = (self.top()..self.shape.history).map(|row| self.row_text(row));
        self.hidden = begun.chain([joined.trim_ascii_end()]).collect::<Vec<_>>().concat();
    }

    /// The first row of the screen's first line, which may have begun in the history.
    pub fn top(&self) -> u32 {
        self.line_start(self.shape.history)
    }

    /// One past the last row.
    pub fn end(&self) -> u32 {
        self.first + self.rows.len() as u32
    }

    fn row(&self, number: u32) -> Option<&GridRow> {
        self.rows.get(number.checked_sub(self.first)? as usize)
    }

    pub fn row_text(&self, number: u32) -> &[u8] {
        self.row(number).map_or(&[], |row| &self.text[row.text.clone()])
    }

    pub fn cursor_row(&self) -> u32 {
        self.shape.history + self.shape.cursor_y
    }

    /// The first row of the line that holds row `number`, or the first captured row if that is
    /// later.
    pub fn line_start(&self, number: u32) -> u32 {
        let goes_on = |row: &u32| self.row(*row).is_some_and(|row| row.wraps);
        (self.first..number).rev().take_while(goes_on).last().unwrap_or(number)
    }

    /// The lines from row `start` down.
    pub fn lines(&self, start: u32) -> Vec<Line<'_>> {
        let (mut lines, mut start) = (Vec::new(), start.max(self.first));
        for (row, number) in self.rows.iter().zip(self.first..).skip((start - self.first) as usize)
        {
            if !row.wraps || number + 1 == self.end() {
                let from = self.rows[(start - self.first) as usize].text.start;
                let whole = &self.text[from..row.text.end];
                let (text, blanks) = whole.split_at(whole.trim_ascii_end().len());
                let (rows, may_be_padded) = (start..number + 1, self.shape.pads_rows);
                lines.push(Line { rows, text, blanks: Some(blanks), may_be_padded });
                start = number + 1;
            }
        }
        lines
    }

    /// Returns the main screen's lines from row `start` down, even while the alternate screen hides
    /// them. Each hidden line counts as one row.
    pub fn main_lines(&self, start: u32) -> Vec<Line<'_>> {
        let (mut lines, top) = (self.lines(start), self.top());
        if self.shape.is_alternate {
            lines.retain(|line| line.rows.end <= top);
            let hidden = self.hidden.split_inclusive(|&byte| byte == b'\n').zip(top..);
            lines.extend(hidden.filter(|it| it.1 >= start).map(|(text, row)| Line {
                rows: row..row + 1,
                text: text.trim_ascii_end(),
                blanks: None,
                may_be_padded: self.shape.pads_rows,
            }));
        }
        lines
    }

    /// The lines of the alternate screen, if that is on.
    pub fn alternate_lines(&self) -> Vec<Line<'_>> {
        if self.shape.is_alternate { self.lines(self.shape.history) } else { Vec::new() }
    }

    /// Returns the blanks between the text of the cursor's line and the cursor, as after a prompt.
    /// A program may write spaces, or move the cursor over them. From 3.6 on, tmux keeps tabs.
    pub fn blanks_before_cursor(&self) -> Vec<u8> {
        let (cursor, column) = (self.cursor_row(), self.shape.cursor_x as usize);
        let row = self.row_text(cursor);
        let (text, written) = row.split_at(row.trim_ascii_end().len());
        let has_wrapped = text.is_empty() && self.line_start(cursor) < cursor;
        let above = if has_wrapped { self.row_text(cursor - 1) } else { &[] };
        let mut blanks = above[above.trim_ascii_end().len()..].to_vec();
        let mut width = columns(text);
        for &blank in written.iter().chain(std::iter::repeat(&b' ')) {
            if width >= column {
                break;
            }
            width += if blank == b'\t' { 8 - width % 8 } else { 1 };
            blanks.push(blank);
        }
        blanks
    }

    /// The row at which unfinished text starts. Once the terminal is closed, all text counts as
    /// finished, except tmux's notice that the pane is dead.
    pub fn unfinished(&self) -> u32 {
        if !self.shape.is_closed {
            return self.line_start(self.cursor_row());
        }
        let mut lines = self.lines(self.first);
        lines.pop_if(|line| self.shape.has_notice || line.text.starts_with(b"Pane is dead"));
        lines.iter().rfind(|line| !line.text.is_empty()).map_or(self.first, |line| line.rows.end)
    }

    /// The visible rows, as `capture` gives them.
    pub fn visible(&self) -> Vec<u8> {
        let rows = (self.shape.history..self.end()).map(|row| self.row_text(row).trim_ascii_end());
        rows.flat_map(|row| row.iter().chain(b"\n")).copied().collect()
    }

    /// A digest that changes whenever the visible text or the length of the history does.
    pub fn appearance(&self) -> u64 {
        digest(&[&self.shape.history.to_le_bytes(), &self.visible()])
    }
}
