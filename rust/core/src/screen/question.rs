//! The signs that a screen is asking something, so that a key could answer it.
//!
//! These signs only ever prevent a key press. The checks that permit one are in `editor` and
//! `menu`.

use super::menu;
use super::view::View;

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
pub(crate) fn offers_choices(prompt: &str) -> bool {
    prompt.trim_end().ends_with('?') || mentions(prompt, &CHOICES) || mentions(prompt, &ANY_KEY)
}

/// Whether the text before the cursor asks for something other than a command or a message.
pub(crate) fn is_asked_by(prompt: &str) -> bool {
    // A shell's prompt names a directory or a branch, which may be called anything.
    let is_shells = prompt.trim_end().ends_with(['$', '%', '#']);
    !is_shells
        && (has_question_mark(prompt) || offers_choices(prompt) || mentions(prompt, &REQUESTS))
}

/// Whether `row` ends in choices such as `y/n`, so that the next row may be waiting for the answer.
pub(crate) fn ends_in_choices(row: &str) -> bool {
    let last = row.trim_end_matches([' ', ':', '?']).rsplit(' ').next();
    last.is_some_and(|word| mentions(word, &CHOICES))
}

/// Whether the rows from `first` down hold a menu or a question.
pub(crate) fn is_shown_from(view: &View, first: usize) -> bool {
    (first..view.rows.len()).any(|row| {
        let text = &view.rows[row];
        menu::is_item(&view.rows, row) || mentions(text, &CHOICES) || mentions(text, &HINTS)
    })
}
