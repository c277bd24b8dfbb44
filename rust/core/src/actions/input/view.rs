//! A screen as `submit` sees it, and the places in which a text shows there. Pure.

/// The characters at a text's end by which it is recognised.
const TAIL: usize = 16;

/// Text without what an editor adds when it wraps and frames it.
pub(super) fn essence(text: &str) -> String {
    text.replace(|it: char| it.is_whitespace() || matches!(it, '|' | '\u{2500}'..='\u{259f}'), "")
}

pub(super) fn tail(text: &str) -> String {
    text.chars().skip(text.chars().count().saturating_sub(TAIL)).collect()
}

/// One look at the pane and its terminal.
#[derive(Clone, Debug, Default)]
pub(super) struct View {
    /// The essence of each.
    pub rows: Vec<String>,
    /// Its column and row, unless it is hidden.
    pub cursor: Option<(u32, usize)>,
    /// A line editor has the terminal, as far as can be seen.
    pub is_editing: bool,
    pub has_unread: bool,
    /// The pane's own process is in the foreground. A shell's is not while it runs a command.
    pub is_own_foreground: bool,
}

impl View {
    pub fn new<'a>(rows: impl Iterator<Item = &'a [u8]>, cursor: Option<(u32, usize)>) -> Self {
        let rows = rows.map(|row| essence(&String::from_utf8_lossy(row))).collect();
        Self { rows, cursor, is_editing: true, ..Self::default() }
    }

    pub fn is_blank(&self) -> bool {
        self.rows.iter().all(String::is_empty)
    }

    /// The rows in which `needle` ends, once for each time, even if it overlaps the last.
    pub fn ends(&self, needle: &str) -> Vec<usize> {
        let (mut text, mut ends) = (String::new(), Vec::new());
        for (number, row) in self.rows.iter().enumerate() {
            for character in row.chars() {
                text.push(character);
                ends.extend(text.ends_with(needle).then_some(number));
            }
        }
        ends
    }

    /// The row in which `needle` ends, if only rows that are `filler` lie between it and the cursor.
    pub fn at_cursor(&self, needle: &str, filler: impl Fn(&str) -> bool) -> Option<usize> {
        let (_, cursor) = self.cursor?;
        let row = self.ends(needle).into_iter().rfind(|row| *row <= cursor)?;
        self.rows[row + 1..=cursor].iter().all(|it| filler(it)).then_some(row)
    }

    /// A row's text, and how many rows below it have any.
    pub fn place(&self, row: usize) -> (&str, usize) {
        (&self.rows[row], self.rows[row + 1..].iter().filter(|it| !it.is_empty()).count())
    }

    pub fn cursor_row(&self) -> Option<&str> {
        Some(self.rows.get(self.cursor?.1)?)
    }
}
