//! The rows of a capture that has its escape sequences. Of all styles, only faint text matters,
//! because that is how agents draw a hint in an empty input.

/// One character on a screen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub character: char,
    /// The character is faint. This is always false for white space.
    pub is_faint: bool,
}

impl Cell {
    pub const NEWLINE: Self = Self { character: '\n', is_faint: false };
}

/// A row, without the spaces at its end.
#[derive(Clone, Debug, Default)]
pub(super) struct StyledRow(pub Vec<Cell>);

impl StyledRow {
    pub fn text(&self) -> String {
        self.0.iter().map(|cell| cell.character).collect()
    }
}

/// Parses the output of `capture-pane -e`. A style lasts from one row into the next.
pub(super) fn rows(capture: &str) -> Vec<StyledRow> {
    let mut is_faint = false;
    let parse = |mut rest: &str| {
        let mut cells = Vec::new();
        while let Some(character) = rest.chars().next() {
            if let Some((codes, after)) = between(rest, "\x1b[", "m") {
                (is_faint, rest) = (is_faint_after(codes, is_faint), after);
            } else if let Some((_hyperlink, after)) = between(rest, "\x1b]", "\x1b\\") {
                rest = after;
            } else {
                // tmux puts these two around the characters of the line-drawing set.
                if !matches!(character, '\x0e' | '\x0f') {
                    let is_faint = is_faint && !character.is_whitespace();
                    cells.push(Cell { character, is_faint });
                }
                rest = &rest[character.len_utf8()..];
            }
        }
        while cells.pop_if(|cell| cell.character.is_whitespace()).is_some() {}
        StyledRow(cells)
    };
    capture.lines().map(parse).collect()
}

/// If `text` begins with `start`, returns what comes before the next `end` and what comes after it.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<(&'a str, &'a str)> {
    text.strip_prefix(start)?.split_once(end)
}

/// Whether text is faint after the parameters `codes` of one SGR sequence.
fn is_faint_after(codes: &str, mut is_faint: bool) -> bool {
    let mut codes = codes.split(';');
    while let Some(code) = codes.next() {
        match code {
            "2" => is_faint = true,
            "" | "0" | "22" => is_faint = false,
            // A colour is followed by its index, or by its red, green and blue.
            "38" | "48" | "58" => {
                let values = if codes.next() == Some("2") { 3 } else { 1 };
                codes.nth(values - 1);
            }
            _ => {}
        }
    }
    is_faint
}
