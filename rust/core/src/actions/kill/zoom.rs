//! Giving a person their zoom back, which tmux drops whenever any pane of the window goes.

use super::commit::{Step, run_all};
use super::job::ZOOMED_FIELD;
use crate::identity::Server;
use crate::proof::{Bound, Client, Guard};
use crate::tmux::{Command, PaneId};

/// The pane that is zoomed beside the target, if tmux was asked.
pub(super) fn zoomed_beside(bound: &Bound) -> Option<(Server, PaneId)> {
    let id = PaneId::parse(&bound.target.pane.as_ref()?.row.fields[ZOOMED_FIELD])?;
    Some((bound.target.server, id))
}

/// Zooms each pane that is still its window's active one. A failure costs only the zoom.
pub(super) fn restore(client: &Client, panes: &[(Server, PaneId)]) {
    let step = |&(server, id): &(Server, PaneId)| {
        let facts = "#D/#{pane_active}/#{window_zoomed_flag}";
        let guard = Guard::default().at(id, &server).require(facts, format!("{id}/1/0"));
        Some(Ok(Step {
            server,
            guard,
            action: vec![Command::new("resize-pane").arg("-Z").target(id)],
        }))
    };
    run_all(client, panes.iter().map(step).collect());
}
