//! A terminal, and the record that a follower stores for it.

/// One terminal of an inventory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terminal {
    /// An id that stays the same for as long as the terminal exists.
    pub id: String,
    /// The key in the environment of the terminal's process.
    pub exported: Option<String>,
    /// The key under which the application shows the terminal.
    pub shown: Option<String>,
    /// Whether the terminal's process is running and attached.
    pub connected: bool,
}

/// What a follower stores for one terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The terminal as the last inventory had it.
    pub terminal: Terminal,
    /// The last key that the terminal was known to export.
    pub source: Option<String>,
    /// The key under which posts to `source` show, if the terminal has an alias.
    pub target: Option<String>,
    /// The keys that the terminal has left by explicit transfers, until an inventory catches up.
    pub places_left: Vec<String>,
}

impl Record {
    /// Returns the key under which the terminal's status shows.
    pub(super) fn status_key(&self) -> Option<&String> {
        self.target.as_ref().or(self.source.as_ref())
    }
}
