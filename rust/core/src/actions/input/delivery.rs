//! The decisions of a `submit` after its paste, as a state machine over screens. Pure.
//!
//! | State | The screen shows | Step |
//! |---|---|---|
//! | Pasted | The text's end, or a placeholder for it, and all input is read | Enter |
//! | Pasted | Anything else | Wait |
//! | Pressed | Another program has the terminal | Done |
//! | Pressed | The text where it stood, some time after the Enter was read | Enter |
//! | Pressed | The same, with the cursor on a new and empty line of the input | Enter, twice at most |
//! | Pressed | Either of those, with no time left to see what another Enter does | Give up if a repeated one was read, or else wait |
//! | Pressed again | That Enter lies unread, so the program is busy and might ask a question next | Withdraw |
//! | Pressed | No sign of the text or the cursor, as under a menu | Wait |
//! | Pressed | Anything else, or no line editor, for longer than a frame takes to draw | Done |

use std::collections::HashSet;
use std::time::Duration;

use super::view::{View, essence, is_sure_to_show, tail};

/// How long an Enter that was read may take to show.
const EFFECT: Duration = Duration::from_millis(250);
/// How long a repeated Enter may lie unread, and how long after that the next is tried.
const OFFER: Duration = Duration::from_millis(50);
const BUSY: Duration = Duration::from_secs(2);
/// How long a program may take to draw one frame.
pub(super) const FRAME: Duration = Duration::from_millis(12);

/// What to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Wait,
    Enter,
    /// Take the last Enter back.
    Withdraw,
    Done,
    /// The text is still in the input, though each Enter has had the time to show.
    GiveUp,
}

/// How the text stood when it was first seen.
#[derive(Clone, Debug)]
struct Shown {
    needle: String,
    /// The row in which it ended.
    row: String,
    anchor: Anchor,
}

#[derive(Clone, Copy, Debug)]
enum Anchor {
    /// The cursor was in this column, this many rows below the text's end.
    Cursor { column: u32, gap: usize },
    /// The cursor was hidden or elsewhere, and this many rows below the text had anything to say.
    Bottom { rows: usize },
}

/// Where the text is after an Enter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Whereabouts {
    NeverShown,
    InInput,
    /// In the input, which has more lines now.
    AboveNewLines,
    Covered,
    Left,
}

/// One text on its way in.
pub(super) struct Delivery {
    /// The view before the last paste.
    before: View,
    /// The view of the empty input.
    vacant: View,
    needle: String,
    has_lines: bool,
    /// It follows a first line that was pasted on its own.
    is_rest: bool,
    may_be_folded: bool,
    shown: Option<Shown>,
    pub whereabouts: Whereabouts,
    /// When the caller stops looking.
    ends_at: Duration,
    /// When the last Enter was pressed, or last seen unread.
    pressed_at: Duration,
    /// When Enter was pressed again, until that one is read or withdrawn.
    offered_at: Option<Duration>,
    /// The last repeated Enter was read, so the program is not just busy with the text.
    is_reading: bool,
    left_at: Option<Duration>,
    /// Those that were read.
    enters_on_new_lines: usize,
}

impl Delivery {
    /// Whether `text` has anything that a screen could show.
    pub fn can_show(text: &str) -> bool {
        !essence(text).is_empty()
    }

    /// `before` is the view from just before `text` was pasted.
    pub fn new(before: View, text: &str, ends_at: Duration) -> Self {
        let last_line = text.lines().map(essence).rfind(|line| !line.is_empty());
        Self {
            vacant: before.clone(),
            before,
            needle: tail(&last_line.unwrap_or_default()),
            has_lines: text.contains('\n'),
            is_rest: false,
            may_be_folded: text.len() >= 64 || text.contains('\n'),
            shown: None,
            whereabouts: Whereabouts::NeverShown,
            ends_at,
            pressed_at: Duration::ZERO,
            offered_at: None,
            is_reading: false,
            left_at: None,
            enters_on_new_lines: 0,
        }
    }

    /// The delivery of `rest`, which is pasted after this text has been shown in `view`.
    pub fn continued(self, view: View, rest: &str) -> Self {
        match Self::can_show(rest) {
            true => {
                Self { vacant: self.vacant, is_rest: true, ..Self::new(view, rest, self.ends_at) }
            }
            false => Self { shown: None, whereabouts: Whereabouts::NeverShown, ..self },
        }
    }

    /// The step to take on seeing `view`, at the time `now`.
    pub fn next(&mut self, view: &View, now: Duration) -> Step {
        let Some(shown) = &self.shown else {
            self.shown = self.find(view).filter(|_| view.is_editing && !view.has_unread);
            if self.shown.is_none() {
                return Step::Wait;
            }
            (self.whereabouts, self.pressed_at) = (Whereabouts::InInput, now);
            return Step::Enter;
        };
        if view.has_unread {
            self.pressed_at = self.pressed_at.max(now);
            if self.offered_at.take_if(|at| now >= *at + OFFER).is_none() {
                return Step::Wait;
            }
            (self.pressed_at, self.is_reading) = (now + BUSY, false);
            return Step::Withdraw;
        }
        if self.offered_at.take_if(|at| now >= *at + OFFER).is_some() {
            self.is_reading = true;
            self.enters_on_new_lines += usize::from(self.whereabouts == Whereabouts::AboveNewLines);
        }
        if view.is_own_foreground != self.before.is_own_foreground {
            self.whereabouts = Whereabouts::Left;
            return Step::Done;
        }
        // A shell lets go of its terminal for an instant even between the lines of one command.
        self.whereabouts =
            if view.is_editing { self.locate(shown, view) } else { Whereabouts::Left };
        let left_at = self.left_at.take().unwrap_or(now);
        let is_too_late = now + 2 * EFFECT > self.ends_at;
        let step = match self.whereabouts {
            Whereabouts::Left => {
                self.left_at = Some(left_at);
                if now >= left_at + FRAME { Step::Done } else { Step::Wait }
            }
            Whereabouts::Covered | Whereabouts::NeverShown => Step::Wait,
            _ if now < self.pressed_at + EFFECT => Step::Wait,
            // A program that echoes the end of the line and then works in silence looks the same.
            Whereabouts::AboveNewLines if self.enters_on_new_lines == 2 => Step::GiveUp,
            _ if is_too_late && self.is_reading => Step::GiveUp,
            _ if is_too_late => Step::Wait,
            Whereabouts::InInput | Whereabouts::AboveNewLines => Step::Enter,
        };
        if step == Step::Enter {
            (self.pressed_at, self.offered_at) = (now, Some(now));
        }
        step
    }

    /// How the text shows, if it does and did not before.
    fn find(&self, view: &View) -> Option<Shown> {
        let needle = self.is_new(view, &self.needle).then(|| self.needle.clone());
        let needle = needle.or_else(|| self.placeholder(view))?;
        let (row, anchor) = match (view.at_cursor(&needle, str::is_empty), view.cursor) {
            (Some(row), Some((column, cursor))) => {
                (row, Anchor::Cursor { column, gap: cursor - row })
            }
            _ => {
                let row = self.last_new_end(view, &needle)?;
                (row, Anchor::Bottom { rows: self.rows_below(view, row, &view.rows[row]) })
            }
        };
        Some(Shown { needle, row: view.rows[row].clone(), anchor })
    }

    fn is_new(&self, view: &View, needle: &str) -> bool {
        let at_cursor =
            |view: &View| view.at_cursor(needle, str::is_empty).map(|it| view.rows[it].clone());
        let is_more_often = view.ends(needle).len() > self.before.ends(needle).len();
        if let Some(row) = at_cursor(view) {
            // The rest of a text can end as its first line did, which has then been shown already.
            return at_cursor(&self.before) != Some(row)
                || (self.is_rest && view.rows != self.before.rows);
        }
        // Away from a visible cursor, a clock or a counter could be taken for a short text.
        let is_distinct =
            view.cursor.is_none() || needle.chars().filter(is_sure_to_show).count() >= 4;
        let height = |view: &View| view.ends(needle).last().map(|row| view.place(*row).1);
        let is_lower = height(view).zip(height(&self.before)).is_some_and(|(now, was)| now < was);
        is_distinct && (is_more_often || is_lower)
    }

    /// The last row in which `needle` ends, but for those, such as a footer, that were there before.
    fn last_new_end(&self, view: &View, needle: &str) -> Option<usize> {
        let old: HashSet<_> =
            self.vacant.ends(needle).into_iter().map(|row| self.vacant.place(row)).collect();
        view.ends(needle).into_iter().rfind(|row| !old.contains(&view.place(*row)))
    }

    /// Editors fold a long paste into a note, such as `[Pasted 20 lines]`.
    fn placeholder(&self, view: &View) -> Option<String> {
        let count = |view: &View, row: &str| view.rows.iter().filter(|it| *it == row).count();
        let is_note = |row: &&String| {
            let is_at_cursor = view.cursor_row() == Some(row);
            let extends_prompt =
                self.before.cursor_row().is_some_and(|it| !it.is_empty() && row.starts_with(it));
            let says_paste = row.to_lowercase().contains("paste");
            let gives_size =
                row.ends_with([']', '>', ')']) && row.contains(|it: char| it.is_ascii_digit());
            (count(view, row) > count(&self.before, row)
                || (is_at_cursor && self.before.cursor_row() != Some(row)))
                && match view.cursor {
                    Some(_) => is_at_cursor && (says_paste || (gives_size && extends_prompt)),
                    None => says_paste,
                }
        };
        view.rows.iter().rfind(is_note).filter(|_| self.may_be_folded).map(|row| tail(row))
    }

    /// Whether `row` can be an empty line within the input: blank, or a mark that asks for nothing.
    fn is_filler(&self, row: &str, text_row: &str) -> bool {
        // A later line of the text can have a mark of its own, such as `...`, which is no prompt.
        let first_row = self.vacant.cursor_row().filter(|it| self.has_lines && !it.is_empty());
        let is_prompt = first_row.unwrap_or(text_row).starts_with(row)
            || self.vacant.rows.iter().any(|it| it == row);
        row.is_empty() || !(is_prompt || row.contains(|it: char| it.is_alphanumeric() || it == '?'))
    }

    fn rows_below(&self, view: &View, row: usize, text_row: &str) -> usize {
        view.rows[row + 1..].iter().filter(|it| !self.is_filler(it, text_row)).count()
    }

    fn locate(&self, shown: &Shown, view: &View) -> Whereabouts {
        let last = view.ends(&shown.needle).last().copied();
        let input = |view: &View| Some((view.cursor_row()?.to_owned(), view.cursor?.0));
        let is_vacant =
            input(view).is_some_and(|it| !it.0.is_empty() && input(&self.vacant) == Some(it));
        match (shown.anchor, view.cursor) {
            _ if view.is_blank() && view.cursor.is_none() => Whereabouts::Covered,
            (Anchor::Cursor { .. }, _) if is_vacant => Whereabouts::Left,
            (Anchor::Cursor { column, gap }, Some((now, cursor))) => {
                match view.at_cursor(&shown.needle, |row| self.is_filler(row, &shown.row)) {
                    Some(row) if cursor - row > gap => Whereabouts::AboveNewLines,
                    Some(row) if now == column || view.rows[row] == shown.row => {
                        Whereabouts::InInput
                    }
                    _ => Whereabouts::Left,
                }
            }
            // A submitted text shows again in the transcript, above a new input.
            (Anchor::Cursor { .. }, None) => match last.or(view.ends(&self.needle).last().copied())
            {
                Some(row) if self.has_new_input_below(view, row) => Whereabouts::Left,
                _ => Whereabouts::Covered,
            },
            (Anchor::Bottom { rows }, _) => match self.last_new_end(view, &shown.needle) {
                Some(row) if self.rows_below(view, row, &shown.row) <= rows => Whereabouts::InInput,
                _ => Whereabouts::Left,
            },
        }
    }

    fn has_new_input_below(&self, view: &View, row: usize) -> bool {
        view.rows[row + 1..].iter().any(|it| !it.is_empty() && self.vacant.cursor_row() == Some(it))
    }
}

#[cfg(test)]
mod tests {
    use super::{Step::*, *};

    /// Rows between slashes. `_` is the cursor, a first `!` is input that has not been read,
    /// and a first `~` a terminal that no line editor has.
    fn view(picture: &str) -> View {
        let rows: Vec<_> = picture.trim_start_matches(['!', '~']).split('/').collect();
        let cursor =
            rows.iter().enumerate().find_map(|(row, it)| Some((it.find('_')? as u32, row)));
        let rows: Vec<_> = rows.iter().map(|row| row.replace('_', "")).collect();
        let view = View::new(rows.iter().map(|row| row.as_bytes()), cursor);
        View { has_unread: picture.starts_with('!'), is_editing: !picture.starts_with('~'), ..view }
    }

    /// Each story is the screen before the paste, and then one every 300 ms with its step.
    /// The caller stops looking after 2.4 s.
    #[test]
    fn each_habit_of_an_editor_gets_the_right_steps() {
        let (long, same) = ("word ".repeat(40), "x".repeat(18));
        type Story<'a> = (&'a str, &'a str, &'a [(&'a str, Step)]);
        #[rustfmt::skip]
        let stories: &[Story<'_>] = &[
            ("ls", "$ _", &[("$ _", Wait), ("!$ ls_", Wait), ("$ ls_", Enter), ("$ ls/a/$ _", Wait), ("$ ls/a/$ _", Done)]),
            ("ls", "$ ls/$ _", &[("$ ls/$ _", Wait), ("$ ls/$ ls_", Enter), ("$ ls/$ ls/$ _", Wait), ("$ ls/$ ls/$ _", Done)]),
            // It ignores Enter for a while, and its layout shifts.
            ("go", "/> _", &[("/> go_", Enter), ("!/> go_", Wait), ("> go_/busy", Enter), ("> go/> _", Wait), ("> go/> _", Done)]),
            ("go", "> _", &[("> _", Wait), ("> _", Wait), ("> _", Wait), ("> _", Wait), ("> _", Wait), ("> go_", Enter), ("> go_", Enter), ("> go_", GiveUp)]),
            ("go", "> _", &[("> _", Wait), ("> _", Wait), ("> _", Wait), ("> _", Wait), ("> _", Wait), ("> _", Wait), ("> go_", Enter), ("> go_", Wait)]),
            // It is busy, and shows nothing of the Enter that it has read.
            ("go", "> _", &[("> go_", Enter), ("> go_", Enter), ("!> go_", Withdraw), ("> go_", Wait), ("> go/Sure? _", Wait), ("> go/Sure? _", Done)]),
            // It takes the first Enter for a new line.
            ("go", "> _", &[("> go_", Enter), ("> go/  _", Enter), ("> go/> _", Wait), ("> go/> _", Done)]),
            ("'", "$ _", &[("$ '_", Enter), ("$ '/> _", Enter), ("$ '/>/> _", Enter), ("$ '/>/>/> _", GiveUp)]),
            // It takes each line as it comes, and needs an empty one to close a block.
            ("if a:\n b", ">>> _", &[(">>> if a:/...  b_", Enter), (">>> if a:/...  b/... _", Enter), (">>> if a:/...  b/.../>>> _", Wait), (">>> if a:/...  b/.../>>> _", Done)]),
            ("a\nb", ">>> _", &[(">>> a/>>> b_", Enter), (">>> a/>>> b/>>> _", Wait), (">>> a/>>> b/>>> _", Done)]),
            // It lets go of the terminal, for good or between two lines.
            ("go", "$ _", &[("$ go_", Enter), ("~$ go/_", Wait), ("~$ go/_", Done)]),
            ("'", "$ _", &[("$ '_", Enter), ("~$ '/_", Wait), ("$ '/> _", Enter)]),
            // It hides the cursor, and has a spinner.
            ("go", "a/>/help", &[("b/>/help", Wait), ("c/> go/help", Enter), ("d/> go/help", Enter), ("> go/e/>/help", Wait), ("> go/f/>/help", Done)]),
            // A half-drawn frame is not the end.
            ("go", "> _", &[("> go_", Enter), ("_", Wait), ("> go_", Enter)]),
            (&long, "> _", &[("> [Pasted 200 chars]_", Enter), ("> _", Wait), ("> _", Done)]),
            (&long, "> _", &[("| > word word word |/| word word_ |", Enter)]),
            // The text repeats itself, so its end overlaps what comes before.
            (&same, "$ _", &[("$ xxxxxxxxxxxxxxxx/xx_", Enter), ("$ xxxxxxxxxxxxxxxx/xx/$ _", Wait), ("$ xxxxxxxxxxxxxxxx/xx/$ _", Done)]),
            // A symbol is not drawn, or is drawn as its code.
            ("go🎉!🎉", "> _", &[("> go_", Wait), ("> go!_", Enter), ("> go!/> _", Wait), ("> go!/> _", Done)]),
            ("a\u{200d}b", "> _", &[("> a<200c>b_", Wait), ("> a<200d>b_", Enter)]),
            // Menus and passwords.
            ("🎉", "Sure? _", &[("Sure? _/1 s", Wait)]),
            ("1🎉🎉🎉", "0 s/Sure? _", &[("1 s/Sure? _", Wait)]),
            ("go", "$ _", &[("$ go_", Enter), ("$ go/? _", Wait), ("$ go/? _", Done)]),
            ("1", "1. Yes/2. No", &[("1. Yes/2. No", Wait)]),
            ("1", "0 s/Sure? _", &[("1 s/Sure? _", Wait)]),
            (&long, "Password: _", &[("Password: ****_", Wait)]),
            (&long, "_", &[("Choose [1-3]_", Wait)]),
            ("go", "> _", &[("> go_", Enter), ("Trust?/1. Yes", Wait), ("Trust?/1. Yes", Wait), ("> go_", Enter)]),
            ("go", "> _", &[("> go_", Enter), ("> go/Trust?/1. Yes", Wait), ("> go/Trust?/1. Yes", Wait)]),
        ];
        for (text, before, steps) in stories {
            let mut delivery = Delivery::new(view(before), text, Duration::from_millis(2400));
            for (index, (picture, step)) in steps.iter().enumerate() {
                let now = Duration::from_millis(300) * index as u32;
                assert_eq!(delivery.next(&view(picture), now), *step, "{before}, then {picture}");
            }
        }
    }
}
