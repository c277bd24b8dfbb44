//! Searches of a screen that tmux can repeat in a guard, for inputs whose cursor does not move when
//! they change. Pure.

use crate::screen::menu::MARKERS;
use crate::screen::view::{View, is_frame};

/// A regular expression that is safe inside a tmux format, and the number of the first row that
/// matches it. Rows count from 1, and 0 means that none matches.
pub(super) type RowSearch = (String, usize);

/// Returns searches of which at least one changes its result if `row` disappears or grows, or if a
/// menu appears.
pub(super) fn for_input(view: &View, row: usize) -> Vec<RowSearch> {
    let first = |matches: &dyn Fn(&str) -> bool| {
        view.rows.iter().position(|it| matches(it)).map_or(0, |index| index + 1)
    };
    let text = view.rows[row].trim_end_matches(|it| it == ' ' || is_frame(it));
    let like = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '.' };
    let pattern: String = text.chars().map(like).collect();
    // What follows the pattern in a row that starts with it.
    let after = |row: &str| {
        let mut letters = row.chars();
        let fits = |own| letters.next().is_some_and(|it| own == '.' || own == it);
        pattern.chars().all(fits).then(|| letters.next())
    };
    // Cruder than `menu::is_item`, since it must agree with the expression that tmux gets.
    let has_marked_item = |row: &str| {
        let mut rests = row.split(MARKERS).skip(1).map(str::as_bytes);
        rests.any(|it| matches!(it, [b' ', b'0'..=b'9', b'.', ..]))
    };
    vec![
        (format!("^{pattern}"), first(&|row| after(row).is_some())),
        (format!("^{pattern}[^ ]"), first(&|row| after(row).flatten().is_some_and(|it| it != ' '))),
        (format!("[{}] [0-9][.]", String::from_iter(MARKERS)), first(&has_marked_item)),
    ]
}
