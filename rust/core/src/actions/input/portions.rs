//! What of a prompt is pasted, and in which parts. Pure.
//!
//! Unless a program has asked for bracketed pastes, which tmux does not say, it takes a pasted line
//! end for Enter. So one before the text could answer a menu that is there already, and one after it
//! would leave the real Enter to answer whatever the prompt has raised.

use super::delivery::Delivery;
use crate::proof::{Error, Result};

/// A prompt with no byte order mark, no blank line at either end, and with newline for each line end.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Portions {
    /// This must show before the rest follows.
    pub first: String,
    pub rest: String,
}

impl Portions {
    /// Where the caller has no way to know that the input is ready, the first line finds that out.
    pub fn of(text: &str, is_known_ready: bool) -> Result<Self> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let is_blank = |line: &&str| line.trim().is_empty();
        let mut lines: Vec<_> = text.split('\n').skip_while(is_blank).collect();
        while lines.pop_if(|line| is_blank(line)).is_some() {}

        let mut first = lines.join("\n");
        if !Delivery::can_show(&first) {
            return Err(Error::Invalid("the prompt is blank; use press for a bare Enter".into()));
        }
        let rest = first.split_off(if is_known_ready { first.len() } else { lines[0].len() });
        if !Delivery::can_show(&first) {
            let why = "the prompt's first line looks like an editor's frame, so give ready";
            return Err(Error::Invalid(why.into()));
        }
        Ok(Self { first, rest })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_end_comes_first_or_last() {
        for (text, is_known_ready, expected) in [
            ("go ", false, Some(("go ", ""))),
            ("\n \r\n go\n\t\n", false, Some((" go", ""))),
            ("a\r\n\r\nb\rc\r\n", false, Some(("a", "\n\nb\nc"))),
            ("\na\r\nb\n", true, Some(("a\nb", ""))),
            ("──\na", true, Some(("──\na", ""))),
            ("──\na", false, None),
            (" \r\n", true, None),
            ("", false, None),
        ] {
            let expected =
                expected.map(|(first, rest)| Portions { first: first.into(), rest: rest.into() });
            assert_eq!(Portions::of(text, is_known_ready).ok(), expected, "{text:?}");
        }
    }
}
