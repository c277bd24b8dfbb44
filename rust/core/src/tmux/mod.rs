//! Talking to a tmux server: where it is, what to say, and how to read what it says.
//!
//! - `address` finds the socket, and `peer` is who listens there.
//! - `request` is what is sent, `quote` keeps text as text, and `rows` parses a listing.
//! - `transport` chooses between `socket`, which speaks the protocol in `wire`, and `binary`.
//! - `unguarded` does what the binary does for any command, with no proof.
//! - `pane_id` and `option` are small values.

mod address;
mod binary;
pub(crate) mod option;
mod pane_id;
mod peer;
pub mod quote;
mod request;
pub mod rows;
mod socket;
mod transport;
mod unguarded;
pub mod wire;

pub use address::Address;
pub(crate) use binary::MARKER;
pub use pane_id::PaneId;
pub(crate) use peer::{Peer, SocketFile};
pub(crate) use request::{Command, Request, without_nul};
pub use request::{Frames, Nonce, Reply};
pub(crate) use transport::Route;
pub use transport::{Settings, Transport};
pub use unguarded::{Demands, Input, Launch, Progress, Run, Streams};
