//! Giving a person their zoom back, which tmux drops whenever any pane of the window goes.

use super::batch::{GuardedAction, run_all};
use crate::identity::Server;
use crate::proof::{Client, Guard};
use crate::tmux::{Command, PaneId};

/// The pane that is zoomed in the target's window, unless that is the target.
pub(super) const FORMAT: &str = "#{?window_zoomed_flag,#{?pane_active,,#{P:,#D}},}";

#[derive(Default)]
pub(super) struct Zooms(Vec<(Server, PaneId)>);

impl Zooms {
    /// Takes what [`FORMAT`] gave for a pane that is about to go.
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
