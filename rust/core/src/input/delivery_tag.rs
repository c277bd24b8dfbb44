//! The tag that records a delivery on its pane, so that a retry can tell that it was interrupted.
//!
//! tmux writes the tag in the same step as the paste or the Enter. The tag holds digests, and never
//! the text.

use crate::identity::{Pin, tag};
use crate::screen::editor::{EditorInput, Layout, is_paste_summary};
use crate::screen::view::{View, is_sure_to_show, normalized};
use crate::text::digest;
use crate::tmux::{Command, PaneId, option};

pub(super) const TAG: &str = "@paneproof-prompt";
/// The text of an interrupted delivery is recognised by this many characters of its end.
const ENDING: usize = 24;
const LAYOUTS: [(Layout, &str); 3] =
    [(Layout::Plain, "plain"), (Layout::Framed, "framed"), (Layout::Parked, "parked")];

#[derive(Clone, Debug)]
pub(super) struct DeliveryTag {
    text: String,
    pub has_enter: bool,
    /// The input that the text went into.
    pub input: EditorInput,
    /// `None` in a tag that version 0.3 wrote.
    ending: Option<TextEnding>,
}

/// Enough facts about a pasted text to recognise it before the cursor, and to erase it.
#[derive(Clone, Debug)]
struct TextEnding {
    /// The length of the whole text, in characters.
    length: usize,
    /// How many of the last visible characters `digest` covers.
    count: usize,
    digest: String,
}

/// Returns the last `count` characters of `text` that a screen is sure to show, in reverse order.
fn last_shown(text: &str, count: usize) -> String {
    normalized(text).chars().rev().filter(|it| is_sure_to_show(*it)).take(count).collect()
}

fn name_of(text: &str) -> String {
    format!("{:x}", digest(&[text.as_bytes()]))
}

impl DeliveryTag {
    pub fn new(text: &str, input: EditorInput) -> Self {
        let last = last_shown(text, ENDING);
        let ending = TextEnding {
            length: text.chars().count(),
            count: last.chars().count(),
            digest: name_of(&last),
        };
        Self { text: name_of(text), has_enter: false, input, ending: Some(ending) }
    }

    /// Returns how many Backspaces erase the text, if it was never entered and still ends at the
    /// cursor.
    pub fn left_over(&self, view: &View) -> Option<usize> {
        let ending = self.ending.as_ref().filter(|it| !self.has_enter && it.count > 0)?;
        let before = view.at_cursor().0;
        if normalized(&before).strip_prefix(&self.input.prompt).is_some_and(is_paste_summary) {
            return Some(1);
        }
        let shown = view.rows[..view.row].concat() + &before;
        (name_of(&last_shown(&shown, ending.count)) == ending.digest).then_some(ending.length)
    }

    pub fn with_enter(&self) -> Self {
        Self { has_enter: true, ..self.clone() }
    }

    pub fn is_about(&self, text: &str) -> bool {
        self.text == name_of(text)
    }

    /// Parses a value of [`TAG`]. Returns `None` unless the value is about this occupant.
    pub fn parse(value: &[u8], pin: &Pin) -> Option<Self> {
        let mut parts = option::parts(value, pin.target().ok()?, pin.kernel_pid()?)?;
        let ending = match &parts.split_off(parts.len().min(5))[..] {
            [length, count, digest] => Some(TextEnding {
                length: length.parse().ok()?,
                count: count.parse().ok()?,
                digest: digest.clone(),
            }),
            _ => None,
        };
        let [text, stage, layout, prompt, placeholder] = parts.try_into().ok()?;
        let (layout, _) = *LAYOUTS.iter().find(|(_, name)| *name == layout)?;
        Some(Self {
            text,
            ending,
            has_enter: stage == "entered",
            input: EditorInput { layout, prompt, placeholder },
        })
    }

    pub fn command(&self, id: PaneId) -> Command {
        let EditorInput { layout, prompt, placeholder } = &self.input;
        let stage = if self.has_enter { "entered" } else { "pasted" };
        let layout = LAYOUTS.iter().find(|(it, _)| it == layout).map_or("", |(_, name)| name);
        let ending = self
            .ending
            .iter()
            .flat_map(|it| [it.length.to_string(), it.count.to_string(), it.digest.clone()]);
        let ending = Vec::from_iter(ending);
        let parts = [&self.text, stage, layout, prompt, placeholder].into_iter();
        tag::set(TAG, id, &Vec::from_iter(parts.chain(ending.iter().map(String::as_str))))
    }
}
