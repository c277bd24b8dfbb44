//! Whether a shell that has no line editor is at its main prompt. Pure.
//!
//! Such a shell cannot be probed, and the kernel's view of it is the same at a continuation prompt.
//! So the screen must show that nothing has been entered, or show the prompt that the shell has
//! reported.

use super::answers::REPRINT_ECHO;
use crate::screen::view::View;

/// The last lines of `PS1` and `PS2`.
pub(super) struct Prompts {
    pub main: String,
    pub continuation: String,
}

/// Whether the screen shows the shell at its main prompt. `end_mark` begins the row that the shell
/// printed after its last command, if it has had one.
pub(super) fn is_at_main_prompt(view: &View, prompts: &Prompts, end_mark: Option<&str>) -> bool {
    let mut above = view.rows[..view.row].iter().rev();
    let is_untouched = match above.clone().find(|row| !row.ends_with(REPRINT_ECHO)) {
        Some(row) => end_mark.is_some_and(|mark| row.starts_with(mark)),
        None => view.history == 0,
    };
    // The default prompt depends on the user.
    let plain = |text: &str| text.trim_end().replace('#', "$");
    let [main, continuation, before] =
        [&prompts.main, &prompts.continuation, &view.at_cursor().0].map(|it| plain(it));
    if before.is_empty() || above.clone().next().is_some_and(|it| it.ends_with(REPRINT_ECHO)) {
        // Output or a reprinted line has come after the prompt, which starts an earlier row.
        let starts = |row: &str, prompt: &str| {
            plain(row).starts_with(&String::from_iter(prompt.chars().take(view.width / 2)))
        };
        let row = above.find(|row| starts(row, &main) || starts(row, &continuation));
        return is_untouched || row.is_some_and(|row| !starts(row, &continuation));
    }
    // Only the ends are compared, because a prompt may begin with an expansion such as `$PWD`.
    let shared = |prompt: &str| {
        before.chars().rev().zip(prompt.chars().rev()).take_while(|(a, b)| a == b).count()
    };
    is_untouched || shared(&main) > shared(&continuation)
}
