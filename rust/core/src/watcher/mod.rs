//! The watcher: a view of a whole server, and the events that lead from one view to the next.
//!
//! - `sync` keeps the view, and asks tmux only when something may have changed.
//! - `diff` turns two listings into events.
//! - `proofs` keeps each proof until the kernel reports something that could outdate it.
//! - `activity` knows which panes have been written to.

mod activity;
mod diff;
mod proofs;
mod sync;

pub use diff::{Difference, Kind, diff};
pub use proofs::Ticket;
pub use sync::{Event, LONGEST_SLEEP, Output, SyncDue, Watcher};
