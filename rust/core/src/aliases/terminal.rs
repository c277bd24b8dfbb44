//! A terminal, and what is stored of it.

/// One terminal of an inventory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terminal {
    /// Its lasting id.
    pub id: String,
    /// The key that its process was started with.
    pub exported: Option<String>,
    /// The key that it is shown under.
    pub shown: Option<String>,
    /// Whether its host can reach it.
    pub connected: bool,
}

/// What is stored of a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The terminal as the last inventory had it.
    pub terminal: Terminal,
    /// The last key that it was known to export.
    pub source: Option<String>,
    /// Where posts to `source` show, if it has an alias.
    pub target: Option<String>,
    /// The places that it left by explicit transfers which no inventory has caught up with.
    pub left: Vec<String>,
}

impl Record {
    /// Where its status shows.
    pub(super) fn home(&self) -> Option<&String> {
        self.target.as_ref().or(self.source.as_ref())
    }
}
