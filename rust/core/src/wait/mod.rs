//! Waits, which sleep until a pane or a file may have changed.
//!
//! A wait on a pane makes a *capture* each time that it wakes: one request that proves its pin and
//! reads the pane's rows. It is woken by a *notice*, which is the kernel's report that a terminal
//! or a file was written to, or that a terminal was closed.
//!
//! - `observer` is one wait on one pane's occupant, and `file` is one wait on a set of files.
//! - `hub` has the background threads that wake all the waits of a process. `waiter` is the hub's
//!   record of each wait.
//! - `filter` keeps a spinner from waking a wait for each of its frames.
//! - `shared_capture` lets several waits on one pane use the same capture.
//! - `wakeup_pipe` wakes a wait that runs on an event loop, and so has no thread to wake.

mod file;
mod filter;
mod hub;
mod observer;
mod shared_capture;
mod waiter;
mod wakeup_pipe;

pub use file::FileWatch;
pub use filter::Matcher;
pub use hub::Hub;
pub use observer::{Observation, Observer, Subject};
pub use wakeup_pipe::WakeupPipe;
