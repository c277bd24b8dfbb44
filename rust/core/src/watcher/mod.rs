//! The watcher: a view of a whole server, and the events that lead from one view to the next.
//!
//! - `sync` keeps the view, and asks tmux only when something may have changed.
//! - `diff` turns two listings into events.
//! - `activity` knows which panes have been written to.

mod activity;
mod diff;
mod sync;

pub use diff::{Difference, Kind, diff};
pub use sync::{Event, SyncDue, Watcher};
