//! An editor's input: recognising an empty one, and seeing what it holds later.

use super::menu::{self, MARKERS, lowest_marked_row};
use super::question;
use super::view::{Span, View, is_frame, is_same_prompt, normalized};

/// The characters that a prompt may end in, besides the markers of menus.
const SIGNS: [char; 3] = ['$', '%', '#'];
/// If a row ends within this many columns of the edge, the cursor may have wrapped to the next row.
const MARGIN: usize = 8;

fn ends_in_sign(text: &str) -> bool {
    text.ends_with(SIGNS) || text.ends_with(MARKERS)
}

/// How an editor draws itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// The cursor is in the input, and nothing is below it, as in a shell.
    Plain,
    /// The cursor is in the input, on a screen that the editor redraws.
    Framed,
    /// The cursor is hidden elsewhere, so the input is the lowest row that starts with a marker.
    Parked,
}

/// An input, as it looked when it was empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct EditorInput {
    pub layout: Layout,
    /// The [`normalized`] prompt. `placeholder` is the normalized hint that an empty input shows.
    pub prompt: String,
    pub placeholder: String,
}

/// A text in an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ShownText {
    /// The [`normalized`] visible text, which may be a summary such as `[Pasted 20 lines]`.
    pub text: String,
    pub span: Span,
}

/// Whether the row above `row` starts with `prompt`. Some inputs repeat their prompt on each row,
/// so `row` may then be a later row of a draft.
pub(crate) fn has_prompt_above(view: &View, row: usize, prompt: &str) -> bool {
    !prompt.is_empty()
        && view.rows[..row].last().is_some_and(|it| normalized(it).starts_with(prompt))
}

impl EditorInput {
    /// Returns the empty input on a screen, or the reason why typing there may be harmful.
    ///
    /// `is_vouched` means that the caller knows that the cursor is in an input. That settles doubts
    /// about the prompt, but a menu or a clear draft is still refused.
    pub fn empty_in(view: &View, is_vouched: bool) -> Result<Self, &'static str> {
        let (before, after) = view.at_cursor();
        let (prompt, is_in_frame) = (normalized(&before), before.contains(is_frame));
        let is_placed = view.shows_cursor
            || (prompt.is_empty() && is_in_frame)
            || (prompt.chars().count() <= 2 && ends_in_sign(&prompt));
        let is_last = (view.row + 1..view.rows.len()).all(|row| view.rows[row].trim().is_empty());
        let (layout, row, prompt, placeholder) = match lowest_marked_row(&view.rows) {
            _ if view.shows_cursor && is_last && !view.is_alternate => {
                (Layout::Plain, view.row, prompt, normalized(after))
            }
            Some(row) if !is_placed => {
                let mut text = normalized(&view.rows[row]);
                let placeholder = text.split_off(text.chars().next().map_or(0, char::len_utf8));
                (Layout::Parked, row, text, placeholder)
            }
            _ => (Layout::Framed, view.row, prompt, normalized(after)),
        };

        let above = view.rows[..row].last().filter(|_| prompt.chars().count() <= 1);
        let is_menu = (menu::is_item(&view.rows, row) && !placeholder.is_empty())
            || question::is_shown_from(view, row + 1);
        let mut words = before.split_whitespace();
        let is_sign_last = words.next_back().is_some_and(ends_in_sign) || prompt.is_empty();
        let doubt = match layout {
            _ if is_menu => return Err("it shows a menu or a question"),
            _ if above.is_some_and(|it| question::ends_in_choices(it)) => "it asks a question",
            Layout::Framed | Layout::Parked if has_prompt_above(view, row, &prompt) => {
                return Err("its input holds a draft");
            }
            Layout::Parked => return Ok(Self { layout, prompt, placeholder }),
            _ if question::is_asked_by(&before) => "it asks a question; use send to answer",
            // A busy shell behind a relay such as ssh looks like this, and would pass the Enter to
            // its running command.
            Layout::Plain if prompt.is_empty() && view.may_be_relayed => {
                "it shows no prompt; a program that has none needs ready"
            }
            // A splash screen leaves a hidden cursor wherever it drew last.
            Layout::Framed if !view.shows_cursor && !ends_in_sign(&prompt) => "it shows no input",
            Layout::Framed if prompt.is_empty() && !is_in_frame => "it shows no input",
            _ if is_sign_last => return Ok(Self { layout, prompt, placeholder }),
            // A shell's prompt may have a sign such as `$` anywhere, so its line editor is probed
            // for a draft instead.
            Layout::Plain if view.may_be_shell => return Ok(Self { layout, prompt, placeholder }),
            _ if words.any(ends_in_sign) => return Err("its input holds a draft"),
            Layout::Plain if !view.may_be_relayed => {
                return Ok(Self { layout, prompt, placeholder });
            }
            _ if !before.ends_with(char::is_whitespace) => "its input may hold a draft",
            _ => return Ok(Self { layout, prompt, placeholder }),
        };
        if is_vouched { Ok(Self { layout, prompt, placeholder }) } else { Err(doubt) }
    }

    /// The row at which this input ends in `view`, if it is there.
    pub fn row_in(&self, view: &View) -> usize {
        lowest_marked_row(&view.rows).filter(|_| self.layout == Layout::Parked).unwrap_or(view.row)
    }

    /// Whether this empty input can be the same one as `earlier`, with no text left in it.
    pub fn may_follow(&self, earlier: &Self) -> bool {
        self.prompt.chars().last() == earlier.prompt.chars().last()
            && self
                .prompt
                .strip_prefix(&earlier.prompt)
                .is_none_or(|rest| rest.is_empty() || earlier.prompt.is_empty())
            && (self.layout != Layout::Parked
                || [&earlier.placeholder[..], ""].contains(&&*self.placeholder))
    }

    /// Whether this input is empty in `view`. Only one row of it is checked.
    pub fn is_empty_in(&self, view: &View, text: &str) -> bool {
        if self.layout == Layout::Parked {
            let row = lowest_marked_row(&view.rows).map(|row| normalized(&view.rows[row]));
            let rest = row.as_deref().and_then(|row| row.strip_prefix(&self.prompt));
            return rest.is_some_and(|rest| rest.is_empty() || rest == self.placeholder);
        }
        let (before, after) = view.at_cursor();
        let (prompt, after) = (normalized(&before), normalized(after));
        // After `cd`, a shell's prompt changes but still ends in the same sign.
        let is_changed_prompt = self.layout == Layout::Plain
            && ends_in_sign(&prompt)
            && prompt.chars().last() == self.prompt.chars().last()
            && !prompt.starts_with(&self.prompt)
            && !question::is_asked_by(&before);
        (is_same_prompt(&prompt, &self.prompt) || is_changed_prompt)
            && (after.is_empty() || after == self.placeholder || !text.starts_with(&after))
            && (after.is_empty() || !menu::is_item(&view.rows, view.row))
    }

    /// Returns how `text` is shown in this input, if the input holds that text and nothing else.
    pub fn holding(&self, view: &View, text: &str) -> Option<ShownText> {
        let (whole, is_foldable) = (normalized(text), text.len() >= 64 || text.contains('\n'));
        // An editor without bracketed paste has already run every line but the last.
        let last_line = text.rsplit_once('\n').filter(|_| self.layout == Layout::Plain);
        let last_line = last_line.map(|(_, line)| normalized(line)).filter(|it| !it.is_empty());
        let ending_at = |(row, shown): (usize, String)| {
            let summary = normalized(&shown).strip_prefix(&self.prompt).map(String::from);
            let summary =
                summary.filter(|it| is_foldable && is_paste_summary(it) && *it != self.placeholder);
            [Some(whole.clone()), summary, last_line.clone()].into_iter().flatten().find_map(
                |text| {
                    let span = view.trace(&text, &self.prompt, row, &shown)?;
                    Some(ShownText { text, span })
                },
            )
        };
        self.ends(view, text).into_iter().find_map(ending_at)
    }

    /// Returns each row in which `text` could end in this input, with the part of the row to
    /// compare.
    fn ends(&self, view: &View, text: &str) -> Vec<(usize, String)> {
        let whole = |row: usize| (row, view.rows[row].clone());
        if self.layout == Layout::Parked {
            let rows = (lowest_marked_row(&view.rows).unwrap_or(0)..view.rows.len()).rev();
            let text = normalized(text);
            let is_placeholder = text == self.placeholder;
            // A text that repeats itself also seems to end in a row that is not its last.
            let goes_on = |row: usize| {
                let mut next = view.rows.get(row + 1).map(|it| normalized(it)).unwrap_or_default();
                next.pop();
                !next.is_empty() && text.contains(next.trim_start_matches(&self.prompt))
            };
            let may_end = |row: &usize| !(view.is_blank(*row) || is_placeholder || goes_on(*row));
            return rows.filter(may_end).map(whole).collect();
        }
        let (before, after) = view.at_cursor();
        let is_bare = [&self.prompt[..], ""].contains(&&normalized(&before)[..]);
        let mut ends = Vec::new();
        // An editor and tmux may disagree on the width of a character, and so on where the cursor
        // is. Text that directly follows the cursor may then be typed text and not a suggestion.
        let may_go_on = !text.is_ascii() && after.starts_with(|it: char| it.is_ascii_graphic());
        if !normalized(&before).is_empty() && !may_go_on {
            ends.push((view.row, before));
        }
        ends.extend((!is_bare && !text.is_ascii()).then(|| whole(view.row)));
        let spaces = text.len() - text.trim_end().len();
        let edge = view.width.saturating_sub(MARGIN + spaces);
        let full =
            view.row.checked_sub(1).filter(|row| !view.split(*row, edge).1.trim().is_empty());
        // The text's last line may be empty once normalized, as a horizontal line is.
        let has_bare_end =
            text.rsplit_once('\n').is_some_and(|(_, line)| normalized(line).is_empty());
        let written = (0..view.row).rfind(|row| has_bare_end && !view.is_blank(*row));
        ends.extend(full.or(written).filter(|_| is_bare).map(whole));
        ends
    }
}

/// Whether `text` is a summary such as `[Pasted 20 lines]`, which editors show for a long paste.
pub(crate) fn is_paste_summary(text: &str) -> bool {
    let inside = ["[]", "<>", "()"].iter().find_map(|pair| {
        text.strip_prefix(&pair[..1])?
            .strip_suffix(&pair[1..])
            .filter(|it| !it.contains(&pair[1..]))
    });
    inside.is_some_and(|it| it.contains(char::is_numeric))
}
