//! Typing into one pane. Text and keys are both sent with `paste-buffer`, because copy mode and
//! synchronized panes do not divert it.
//!
//! - `lock` keeps callers apart, `paste` is one guarded paste, and `keys` names keys.
//! - `send` types without checking the result. `foreground` says which program would get the text.
//! - `submit` pastes a prompt, which `text` prepares. `opening` decides when to paste, and
//!   `delivery` what to do afterwards. `searches` lets tmux check the screen again, and
//!   `delivery_tag` is the tag by which a retry finds an interrupted paste.
//! - `shell` runs a command in a shell.

mod delivery;
mod delivery_tag;
mod foreground;
mod keys;
mod lock;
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
