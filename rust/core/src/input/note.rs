//! The note that a delivery keeps on its pane, by which a retry knows that it was cut off.
//!
//! tmux writes it in the same step as the paste or the Enter. It holds a digest, and never the text.

use super::editor::{Input, Layout};
use crate::identity::{Pin, tag};
use crate::text::digest;
use crate::tmux::{Command, PaneId, option};

pub(super) const TAG: &str = "@paneproof-prompt";
const LAYOUTS: [(Layout, &str); 3] =
    [(Layout::Plain, "plain"), (Layout::Framed, "framed"), (Layout::Parked, "parked")];

#[derive(Clone, Debug)]
pub(super) struct DeliveryTag {
    text: String,
    pub has_enter: bool,
    /// The input that the text went into.
    pub input: Input,
}

fn name_of(text: &str) -> String {
    format!("{:x}", digest(&[text.as_bytes()]))
}

impl DeliveryTag {
    pub fn new(text: &str, input: Input) -> Self {
        Self { text: name_of(text), has_enter: false, input }
    }

    pub fn with_enter(&self) -> Self {
        Self { has_enter: true, ..self.clone() }
    }

    pub fn is_about(&self, text: &str) -> bool {
        self.text == name_of(text)
    }

    /// The note in a value of [`TAG`], if that is about this occupant.
    pub fn parse(value: &[u8], pin: &Pin) -> Option<Self> {
        let parts = option::parts(value, pin.target().ok()?, pin.kernel_pid()?)?;
        let [text, stage, layout, prompt, placeholder] = parts.try_into().ok()?;
        let (layout, _) = *LAYOUTS.iter().find(|(_, name)| *name == layout)?;
        Some(Self {
            text,
            has_enter: stage == "entered",
            input: Input { layout, prompt, placeholder },
        })
    }

    pub fn command(&self, id: PaneId) -> Command {
        let Input { layout, prompt, placeholder } = &self.input;
        let stage = if self.has_enter { "entered" } else { "pasted" };
        let layout = LAYOUTS.iter().find(|(it, _)| it == layout).map_or("", |(_, name)| name);
        tag::set(TAG, id, &[&self.text, stage, layout, prompt, placeholder])
    }

    pub fn removal(id: PaneId) -> Command {
        Command::new("set-option").arg("-pu").target(id).arg(TAG)
    }
}
