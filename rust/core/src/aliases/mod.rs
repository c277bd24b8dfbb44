//! Key following: decides under which key each terminal's status shows.
//!
//! A terminal *exports* one key in its environment, and its hooks post under that key. The
//! application *shows* the terminal under a key, which may change. When the two keys differ, the
//! terminal gets an *alias* from the exported key to the shown one. An *inventory* is a list of all
//! the terminals, and a *rival* is another terminal that uses one of the same keys.
//!
//! - `terminal` has a terminal and its stored record.
//! - `inventory` turns a snapshot's panes into terminals.
//! - `rule` decides the alias of one terminal. It finds rivals in `key_index`.
//! - `plan` applies the rule to the terminals that a change affects.

mod inventory;
mod key_index;
mod plan;
mod rule;
mod terminal;

pub use inventory::{Exports, Inventory};
pub use plan::{Aliases, Move, Plan};
pub use terminal::{Record, Terminal};
