//! The id of a pane.

use std::fmt;

use crate::text::number;

/// A pane's number, which tmux writes as `%3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PaneId(pub u32);

impl PaneId {
    /// Accepts only what tmux itself prints: it would take `%01` for `%1`, and `""` for any pane.
    pub fn parse(text: &[u8]) -> Option<Self> {
        number(text.strip_prefix(b"%")?).map(Self)
    }
}

impl fmt::Display for PaneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}
