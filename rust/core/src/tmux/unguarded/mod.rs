//! Doing what the tmux binary does for a command, without a fork. Nothing is proven.
//!
//! - `command_line` reads the binary's arguments, and says what they need.
//! - `launch` finds the server that the binary would reach, and `run` is the conversation with it.
//! - `files` opens the files that the server asks its client for.

mod command_line;
mod files;
mod launch;
mod run;

pub use launch::{Demands, Launch};
pub use run::{Input, Progress, Run, Streams};
