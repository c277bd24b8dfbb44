//! What a pane's screen shows: an input, a draft, a question or a menu. Pure.
//!
//! - `view` is the rows and the cursor, and finds a text on them. `styled` reads the rows of a
//!   capture that has its escape sequences.
//! - `menu` parses a menu, and `question` has the other signs that a key could answer something.
//! - `editor` recognises the input of any line editor. `draft` reads the input of an agent, from
//!   an [`InputStyle`] that describes it.
//! - `agent` puts the rows, the menu and the draft of one capture together. `cases` has the tests.

mod agent;
mod draft;
pub(crate) mod editor;
pub(crate) mod menu;
pub(crate) mod question;
mod styled;
pub(crate) mod view;

pub use agent::AgentScreen;
pub use draft::InputStyle;
pub use menu::Menu;

#[cfg(test)]
mod cases;
