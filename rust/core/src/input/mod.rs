//! Typing into one pane. Text and keys both go by `paste-buffer`, which nothing diverts.
//!
//! - `lock` keeps callers apart, `paste` is one guarded paste, and `keys` names keys.
//! - `send` types with no evidence. `foreground` says which program would get it.
//! - `submit` pastes a `text`. `opening` decides when it may, and `delivery` what follows.
//!   `searches` lets tmux check the screen again, and `note` is the tag by which a retry finds a
//!   paste that was cut off.
//! - `shell` runs a command in a shell.

mod delivery;
mod foreground;
mod keys;
mod lock;
mod note;
mod opening;
mod paste;
mod searches;
mod send;
mod shell;
mod submit;
mod text;

pub use lock::InputLock;
pub use opening::Readiness;
pub use paste::Brackets;
pub use send::{Typing, press, send};
pub use shell::{DraftCheck, RunningCommand, ShellCommand, enter};
pub use submit::{Prompt, Receipt, submit};
