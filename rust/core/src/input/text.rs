//! Prepares a prompt's text for pasting. Pure.

use crate::proof::{Error, Result};
use crate::screen::view::normalized;

/// Returns `text` without a byte order mark, with a newline for each line end, and without blank
/// lines at either end. Refuses a blank text.
///
/// A program that has not asked for bracketed pastes would take such a blank line for a bare Enter.
pub(super) fn tidied(text: &str) -> Result<String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_blank = |line: &&str| line.trim().is_empty();
    let mut lines: Vec<_> = text.split('\n').skip_while(is_blank).collect();
    while lines.pop_if(|line| is_blank(line)).is_some() {}
    match lines.join("\n") {
        text if normalized(&text).is_empty() => {
            Err(Error::Invalid("the prompt is blank; use press for a bare Enter".into()))
        }
        text => Ok(text),
    }
}

/// Splits `text` into several bracketed pastes, each of one line or at most 400 characters. The
/// caller adds the outermost brackets.
pub(super) fn in_pieces(text: &str) -> String {
    let lines = text.split_inclusive('\n').map(|line| line.chars().collect::<Vec<_>>());
    let pieces = lines.flat_map(|line| line.chunks(400).map(String::from_iter).collect::<Vec<_>>());
    pieces.collect::<Vec<_>>().join("\x1b[201~\x1b[200~")
}
