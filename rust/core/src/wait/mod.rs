//! Sleeping until a pane or a file may have changed.
//!
//! - `observer` is one wait on one occupant, and `file` one on some files.
//! - `hub` listens to the kernel for all of a process's waits. `waiter` is what it knows of each.
//! - `sieve` keeps a spinner from waking a wait, and `latest` lets waits on one pane share a look.
//! - `bell` wakes an event loop in the place of a thread.

mod bell;
mod file;
mod hub;
mod latest;
mod observer;
mod sieve;
mod waiter;

pub use bell::Bell;
pub use file::FileWatch;
pub use hub::Hub;
pub use observer::{Observer, Sight, Subject};
pub use sieve::Matcher;
