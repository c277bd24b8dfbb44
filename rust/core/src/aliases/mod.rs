//! Key following: which exported keys are redirected, given what is shown where.
//!
//! - `inventory` reads each `terminal` from a snapshot's panes.
//! - `rule` decides for one terminal, from the `claims` that all terminals make on keys.
//! - `plan` applies the rule to the terminals that a change concerns.

mod claims;
mod inventory;
mod plan;
mod rule;
mod terminal;

pub use inventory::{Exports, Inventory};
pub use plan::{Aliases, Move, Plan};
pub use terminal::{Record, Terminal};
