//! Talking to a tmux server: where it is, what to say, and how to read what it says.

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
pub(crate) use transport::Channel;
pub use transport::{Settings, Transport};
pub use unguarded::{Invocation, Invoked};
