//! Proves what a tmux pane id means now, and acts only if that still holds.
//!
//! Every decision of paneproof is made here; the Python and C interfaces only translate.
//! `docs/design.md` gives the reasons and a map of the modules.

pub mod actions;
mod bound;
mod client;
mod deadline;
mod error;
mod exports;
pub mod follow;
mod guard;
pub mod limits;
mod locate;
mod pane;
mod pin;
pub mod process;
mod proof;
mod prove;
mod server;
mod snapshot;
mod stamp;
mod tag;
pub mod tmux;
pub mod watch;

pub use client::{Client, Diagnosis};
pub use deadline::{Interrupt, seconds};
pub use error::{Error, Refusal, Result};
pub use exports::{Inventory, Starting};
pub use pane::{Origin, Pane};
pub use pin::{Pin, Seal};
pub use proof::{Change, Gone, Proof, Unavailable, Why};
pub use snapshot::Snapshot;
pub use stamp::stamp;

/// The version of every paneproof crate and of the Python package.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
