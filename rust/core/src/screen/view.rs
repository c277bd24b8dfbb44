//! The rows and the cursor of a screen, and where a text stands on them.

use unicode_width::UnicodeWidthChar;

/// A text whose start has scrolled away is recognised by at least this many bytes of its end.
const DISTINCT: usize = 16;
/// The most characters in a gutter that differs from the prompt. A gutter is what an editor draws
/// before an input's later rows, such as `...`.
const WIDEST_GUTTER: usize = 4;

/// Returns `text` without white space and frame characters, which an editor adds when it wraps and
/// frames text. `^I` is removed too, since some editors draw a tab that way.
pub(crate) fn normalized(text: &str) -> String {
    text.replace("^I", "").replace(|it: char| it.is_whitespace() || is_frame(it), "")
}

pub(crate) fn is_frame(character: char) -> bool {
    matches!(character, '|' | '\u{2500}'..='\u{259f}')
}

/// The column at which a row's text starts, and that text.
pub(crate) fn indented(row: &str) -> (usize, &str) {
    let text = row.trim_start_matches(|it: char| it.is_whitespace() || is_frame(it));
    (row.chars().count() - text.chars().count(), text)
}

/// Whether two prompts are equal apart from digits, since prompts may show a counter or the time.
pub(crate) fn is_same_prompt(one: &str, other: &str) -> bool {
    one.replace(char::is_numeric, "") == other.replace(char::is_numeric, "")
}

/// Whether tmux is sure to display `character`. It drops a character that its C library does not
/// know, such as a recent emoji, and the joiners and accents that overflow a cell.
pub(crate) fn is_sure_to_show(character: char) -> bool {
    character.is_ascii() || (character.is_alphanumeric() && character <= '\u{ffff}')
}

/// Removes the common suffix from `text` and `shown`.
fn without_common_end<'a, 'b>(mut text: &'a str, mut shown: &'b str) -> (&'a str, &'b str) {
    while let Some(last) = text.chars().next_back() {
        shown = match shown.strip_suffix(last) {
            Some(rest) => rest,
            None if is_sure_to_show(last) || shown.is_empty() => break,
            None => without_code(shown, last).unwrap_or(shown),
        };
        text = &text[..text.len() - last.len_utf8()];
    }
    (text, shown)
}

/// Removes the code of `character`, such as `<200d>`, from the end of `shown`. zsh draws a
/// character that has no width that way.
fn without_code(shown: &str, character: char) -> Option<&str> {
    let (rest, code) = shown.strip_suffix('>')?.rsplit_once('<')?;
    (u32::from_str_radix(code, 16) == Ok(character.into())).then_some(rest)
}

/// The rows that a text takes up after a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub first: usize,
    pub last: usize,
    /// What the editor draws before the later rows, if there are any.
    pub gutter: Option<String>,
}

/// The pane and its terminal at one moment.
#[derive(Clone, Debug, Default)]
pub(crate) struct View {
    pub rows: Vec<String>,
    pub width: usize,
    /// The number of rows that have scrolled off.
    pub history: usize,
    pub column: usize,
    pub row: usize,
    pub shows_cursor: bool,
    pub is_alternate: bool,
    /// A line editor has the terminal, as far as can be seen.
    pub is_editing: bool,
    pub has_unread: bool,
    /// The terminal's mode is the one that a relay such as ssh sets, so it says nothing about the
    /// program at the far end.
    pub may_be_relayed: bool,
    /// A shell has the terminal, or a relay that is known by name.
    pub may_be_shell: bool,
    /// The pane's own process is in the foreground. A shell is not while it runs a command.
    pub is_own_foreground: bool,
    /// How many times the kernel has reported that the program wrote.
    pub writes: u64,
}

impl View {
    /// Splits a row's text at `column`. The first part is padded with spaces up to that column.
    pub fn split(&self, row: usize, column: usize) -> (String, &str) {
        let (text, mut width) = (&self.rows[row], 0);
        for (index, character) in text.char_indices() {
            let cells = match character {
                '\t' => 8 - width % 8,
                _ => character.width().unwrap_or(0),
            };
            if width >= column && cells > 0 {
                return (text[..index].into(), &text[index..]);
            }
            width += cells;
        }
        (format!("{text}{}", " ".repeat(column.saturating_sub(width))), "")
    }

    pub fn at_cursor(&self) -> (String, &str) {
        self.split(self.row, self.column)
    }

    pub fn is_blank(&self, row: usize) -> bool {
        normalized(&self.rows[row]).is_empty()
    }

    /// Matches `text` backwards from the row `last` up to `prompt`, and returns the rows that it
    /// takes up.
    ///
    /// `text` is [`normalized`], and `shown` is the part of the row `last` to compare.
    pub fn trace(&self, text: &str, prompt: &str, last: usize, shown: &str) -> Option<Span> {
        let (mut rests, mut gutter) = (vec![text], None);
        for row in (0..=last).rev() {
            let shown = normalized(if row == last { shown } else { &self.rows[row] });
            let span = Span { first: row, last, gutter: gutter.clone() };
            let mut further = Vec::new();
            for &rest in &rests {
                let (left, lead) = without_common_end(rest, &shown);
                if !left.contains(is_sure_to_show) && (rest != text || lead != shown) {
                    // A first character such as `!` may switch the editor's mode, and replace its
                    // prompt.
                    let is_mode = lead.is_empty() && !text.starts_with(char::is_alphanumeric);
                    if is_same_prompt(lead, prompt)
                        || (is_mode && text.len() > 1 && shown != prompt)
                    {
                        return Some(span);
                    }
                }
                for (margin, body) in gutters(&shown, prompt) {
                    if let (left, "") = without_common_end(rest, body)
                        && (row < last || !body.is_empty())
                    {
                        gutter.get_or_insert_with(|| margin.to_owned());
                        further.push(left);
                    }
                }
            }
            further.sort_unstable_by_key(|rest| rest.len());
            further.dedup_by_key(|rest| rest.len());
            if further.is_empty() {
                // Either other text comes directly before the start of `text`, or that start has
                // scrolled away.
                let has_start = |rest: &&str| without_common_end(rest, &shown).0.is_empty();
                let is_seen =
                    text.len() - rests[0].len() >= DISTINCT && !rests.iter().any(has_start);
                return is_seen.then_some(Span { first: row + 1, ..span });
            }
            rests = further;
        }
        (text.len() - rests[0].len() >= DISTINCT).then_some(Span { first: 0, last, gutter })
    }
}

/// Returns each way in which `row` can be split into a gutter and some text.
fn gutters<'a>(row: &'a str, prompt: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let marks = row.chars().take(WIDEST_GUTTER).take_while(|it| !it.is_alphanumeric());
    let ends = marks.scan(0, |end, mark| {
        *end += mark.len_utf8();
        Some(*end)
    });
    let again = row.starts_with(prompt).then_some(prompt.len());
    [0].into_iter().chain(again).chain(ends).map(|end| row.split_at(end))
}
