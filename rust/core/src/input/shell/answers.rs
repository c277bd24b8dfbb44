//! The keys that find out whether a line is empty, and what the screen then says. Pure.
//!
//! Each function takes `typed`: the rows up to the cursor as one text, each padded to the pane's
//! width. So a word that has wrapped is whole, and a space in a draft is not lost.

/// The first keys of a probe. No key binding of a shell or a pager acts on them, not even in vi's
/// command mode.
pub(super) const MARKER: &str = "@@@@";
const OPEN: &str = "QZ";
const CLOSE: &str = "ZQ";

const LEFT: &str = "\x1b[D";
pub(super) const RIGHT: &str = "\x1b[C";
const END: &str = "\x1b[F";
const ERASE: &str = "\x7f";
/// Ctrl-R, which makes a terminal in canonical mode print its line again. The kernel handles this
/// key, so the program never gets it.
pub(super) const REPRINT: &str = "\x12";
pub(super) const REPRINT_ECHO: &str = "^R";

/// Returns keys that write `OPEN` one character to the left of the marker, and `CLOSE` one
/// character to its right. Any draft that touches the marker ends up between the two.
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
    /// Right has stopped before the marker's last character, which ends the line. bash 3.2 does
    /// that with vi keys.
    StoppedShort {
        is_empty: bool,
    },
    /// The terminal has echoed the keys, since no editor took them.
    Echoed,
    /// An editor without arrow keys has inserted the keys as this many characters of text.
    Inserted(usize),
}

impl Probed {
    /// Whether the line holds nothing but the probe.
    pub fn is_empty(self) -> bool {
        matches!(self, Self::Empty | Self::StoppedShort { is_empty: true })
    }
}

/// What the screen shows of keys that we have typed.
pub(super) struct Found<T> {
    pub answer: T,
    /// How many characters a person has typed after our keys.
    pub behind: usize,
}

/// Returns `typed` up to the end of the last `word`, and the number of characters after that.
/// `None` unless a person could have typed those characters meanwhile.
pub(super) fn through<'a>(typed: &'a str, word: &str) -> Option<(&'a str, usize)> {
    let (head, rest) = typed.split_at(typed.rfind(word)? + word.len());
    let behind = rest.chars().count();
    (behind <= 32 && !rest.contains("    ")).then_some((head, behind))
}

/// Returns the text before the marker, once the marker has been drawn.
pub(super) fn marked(typed: &str) -> Option<Found<&str>> {
    let (head, behind) = through(typed, MARKER)?;
    Some(Found { answer: &head[..head.len() - MARKER.len()], behind })
}

/// The result of the probe, or `None` until all of it has been drawn.
pub(super) fn probed(typed: &str) -> Option<Found<Probed>> {
    let (head, behind) = through(typed, CLOSE)?;
    let (before, between) = head[..head.len() - CLOSE.len()].rsplit_once(OPEN)?;
    let before_short_marker = between.strip_suffix(&MARKER[1..]).filter(|it| !it.contains('@'));
    let answer = match between {
        MARKER => Probed::Empty,
        // A draft's own `@` may be on either side. One is far more often typed last, as in `ssh me@`.
        _ if between.starts_with(MARKER) && !between.ends_with(MARKER) => Probed::TextAfter,
        _ if before_short_marker.is_some() => {
            Probed::StoppedShort { is_empty: before_short_marker == Some("") }
        }
        _ if between.contains('@') => Probed::TextBefore,
        _ if between.ends_with("^[[C") => Probed::Echoed,
        _ => Probed::Inserted(head.len() - before.rfind(MARKER)? - MARKER.len()),
    };
    Some(Found { answer, behind })
}

/// Returns the keys that erase a probe. They erase the marker too only if the line was empty.
pub(super) fn undo_probe(answer: Probed) -> String {
    let back = |left: usize, right: usize| {
        [erase(CLOSE.len()), LEFT.repeat(left), erase(OPEN.len()), RIGHT.repeat(right)].concat()
    };
    match (answer, MARKER.len()) {
        (Probed::Empty, length) => erase(OPEN.len() + length + CLOSE.len()),
        (Probed::TextBefore, length) => back(length + 1, length + 1),
        (Probed::TextAfter, length) => back(length + 1, length),
        (Probed::StoppedShort { is_empty: true }, length) => {
            [END, &erase(OPEN.len() + length + CLOSE.len())].concat()
        }
        (Probed::StoppedShort { is_empty: false }, length) => back(length, 0) + END,
        (Probed::Echoed, _) => erase(probe().len()),
        (Probed::Inserted(count), _) => erase(count),
    }
}

/// Whether `text`, which stands before the marker, still ends in a part of the probe.
pub(super) fn ends_in_probe(text: &str) -> bool {
    text.chars().rev().take(OPEN.len() + 1).any(|it| it == 'Q')
}

pub(super) fn erase(count: usize) -> String {
    ERASE.repeat(count)
}

/// Returns keys that move left over the last `behind` characters, press `keys`, and move back.
pub(super) fn stepping_over(behind: usize, keys: &str) -> String {
    [&LEFT.repeat(behind), keys, &RIGHT.repeat(behind)].concat()
}

/// Whether the line that the terminal has printed again held nothing but the marker.
pub(super) fn reprinted(typed: &str, column: usize) -> Option<bool> {
    let (_, line) = typed.strip_suffix(MARKER)?.rsplit_once(&[MARKER, REPRINT_ECHO].concat())?;
    Some(line.trim().is_empty() && column == MARKER.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// An editor that knows the arrows, End and the erase key, and shows its line up to the cursor.
    /// Its Right stops `short` characters before the end of the line.
    fn press(line: &mut Vec<char>, cursor: &mut usize, short: usize, keys: &str) -> String {
        for key in keys.replace(LEFT, "\x02").replace(RIGHT, "\x06").replace(END, "\x05").chars() {
            match key {
                '\x02' => *cursor = cursor.saturating_sub(1),
                '\x06' => *cursor = (line.len() - short).min(*cursor + 1),
                '\x05' => *cursor = line.len(),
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
            for short in [0, 1] {
                let (mut line, mut cursor) = (draft.clone(), before.chars().count());
                let typed = press(&mut line, &mut cursor, short, &[MARKER, &probe()].concat());
                let answer = probed(&typed).unwrap().answer;
                // A character that Right has not passed shows just after the cursor.
                let has_more = short > 0 && answer == Probed::Empty && cursor < line.len();
                prop_assert_eq!(answer.is_empty() && !has_more, draft.is_empty());
                let marker = if answer.is_empty() { 0 } else { MARKER.len() };
                press(&mut line, &mut cursor, short, &(undo_probe(answer) + &erase(marker)));
                prop_assert_eq!(&line, &draft);
                prop_assert!(cursor == before.chars().count() || (has_more && before.ends_with('@')));
            }
        }
    }
}
