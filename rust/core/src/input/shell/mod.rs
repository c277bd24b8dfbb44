//! Giving a shell a command, when it is known to be waiting for one.
//!
//! - `reader` asks the kernel whether a shell is reading from the terminal.
//! - `probe` asks that shell's line editor, by typing, whether its line is empty and whether it is
//!   at its main prompt. `answers` holds the keys for that, and reads the screen that they leave.
//! - `quoting` makes the line that runs a command between two marks.
//! - `enter` puts these together, and `running` is the record by which anybody can await the end.

mod answers;
mod enter;
mod probe;
mod quoting;
mod reader;
mod running;

pub use enter::{ShellCommand, enter};
pub use probe::DraftCheck;
pub(super) use reader::may_be_shell;
pub use running::RunningCommand;
