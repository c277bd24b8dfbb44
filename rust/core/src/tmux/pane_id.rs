//! The id of a pane.

use std::fmt;

use crate::text::number;

/// A pane's number, which tmux writes as `%3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PaneId(pub u32);

impl PaneId {
    /// Parses an id strictly as tmux prints it. tmux itself would treat `%01` as `%1`, and an empty
    /// id as the current pane.
    pub fn parse(text: &[u8]) -> Option<Self> {
        number(text.strip_prefix(b"%")?).map(Self)
    }
}

impl fmt::Display for PaneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}
