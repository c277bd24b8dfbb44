//! Starting programs in panes.

mod gate;
mod log;
mod place;
mod respawn;
mod start;

pub use gate::Program;
pub use place::Place;
pub use respawn::{Respawn, respawn};
pub use start::{Spawn, Store, spawn};
