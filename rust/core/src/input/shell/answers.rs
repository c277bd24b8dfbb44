//! The keys that put questions to a line editor, and what the screen then says. Pure.
//!
//! Each function takes `typed`: the rows up to the cursor as one text, each padded to the pane's
//! width. So a word that has wrapped is whole, and a space in a draft is not lost.

/// Typed first. No key binding of a shell or a pager acts on it, not even in vi's command mode.
pub(super) const MARKER: &str = "@@@@";
const OPEN: &str = "QZ";
const CLOSE: &str = "ZQ";
/// What the line holds after the probe if, and only if, it was empty.
const EMPTY_LINE: &str = "QZ@@@@ZQ";
/// Opens each answer. An editor whose prompt did not start at the left edge may draw over the probe.
const ANSWER: &str = " QQA";

const LEFT: &str = "\x1b[D";
const RIGHT: &str = "\x1b[C";
const ERASE: &str = "\x7f";
/// Makes the terminal print the line that it holds, on a row of its own.
pub(super) const REPRINT: &str = "\x12";
const REPRINT_ECHO: &str = "@@@@^R";

/// Goes one place further than the marker to each side, and so past any text that is there.
pub(super) fn probe() -> String {
    let steps = MARKER.len() + 1;
    [&LEFT.repeat(steps), OPEN, &RIGHT.repeat(steps), CLOSE].concat()
}

/// What a probe has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Probed {
    Empty,
    TextBefore,
    TextAfter,
    /// The terminal has echoed the keys, since no editor took them.
    Echoed,
    /// An editor without arrow keys has taken this many characters of them for text.
    Inserted(usize),
}

/// What is known of some of our own keys that the line holds.
pub(super) struct Found<T> {
    pub answer: T,
    /// How many characters a person has typed behind them.
    pub behind: usize,
}

/// `typed` up to the end of the last `word`, if a person could have typed all that follows.
fn through<'a>(typed: &'a str, word: &str) -> Option<(&'a str, usize)> {
    let (head, rest) = typed.split_at(typed.rfind(word)? + word.len());
    let behind = rest.chars().count();
    (behind <= 32 && !rest.contains("    ")).then_some((head, behind))
}

/// The text before the marker.
pub(super) fn marked(typed: &str) -> Option<Found<&str>> {
    let (head, behind) = through(typed, MARKER)?;
    Some(Found { answer: &head[..head.len() - MARKER.len()], behind })
}

/// `None` until all of the probe has been drawn.
pub(super) fn probed(typed: &str) -> Option<Found<Probed>> {
    let (head, behind) = through(typed, CLOSE)?;
    let (before, between) = head[..head.len() - CLOSE.len()].rsplit_once(OPEN)?;
    let answer = match between {
        MARKER => Probed::Empty,
        _ if between.starts_with(MARKER) => Probed::TextAfter,
        _ if between.contains('@') => Probed::TextBefore,
        _ if between.ends_with("^[[C") => Probed::Echoed,
        _ => Probed::Inserted(head.len() - before.rfind(MARKER)? - MARKER.len()),
    };
    Some(Found { answer, behind })
}

/// The keys that take a probe out again, and leave the cursor behind the marker.
pub(super) fn undo_probe(answer: Probed) -> String {
    let back = |left: usize, right: usize| {
        [erase(CLOSE.len()), LEFT.repeat(left), erase(OPEN.len()), RIGHT.repeat(right)].concat()
    };
    match (answer, MARKER.len()) {
        (Probed::Empty, length) => back(length, length),
        (Probed::TextBefore, length) => back(length + 1, length + 1),
        (Probed::TextAfter, length) => back(length + 1, length),
        (Probed::Echoed, _) => erase(probe().len()),
        (Probed::Inserted(count), _) => erase(count),
    }
}

/// While a probe is being undone, the cursor passes the marker's end with half of it still there.
pub(super) fn is_probe_gone(typed: &str) -> bool {
    let Some((before, behind)) = typed.rsplit_once(MARKER) else { return false };
    let last = before.char_indices().rev().take(OPEN.len() + 1).last().map_or(0, |(at, _)| at);
    !before[last..].contains('Q') && !behind.contains(['Z', '^'])
}

pub(super) fn erase(count: usize) -> String {
    ERASE.repeat(count)
}

/// `keys`, pressed in front of the last `behind` characters.
pub(super) fn stepping_over(behind: usize, keys: &str) -> String {
    [&LEFT.repeat(behind), keys, &RIGHT.repeat(behind)].concat()
}

/// Whether the line that the terminal has printed again held nothing but the marker.
pub(super) fn reprinted(typed: &str, column: usize) -> Option<bool> {
    let (_, line) = typed.strip_suffix(MARKER)?.rsplit_once(REPRINT_ECHO)?;
    Some(line.trim().is_empty() && column == MARKER.len())
}

/// What a row showed before the terminal printed its line again, if it did.
pub(super) fn before_reprint(row: &str) -> Option<&str> {
    row.strip_suffix(REPRINT_ECHO).or_else(|| row.strip_suffix("^R"))
}

/// Each shell answers one of these, and only where it would take a command.
///
/// bash and fish complete a variable's name at their prompts, and not within `read`. zsh expands
/// the third, to its name, the depth of the code that it is running, and the length of the command
/// that it has yet to see the end of.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "$BASH_VERSIO"),
    ("fish", "$FISH_VERSIO"),
    ("zsh", "${ZSH_NAME}:${#${ZSH_EVAL_CONTEXT-}}:${#${history[$HISTCMD]-}}"),
];

/// Asks which shell it is, or only whether it is `name`. vi's insert mode shows the Ctrl-F.
pub(super) fn which_shell(name: Option<&str>) -> String {
    let is_known = COMPLETIONS.iter().any(|it| Some(it.0) == name);
    let asked = COMPLETIONS.iter().filter(|it| !is_known || Some(it.0) == name);
    format!("{ANSWER}{} \x06", String::from_iter(asked.map(|(_, word)| format!(" {word}\t"))))
}

/// The same for a zsh with Emacs keys whose Tab expands nothing.
pub(super) fn whether_zsh() -> String {
    format!("{ANSWER} {}\x18* ", COMPLETIONS[2].1)
}

/// Has a bash with Emacs keys expand its continuation prompt, and with it the answer's opening.
pub(super) fn continuation_prompt() -> String {
    format!(" ${{pp_unset-{}}}${{PS2-}}\x1b\x05 ", ANSWER.trim())
}

/// Ends the question of this number, so that a key which does nothing is seen to have been taken.
pub(super) fn end_of(number: usize) -> String {
    format!("QQ{number}Z")
}

/// What stands behind the probe once the question of this number has been answered.
pub(super) fn answer_to(typed: &str, number: usize) -> Option<Found<&str>> {
    let end = end_of(number);
    let (head, behind) = through(typed, &end)?;
    let (_, answer) = head.strip_suffix(&end)?.rsplit_once(ANSWER.trim())?;
    Some(Found { answer, behind })
}

/// The keys that leave only the probe in the line.
pub(super) fn erase_answer(answer: &str, number: usize) -> String {
    erase(
        ANSWER.len() + answer.chars().count() - answer.matches("^F").count() + end_of(number).len(),
    )
}

pub(super) fn erase_empty_line() -> String {
    erase(EMPTY_LINE.len())
}

/// The shell that this answer comes from, if it is waiting for a command.
pub(super) fn shell_in(answer: &str) -> Option<&'static str> {
    match answer {
        _ if answer.contains(":0:0 ") => Some("zsh"),
        _ if answer.contains("$BASH_VERSION") => Some("bash"),
        _ if answer.contains("$FISH_VERSION") => Some("fish"),
        _ => None,
    }
}

pub(super) fn has_vi_keys(answer: &str) -> bool {
    answer.contains("^F")
}

/// What a prompt's definition would show, without its colours and its spaces.
pub(super) fn visible(prompt: &str) -> String {
    let mut rest = prompt.replace("^[", "\x1b").replace("\\e", "\x1b").replace("\\033", "\x1b");
    for (start, end) in [("\\[", "\\]"), ("^A", "^B"), ("\x01", "\x02"), ("\x1b[", "m")] {
        while let Some((before, after)) = rest.split_once(start) {
            rest = [before, after.split_once(end).map_or("", |it| it.1)].concat();
        }
    }
    rest.replace(char::is_whitespace, "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// An editor that knows the arrows and the erase key, and shows its line up to the cursor.
    fn press(line: &mut Vec<char>, cursor: &mut usize, keys: &str) -> String {
        for key in keys.replace(LEFT, "\x02").replace(RIGHT, "\x06").chars() {
            match key {
                '\x02' => *cursor = cursor.saturating_sub(1),
                '\x06' => *cursor = line.len().min(*cursor + 1),
                '\x7f' => {
                    *cursor -= 1;
                    line.remove(*cursor);
                }
                _ => {
                    line.insert(*cursor, key);
                    *cursor += 1;
                }
            }
        }
        format!("$ {}", String::from_iter(&line[..*cursor]))
    }

    proptest! {
        #[test]
        fn a_probe_finds_any_draft_and_leaves_it_as_it_was(before in "[a @é%]{0,3}", after in "[a é%]{0,3}") {
            let draft: Vec<char> = before.chars().chain(after.chars()).collect();
            let (mut line, mut cursor) = (draft.clone(), before.chars().count());
            let typed = press(&mut line, &mut cursor, &[MARKER, &probe()].concat());
            let answer = probed(&typed).unwrap().answer;
            prop_assert_eq!(answer == Probed::Empty, draft.is_empty());
            press(&mut line, &mut cursor, &(undo_probe(answer) + &erase(MARKER.len())));
            prop_assert_eq!(line, draft);
        }
    }

    #[test]
    fn a_prompt_is_compared_without_its_colours() {
        for prompt in ["∙ ", r"\[\e[31m\]∙\[\e[0m\] ", "^A^[[90m^B∙^A^[[0m^B ", "\x1b[1m∙ "]
        {
            assert_eq!(visible(prompt), "∙", "{prompt}");
        }
    }
}
