//! The rows and the cursor of a screen, and where a text stands on them.

use unicode_width::UnicodeWidthChar;

/// A text whose start has scrolled away is recognised by at least this many bytes of its end.
const DISTINCT: usize = 16;
/// A gutter that is not the prompt again, such as `...`, has at most this many characters.
const WIDEST_GUTTER: usize = 4;

/// Text without what an editor adds when it wraps and frames it. Some draw a tab as `^I`.
pub(crate) fn essence(text: &str) -> String {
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

/// Prompts count commands and tell the time, so digits do not tell two apart.
pub(crate) fn is_same_prompt(one: &str, other: &str) -> bool {
    one.replace(char::is_numeric, "") == other.replace(char::is_numeric, "")
}

/// tmux drops a character that its C library does not know, such as a recent emoji, and the joiners
/// and accents that overflow a cell.
pub(crate) fn is_sure_to_show(character: char) -> bool {
    character.is_ascii() || (character.is_alphanumeric() && character <= '\u{ffff}')
}

/// Takes the end that `text` and `shown` have in common off both.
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

/// zsh draws a character that has no width as its code, such as `<200d>`.
fn without_code(shown: &str, character: char) -> Option<&str> {
    let (rest, code) = shown.strip_suffix('>')?.rsplit_once('<')?;
    (u32::from_str_radix(code, 16) == Ok(character.into())).then_some(rest)
}

/// The rows in which a text stands behind a prompt.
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
    /// The rows that have scrolled off.
    pub history: usize,
    pub column: usize,
    pub row: usize,
    pub shows_cursor: bool,
    pub is_alternate: bool,
    /// A line editor has the terminal, as far as can be seen.
    pub is_editing: bool,
    pub has_unread: bool,
    /// The terminal is set as a relay such as ssh sets it, so its mode says nothing of the program.
    pub may_be_relayed: bool,
    /// A shell has the terminal, or a relay that is known by name.
    pub may_be_shell: bool,
    /// The pane's own process is in the foreground. A shell's is not while it runs a command.
    pub is_own_foreground: bool,
    /// How often the kernel has said that the program wrote.
    pub writes: u64,
}

impl View {
    /// A row's text before `column`, with the spaces that the cursor has moved over, and from there on.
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
        essence(&self.rows[row]).is_empty()
    }

    /// Follows the essence `text` back from the row `last`, of which `shown` counts, to `prompt`.
    pub fn trace(&self, text: &str, prompt: &str, last: usize, shown: &str) -> Option<Span> {
        let (mut rests, mut gutter) = (vec![text], None);
        for row in (0..=last).rev() {
            let shown = essence(if row == last { shown } else { &self.rows[row] });
            let span = Span { first: row, last, gutter: gutter.clone() };
            let mut further = Vec::new();
            for &rest in &rests {
                let (left, lead) = without_common_end(rest, &shown);
                if !left.contains(is_sure_to_show) && (rest != text || lead != shown) {
                    // A first character such as `!` may switch the editor's mode, and replace its prompt.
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
                // Something else stands before the text's very start, or else that has scrolled away.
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

/// Each way in which `row` can be a gutter and some text.
fn gutters<'a>(row: &'a str, prompt: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let marks = row.chars().take(WIDEST_GUTTER).take_while(|it| !it.is_alphanumeric());
    let ends = marks.scan(0, |end, mark| {
        *end += mark.len_utf8();
        Some(*end)
    });
    let again = row.starts_with(prompt).then_some(prompt.len());
    [0].into_iter().chain(again).chain(ends).map(|end| row.split_at(end))
}
