//! Proves which process is in a tmux pane, and acts on the pane only while that still holds.
//!
//! This crate is the core of paneproof, and the Python and C bindings only translate for it. Each
//! module imports only from those before it in this order, which `docs/design.md` explains: `text`,
//! `fault`, `limits`, `os`, `tmux`, `identity`, `proof`, `family`, `screen`, `output`, `wait`,
//! `watcher`, `input`, `kill`, `panes`, `spawn`, `aliases`.

pub mod aliases;
pub mod family;
pub mod fault;
pub mod identity;
pub mod input;
pub mod kill;
pub mod limits;
pub mod os;
pub mod output;
pub mod panes;
pub mod proof;
pub mod screen;
pub mod spawn;
mod text;
pub mod tmux;
pub mod wait;
pub mod watcher;

/// The version of every paneproof crate and of the Python package.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
