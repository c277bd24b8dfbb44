//! Where a new pane goes.

use crate::identity::Pin;
use crate::proof::{Error, Result};
use crate::text::number;
use crate::tmux::{Command, quote};

/// tmux's own limit on a window's width and height.
const LARGEST: u32 = 10_000;

/// Where a new pane goes. The options of a window and of a split exclude each other.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The session's exact name.
    pub session: Option<String>,
    /// `true` demands a new session, and `false` an existing one.
    pub new_session: Option<bool>,
    /// The new window's name.
    pub window_name: Option<String>,
    /// The new window's columns and rows.
    pub size: Option<(u32, u32)>,
    /// The pane to split.
    pub split: Option<Pin>,
    /// `below`, `above`, `left` or `right`.
    pub direction: String,
    /// The split goes across the whole window.
    pub is_full: bool,
    /// The size of the split: a number of cells, or a percentage such as `30%`.
    pub length: Option<String>,
}

impl Place {
    pub(super) fn check(&self) -> Result<()> {
        let for_window = self.session.is_some()
            || self.new_session.is_some()
            || self.window_name.is_some()
            || self.size.is_some();
        let is_length = |text: &String| {
            number::<u16>(text.strip_suffix('%').unwrap_or(text).as_bytes()).is_some_and(|n| n > 0)
        };
        let problem = if self.split.is_some() && for_window {
            "split excludes session, new_session, window_name and size".into()
        } else if self.split.is_none() && (self.length.is_some() || self.is_full) {
            "length needs split, and so does full; a window takes size".into()
        } else if self.split_flags().is_none() {
            format!("{:?} is no direction; use below, above, left or right", self.direction)
        } else if !self.length.iter().all(is_length) {
            "length must be a number of cells, or a percentage such as 30%".into()
        } else if self
            .size
            .iter()
            .any(|&size| <[u32; 2]>::from(size).iter().any(|n| !(1..=LARGEST).contains(n)))
        {
            format!("size must be from 1 to {LARGEST} columns and rows")
        } else if let Some(name) =
            self.session.as_ref().filter(|name| name.is_empty() || name.contains(['.', ':']))
        {
            format!("tmux would rename the session {name:?}; give a name without . or :")
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem))
    }

    pub(super) fn split_flags(&self) -> Option<&'static str> {
        let flags = [("below", "-dv"), ("above", "-dvb"), ("right", "-dh"), ("left", "-dhb")];
        flags.iter().find(|(direction, _)| *direction == self.direction).map(|(_, flags)| *flags)
    }

    pub(super) fn named(&self, command: Command) -> Command {
        command.args(
            self.window_name.iter().flat_map(|name| ["-n".into(), quote::literal(name.as_bytes())]),
        )
    }
}
