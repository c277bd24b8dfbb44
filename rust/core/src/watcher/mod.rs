//! The watcher, which follows all the panes of one server and reports their changes as events.
//!
//! A *listing* is one request for all the panes. A watcher makes one when the kernel reports a
//! change, which is called a *notice*, and also at a fixed interval, which is called the *refresh*.
//! A *sync* returns the events between the listing that the caller last had and the latest one.
//!
//! - `calls` has the public [`Watcher`].
//! - `state` decides when a request is due. `requests` makes the requests, one at a time, on the
//!   caller's thread or on the watcher's background thread.
//! - `listing` makes one listing, and works out what has become of the previous server.
//! - `tracker` turns the listings since the last sync into events, with the help of `diff`.
//!   `late_key` corrects the event for a key that is tagged after its pane was listed.
//! - `proofs` proves pins from the last listing, until a notice outdates it. `proving` asks tmux
//!   about the pins that cannot be proven in that way.
//! - `activity` finds out which panes have had output.

mod activity;
mod calls;
mod diff;
mod late_key;
mod listing;
mod proofs;
mod proving;
mod requests;
mod state;
mod tracker;

pub use activity::Output;
pub use calls::{KeptProofs, Watcher};
pub use diff::{Difference, Kind, diff};
pub use proofs::Ticket;
pub use proving::Answer;
pub use tracker::Event;
