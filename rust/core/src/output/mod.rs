//! Screens, marks and reads: what a pane has printed, and which of it is new.
//!
//! - `capture` asks tmux for a pane's rows, and `screen` joins them into lines.
//! - `pulse` is the few facts that change whenever a pane is written to.
//! - `mark` is a stored place in the output. `marking` makes a mark, and `matching` finds it again
//!   on a later screen. `past` digests the lines before a mark, and `echo` the prompt that is
//!   expected after it.
//! - `reading` gives the finished lines after a mark.
//! - `styled` reads an agent's screen, with its menu and its draft.
//! - `pipe` copies a pane's output as it is written.
//! - `collected_text` is what a wait searches, and `redrawing` keeps repainted lines out of it.

pub(crate) mod capture;
pub(crate) mod collected_text;
mod echo;
pub(crate) mod mark;
pub(crate) mod marking;
pub(crate) mod matching;
mod past;
pub(crate) mod pipe;
pub(crate) mod pulse;
mod reading;
mod redrawing;
pub(crate) mod screen;
mod styled;

pub(crate) use collected_text::searchable;
pub use mark::Mark;
pub(crate) use marking::{Cut, mark_at};
pub use reading::{LONG_BURST, Reading, read, read_many};
pub use styled::read_screen;
