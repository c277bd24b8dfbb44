//! Typing into one pane.

mod keys;
mod send;

pub use send::{Typing, press, send};
