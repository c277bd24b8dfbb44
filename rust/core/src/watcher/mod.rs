//! The watcher: a view of a whole server, and the events that lead from one view to the next.
//!
//! - `calls` is the [`Watcher`] that a host holds.
//! - `state` knows when a request is due. `requests` makes them, one at a time, on the caller's
//!   thread or on the watcher's own.
//! - `listing` asks tmux, and works out what has become of the server.
//! - `view` turns what was found since the last sync into events, by way of `diff`.
//! - `proofs` answers from the last listing until the kernel reports something that outdates it.
//!   `proving` asks tmux about the pins that this leaves open.
//! - `activity` knows which panes have been written to.

mod activity;
mod calls;
mod diff;
mod listing;
mod proofs;
mod proving;
mod requests;
mod state;
mod view;

pub use activity::Output;
pub use calls::{KeptProofs, Watcher};
pub use diff::{Difference, Kind, diff};
pub use proofs::Ticket;
pub use proving::Answer;
pub use view::Event;
