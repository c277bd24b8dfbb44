//! Starting programs in panes.
//!
//! - `start` and `respawn` are the two calls. They take a `program` and its `caller`.
//! - `inheritance` chooses the program's environment variables, and `environment` delivers them.
//! - `maker` makes the pane in its `place`. `configuration` keeps the user's tmux settings from
//!   getting in the way.
//! - The `newcomer` waits at a `gate`, which reads a `fifo`, until its pin is stored and its `log`
//!   is open.
//! - `last_output` keeps what a program writes just before it exits.

mod caller;
mod configuration;
mod environment;
mod fifo;
mod gate;
mod inheritance;
mod last_output;
mod log;
mod maker;
mod newcomer;
mod place;
mod program;
mod respawn;
mod start;

pub use caller::Caller;
pub use place::Place;
pub use program::Program;
pub use respawn::{Respawn, respawn};
pub use start::{Spawn, spawn};
