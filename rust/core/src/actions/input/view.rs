//! A screen as `submit` sees it, and the places in which a text shows there. Pure.

/// A text is recognised by its end: this many characters that are sure to show, among at most that many.
const TAIL: usize = 16;
const LONGEST_TAIL: usize = 64;

/// Text without what an editor adds when it wraps and frames it.
pub(super) fn essence(text: &str) -> String {
    text.replace(|it: char| it.is_whitespace() || matches!(it, '|' | '\u{2500}'..='\u{259f}'), "")
}

/// tmux drops a character that its C library does not know, such as a recent emoji, and the joiners
/// and accents that overflow a cell.
pub(super) fn is_sure_to_show(character: &char) -> bool {
    character.is_ascii() || (character.is_alphanumeric() && *character <= '\u{ffff}')
}

pub(super) fn tail(text: &str) -> String {
    let end = text.char_indices().rev().take(LONGEST_TAIL);
    let start = end.clone().filter(|(_, it)| is_sure_to_show(it)).nth(TAIL - 1).or(end.last());
    text[start.map_or(0, |(at, _)| at)..].into()
}

/// Whether `shown` ends with `needle`, or with as much of it as may have been drawn.
fn ends_with(shown: &str, needle: &str) -> bool {
    let rest =
        needle.chars().try_rfold(shown, |rest, character| match rest.strip_suffix(character) {
            None if !is_sure_to_show(&character) => {
                Some(without_code(rest, character).unwrap_or(rest))
            }
            stripped => stripped,
        });
    rest.is_some_and(|rest| rest.len() < shown.len())
}

/// zsh draws a character that has no width as its code, such as `<200d>`.
fn without_code(shown: &str, character: char) -> Option<&str> {
    let (rest, code) = shown.strip_suffix('>')?.rsplit_once('<')?;
    (u32::from_str_radix(code, 16) == Ok(character.into())).then_some(rest)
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
                ends.extend(ends_with(&text, needle).then_some(number));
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
