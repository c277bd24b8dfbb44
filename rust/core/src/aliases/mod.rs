//! Key following: which exported keys are redirected, given what is shown where.
//!
//! - `inventory` reads each `terminal`, `rule` decides for one key, and `plan` for all.

mod inventory;
mod plan;
mod rule;
mod terminal;

pub use inventory::{Exports, Inventory, Starting};
pub use plan::{Move, Plan, explain, plan, transfer};
pub use terminal::{Record, Terminal};
