//! Reading what an agent's input holds, from a description of how the agent draws it.

use super::styled::{Cell, StyledRow};

/// How an agent draws its input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InputStyle {
    /// The first character of the input's first row. One space follows it.
    pub marker: char,
    /// Characters that replace the marker in another mode, such as `!` for a shell command. An
    /// input in such a mode is never empty.
    pub mode_markers: Vec<char>,
    /// The character of the horizontal lines that enclose the input, which is between the two
    /// lowest of them. With `None`, the input runs from the lowest marker that is not faint to the
    /// next blank row.
    pub rule: Option<char>,
    /// The start and the end of each hint. They identify a hint on a screen that has no styles.
    pub hints: Vec<(String, String)>,
    /// An empty input always shows a faint hint, so an input with no hint holds white space.
    pub always_hints: bool,
    /// Texts that the agent shows while it is starting and cannot take input yet.
    pub startup_notices: Vec<String>,
}

impl InputStyle {
    /// Whether `before`, the text to the left of the cursor, is the marker and its space alone.
    pub(crate) fn is_bare_prompt(&self, before: &str) -> bool {
        before.strip_prefix(self.marker).and_then(|it| it.strip_prefix(char::is_whitespace))
            == Some("")
    }

    /// Returns the text in the input, without faint text. `None` if no input is visible.
    pub(super) fn draft_in(&self, rows: &[StyledRow]) -> Option<String> {
        let shows = |notice: &String| rows.iter().any(|row| row.text().contains(notice));
        if self.startup_notices.iter().any(shows) {
            return None;
        }
        let lines: Vec<_> = self.input_rows(rows)?.iter().map(|row| &row.0[..]).collect();
        let cells = lines.join(&Cell::NEWLINE);
        let marker = cells.first()?.character;
        if self.mode_markers.contains(&marker) {
            return Some(cells.iter().map(|cell| cell.character).collect());
        }
        if marker != self.marker {
            return None;
        }
        if lines[0].get(1).is_some_and(|cell| !cell.character.is_whitespace()) {
            return Some(cells[1..].iter().map(|cell| cell.character).collect());
        }
        let content = &cells[lines[0].len().min(2)..];
        let typed: String =
            content.iter().filter(|cell| !cell.is_faint).map(|cell| cell.character).collect();
        Some(match self.always_hints {
            true if content.first().is_some_and(|cell| cell.is_faint) => String::new(),
            true if typed.is_empty() => "\n".into(),
            false if is_faint_hint(content) || self.is_known_hint(&typed) => String::new(),
            _ => typed,
        })
    }

    fn input_rows<'a>(&self, rows: &'a [StyledRow]) -> Option<&'a [StyledRow]> {
        if let Some(rule) = self.rule {
            let is_rule = |row: &StyledRow| {
                row.0.get(..3).is_some_and(|start| start.iter().all(|it| it.character == rule))
            };
            let bottom = rows.iter().rposition(is_rule)?;
            let top = rows[..bottom].iter().rposition(is_rule)?;
            return Some(&rows[top + 1..bottom]);
        }
        let is_marker = |cell: &Cell| {
            !cell.is_faint
                && (cell.character == self.marker || self.mode_markers.contains(&cell.character))
        };
        let first = rows.iter().rposition(|row| row.0.first().is_some_and(is_marker))?;
        rows[first..].split(|row| row.0.is_empty()).next()
    }

    fn is_known_hint(&self, text: &str) -> bool {
        let fits = |(start, end): &(String, String)| {
            text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
        };
        !text.contains('\n') && self.hints.iter().any(fits)
    }
}

/// Whether all of `content` is faint, except perhaps a first letter on which the agent draws its
/// own cursor.
fn is_faint_hint(content: &[Cell]) -> bool {
    let rest = match content {
        [cursor, rest @ ..] if !cursor.is_faint && cursor.character != '\n' => rest,
        _ => content,
    };
    rest.first().is_some_and(|cell| cell.is_faint)
        && rest.iter().all(|cell| cell.is_faint || cell.character.is_whitespace())
}
