//! Every pane of a server at one moment.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::pane::{Origin, Pane};
use crate::fault::{Result, Why};
use crate::tmux::PaneId;
use crate::tmux::rows::{Row, State};

/// Each pane once, in tmux's order.
///
/// A pane that is in several sessions is listed under the oldest, so a session that somebody makes
/// to view it changes nothing.
#[derive(Debug)]
pub struct Snapshot {
    pub(crate) origin: Arc<Origin>,
    pub(crate) panes: Vec<Pane>,
    index: HashMap<PaneId, u32>,
}

impl Snapshot {
    pub(crate) fn empty(origin: Arc<Origin>) -> Self {
        Self { origin, panes: Vec::new(), index: HashMap::new() }
    }

    pub(crate) fn new(origin: Arc<Origin>, rows: Vec<Row>) -> Result<Self> {
        let mut index = HashMap::<PaneId, u32>::with_capacity(rows.len());
        let mut panes = Vec::<Pane>::with_capacity(rows.len());
        for row in rows {
            match index.entry(row.id) {
                Entry::Occupied(first) if panes[*first.get() as usize].row.pid == row.pid => {
                    let kept = &mut panes[*first.get() as usize].row;
                    if row.session < kept.session {
                        *kept = Row { state: kept.state, ..row };
                    }
                    continue;
                }
                Entry::Occupied(_) => {
                    let detail = format!("the reply gives {} two pids", row.id);
                    return Err(Why::MalformedSnapshot.because(detail).into());
                }
                Entry::Vacant(place) => place.insert(panes.len() as u32),
            };
            let mut pane = Pane { row, origin: origin.clone() };
            if pane.row.state == State::Closed {
                pane.learn(pane.occupant()?);
            }
            panes.push(pane);
        }
        Ok(Self { origin, panes, index })
    }

    /// The panes.
    pub fn panes(&self) -> &[Pane] {
        &self.panes
    }

    /// The pane with this id.
    pub fn get(&self, id: PaneId) -> Option<&Pane> {
        self.index.get(&id).map(|&at| &self.panes[at as usize])
    }
}
