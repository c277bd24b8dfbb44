//! Running a command in a shell, once that shell is known to be waiting for one.
//!
//! - `reader` asks the kernel whether a shell is reading from the terminal.
//! - `probe` types into that shell's line editor to find out whether its line is empty, with the
//!   keys in `answers`. `questions` has the keys that find out whether it is at its main prompt.
//! - `dash` recognises the main prompt of a shell that has no line editor.
//! - `quoting` makes the line that runs a command between two marks.
//! - `enter` puts these together, and `running` is the record by which any process can wait for the
//!   command's end.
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
