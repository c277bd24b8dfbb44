//! Typing into one pane. Text and keys both go by `paste-buffer`, which nothing diverts.

mod delivery;
mod editor;
mod foreground;
mod keys;
mod lock;
mod note;
mod paste;
mod question;
mod searches;
mod send;
mod shell;
mod submit;
mod view;

pub use lock::InputLock;
pub use paste::Brackets;
pub use send::{Typing, press, send};
pub use shell::{DraftCheck, RunningCommand, ShellCommand, enter};
pub use submit::{Prompt, Readiness, Receipt, submit};
