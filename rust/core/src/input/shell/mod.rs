//! Running a command in a shell, once that shell is known to be waiting for one.
//!
//! - `reader` asks the kernel whether a shell is reading from the terminal.
//! - `probe` asks that shell's line editor, by typing, whether its line is empty. `answers` has the
//!   keys for that, and `questions` has those that ask whether it is at its main prompt.
//! - `dash` answers the second question for a shell that has no line editor.
//! - `quoting` makes the line that runs a command between two marks.
//! - `enter` puts these together, and `running` is the record by which anybody can await the end.
//!
//! An editor gets only printable characters, Left, Right, Backspace and Tab, because people bind
//! other keys to programs.

mod answers;
mod dash;
mod enter;
mod probe;
mod questions;
mod quoting;
mod reader;
mod running;

pub use enter::{ShellCommand, enter};
pub use probe::DraftCheck;
pub(super) use reader::may_be_shell;
pub use running::RunningCommand;
