//! Noticing change without asking: the watcher, reads of new output, and the hub behind all waits.

mod activity;
mod bell;
mod diff;
mod echo;
mod file;
mod hub;
mod look;
mod mark;
mod marking;
mod matching;
mod observer;
mod past;
mod pulse;
mod reading;
mod redrawing;
mod screen;
mod sharing;
mod sieve;
mod trail;
mod waiter;
mod watcher;

pub use bell::Bell;
pub use diff::{Kind, Step, diff};
pub use file::FileWatch;
pub use hub::Hub;
pub use mark::Mark;
pub(crate) use marking::{Cut, mark_at};
pub use observer::{Observer, Sight, Subject};
pub use reading::{Reading, read, read_many};
pub use sieve::Matcher;
pub(crate) use trail::searchable;
pub use watcher::{Alarm, Event, Watcher};
