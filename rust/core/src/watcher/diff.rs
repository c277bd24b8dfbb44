//! Compares two listings of one server. This does no I/O, and takes linear time.

use foldhash::HashMap;

use crate::tmux::rows::{Row, State};

/// What has happened to a pane, or to the connection to its server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The pane is new.
    Appeared,
    /// The pane's process has ended, or the pane was closed. This is reported once for an occupant.
    Exited,
    /// The pane has another occupant.
    Replaced,
    /// The pane is in another window or session.
    Moved,
    /// The pane's owner, its key or one of its fields is different.
    Changed,
    /// The pane has had output.
    Output,
    /// The server stopped answering.
    Unavailable,
    /// The server answers again.
    Restored,
}

impl Kind {
    /// Returns the name of this kind in the public interfaces.
    pub fn code(self) -> &'static str {
        match self {
            Self::Appeared => "appeared",
            Self::Exited => "exited",
            Self::Replaced => "replaced",
            Self::Moved => "moved",
            Self::Changed => "changed",
            Self::Output => "output",
            Self::Unavailable => "unavailable",
            Self::Restored => "restored",
        }
    }
}

/// What has happened, the pane as it is now or was last seen, and the pane in the old listing.
pub type Difference<'a, T> = (Kind, &'a T, Option<&'a T>);

/// Whether the pane's process has ended. An empty pane has pid 0, and exits only when it is closed.
fn has_exited(row: &Row) -> bool {
    matches!(row.state, State::Ended(_)) && row.pid != 0
}

/// Returns the differences between two listings of one server.
///
/// The panes that have closed come first. The others follow in tmux's order.
pub fn diff<'a, T: AsRef<Row>>(old: &'a [T], new: &'a [T]) -> Vec<Difference<'a, T>> {
    let mut unseen: HashMap<_, _> = old.iter().map(|pane| (pane.as_ref().id, pane)).collect();
    let mut steps = Vec::new();
    for pane in new {
        let now = pane.as_ref();
        let before = unseen.remove(&now.id);
        let mut step = |kind| steps.push((kind, pane, before));
        match before.map(T::as_ref) {
            None => step(Kind::Appeared),
            Some(was) if was.pid != now.pid || (has_exited(was) && !has_exited(now)) => {
                step(Kind::Replaced)
            }
            Some(was) if has_exited(was) => continue,
            Some(was) => {
                if (was.session, was.window) != (now.session, now.window) {
                    step(Kind::Moved);
                }
                if (&was.owner, &was.key, &was.fields) != (&now.owner, &now.key, &now.fields)
                    && !has_exited(now)
                {
                    step(Kind::Changed);
                }
            }
        }
        if has_exited(now) {
            step(Kind::Exited);
        }
    }
    let closed = old
        .iter()
        .filter(|pane| unseen.contains_key(&pane.as_ref().id) && !has_exited(pane.as_ref()));
    closed.map(|pane| (Kind::Exited, pane, Some(pane))).chain(steps).collect()
}

impl AsRef<Self> for Row {
    fn as_ref(&self) -> &Self {
        self
    }
}
