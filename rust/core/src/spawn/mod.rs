//! Starting programs in panes.

mod configuration;
mod environment;
mod gate;
mod log;
mod maker;
mod newcomer;
mod place;
mod program;
mod respawn;
mod start;

pub use place::Place;
pub use program::Program;
pub use respawn::{Respawn, respawn};
pub use start::{Spawn, Store, spawn};
