//! Doing what the tmux binary does for a command, without a fork. Nothing is proven.
//!
//! - `command_line` reads the binary's arguments, and says what they need.
//! - `launch` finds the server that the binary would reach, and `run` is the conversation with it.
//! - `streams` reads the input and writes the output, and `files` opens what the server asks for.
//! - `exit` waits for a server that has lost its last session. `connect` opens each connection.

mod command_line;
mod connect;
mod exit;
mod files;
mod launch;
mod run;
mod streams;

pub use launch::{Demands, Launch};
pub use run::{Progress, Run};
pub use streams::{Input, Streams};
