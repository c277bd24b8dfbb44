//! Talking to a tmux server: where it is, what to say, and how to read what it says.

mod address;
mod binary;
pub mod quote;
pub(crate) mod request;
pub mod rows;
mod socket;
mod transport;
pub mod wire;

pub use address::Address;
pub use request::{Frames, Nonce, Reply};
pub(crate) use transport::Link;
pub use transport::{Settings, Transport};
