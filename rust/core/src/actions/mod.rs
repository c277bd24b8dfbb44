//! The guarded actions, a file each. All are methods of [`Client`](crate::Client).

mod adopt;
mod capture;
mod claim;
mod command;
mod debt;
mod family;
mod gate;
mod keys;
mod kill;
mod kill_pane;
mod outcome;
mod place;
mod reap;
mod respawn;
mod send;
mod spawn;

pub use debt::Debt;
pub use gate::Program;
pub(crate) use gate::started_with;
pub use kill::{Authorize, Commit, Job};
pub use outcome::{Ending, Outcome};
pub use place::Place;
pub use send::Typing;
pub use spawn::{Spawn, Store};
