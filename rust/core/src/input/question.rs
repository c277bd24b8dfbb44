//! The signs that a screen is asking something, so that a key could answer it. Pure.
//!
//! These only ever hold a key back. What lets one go is in `editor` and `delivery`.

use super::view::{View, is_frame};

/// What menus draw before the chosen item. Editors draw the same before their input.
pub(super) const MARKERS: [char; 6] = ['>', '❯', '›', '»', '▶', '→'];
const CHOICES: [&str; 5] = ["y/n", "yes/no", "(y)es", "[y]es", "y or n"];
const ANY_KEY: [&str; 3] = ["press enter", "any key", "--more--"];
const REQUESTS: [&str; 5] = ["password", "passphrase", "search", "filter", "⌕"];
const HINTS: [&str; 6] = [
    "to navigate",
    "enter to select",
    "enter to confirm",
    "enter to continue",
    "enter select",
    "esc to go back",
];

fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn has_question_mark(text: &str) -> bool {
    text.split_whitespace().any(|word| word.ends_with('?') && word.contains(char::is_alphanumeric))
}

/// Whether the text before the cursor asks something that one key could answer.
pub(super) fn offers_choices(prompt: &str) -> bool {
    prompt.trim_end().ends_with('?') || mentions(prompt, &CHOICES) || mentions(prompt, &ANY_KEY)
}

/// Whether the text before the cursor asks for something other than a command or a message.
pub(super) fn is_asked_by(prompt: &str) -> bool {
    // A shell's prompt names a folder or a branch, which may be called anything.
    let is_shells = prompt.trim_end().ends_with(['$', '%', '#']);
    !is_shells
        && (has_question_mark(prompt) || offers_choices(prompt) || mentions(prompt, &REQUESTS))
}

/// Whether a whole row is a question that the next one may be waiting to have answered.
pub(super) fn ends_in_choices(row: &str) -> bool {
    let last = row.trim_end_matches([' ', ':', '?']).rsplit(' ').next();
    last.is_some_and(|word| mentions(word, &CHOICES))
}

/// The column at which a row's text starts, and that text.
pub(super) fn indented(row: &str) -> (usize, &str) {
    let text = row.trim_start_matches(|it: char| it.is_whitespace() || is_frame(it));
    (row.chars().count() - text.chars().count(), text)
}

/// Whether `row` is a marked item with another in line beside it, or with a question just above.
pub(super) fn is_menu_item(view: &View, row: usize) -> bool {
    let (column, text) = indented(&view.rows[row]);
    let Some((gap @ 1.., item)) = text.strip_prefix(MARKERS).map(indented) else { return false };
    let is_item = |other: usize| {
        let (start, text) = view.rows.get(other).map_or((0, ""), |it| indented(it));
        start == column + 1 + gap && text.starts_with(char::is_alphanumeric)
    };
    let above = row.wrapping_sub(1);
    let is_asked = view.rows.get(above).is_some_and(|it| it.trim_end().ends_with('?'));
    !item.is_empty() && (is_item(row + 1) || is_item(above) || is_asked)
}

/// Whether the rows from `first` down hold a menu or a question.
pub(super) fn is_shown_from(view: &View, first: usize) -> bool {
    (first..view.rows.len()).any(|row| {
        let text = &view.rows[row];
        is_menu_item(view, row) || mentions(text, &CHOICES) || mentions(text, &HINTS)
    })
}
