//! Restoring a window's zoom, which tmux drops whenever any pane of the window is removed.

use super::batch::{GuardedAction, run_all};
use crate::identity::Server;
use crate::proof::{Client, Guard};
use crate::tmux::{Command, PaneId};

/// A format for the pane that is zoomed in the target's window. It is empty if that is the target.
pub(super) const FORMAT: &str = "#{?window_zoomed_flag,#{?pane_active,,#{P:,#D}},}";

#[derive(Default)]
pub(super) struct Zooms(Vec<(Server, PaneId)>);

impl Zooms {
    /// Records the value of [`FORMAT`] for a pane that is about to be removed.
    pub fn note(&mut self, server: Server, printed: &[u8]) {
        self.0.extend(PaneId::parse(printed).map(|id| (server, id)));
    }

    /// Zooms each pane that is still its window's active one. A failure costs only the zoom.
    pub fn restore(self, client: &Client) {
        let step = |(server, id): (Server, PaneId)| {
            let facts = "#D/#{pane_active}/#{window_zoomed_flag}";
            let guard = Guard::default().at(id, &server).require(facts, format!("{id}/1/0"));
            let action = vec![Command::new("resize-pane").arg("-Z").target(id)];
            Ok(GuardedAction { server, guard, action, question: None })
        };
        run_all(client, self.0.into_iter().map(step).collect());
    }
}
