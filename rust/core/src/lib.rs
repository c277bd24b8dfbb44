//! Proves what a tmux pane id means now, and acts only if that still holds.
//!
//! Every decision of paneproof is made here; the Python and C interfaces only translate. Each module
//! imports only from those before it in this order, which `docs/design.md` explains: `text`, `fault`,
//! `limits`, `os`, `tmux`, `identity`, `proof`, `reap`, `watch`, `actions`, `follow`.

pub mod actions;
pub mod fault;
pub mod follow;
pub mod identity;
pub mod limits;
pub mod os;
pub mod proof;
pub mod reap;
mod text;
pub mod tmux;
pub mod watch;

/// The version of every paneproof crate and of the Python package.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
