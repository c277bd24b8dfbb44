//! Key following: which exported keys are redirected, given what is shown where.

mod inventory;
mod plan;
mod rule;
mod terminal;

pub use inventory::{Exports, Inventory, Starting};
pub use plan::{Move, Plan, explain, plan, transfer};
pub use terminal::{Record, Terminal};
