//! Noticing change without asking: the watcher and its events.

mod diff;
mod watcher;

pub use diff::{Kind, Step, diff};
pub use watcher::{Alarm, Event, Watcher};
