//! The events between two lists of rows. Pure and linear.

use foldhash::HashMap;

use crate::tmux::rows::{Row, State};

/// What happened to a pane, or to the view of the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The pane is new.
    Appeared,
    /// Its process has ended, or it was closed. Said once an occupant.
    Exited,
    /// It has another occupant.
    Replaced,
    /// It is in another window or session.
    Moved,
    /// Its owner, its key or a field is different.
    Changed,
    /// It has had output.
    Output,
    /// The server stopped answering.
    Unavailable,
    /// It answers again.
    Restored,
}

impl Kind {
    /// The stable word for this kind.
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

/// A kind, the pane as it is (or last was), and the pane as it was before.
pub type Difference<'a, T> = (Kind, &'a T, Option<&'a T>);

/// An empty pane never had a process, so it exits only when it is closed.
fn has_exited(row: &Row) -> bool {
    matches!(row.state, State::Ended(_)) && row.pid != 0
}

/// The steps from `old` to `new`, both from one server: closed panes first, then in tmux's order.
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
