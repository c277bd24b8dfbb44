//! Noticing change without asking: the watcher, reads of new output, and the hub behind all waits.

mod activity;
mod bell;
mod diff;
mod echo;
mod file;
mod hub;
mod look;
mod mark;
mod matching;
mod observer;
mod pulse;
mod screen;
mod sieve;
mod waiter;
mod watcher;

pub use bell::Bell;
pub use diff::{Kind, Step, diff};
pub use file::FileWatch;
pub use hub::Hub;
pub use look::{Reading, read};
pub use mark::Mark;
pub(crate) use matching::{Cut, mark_at, searchable};
pub use observer::{Observer, Sight, Subject};
pub use sieve::Matcher;
pub use watcher::{Alarm, Event, Watcher};
