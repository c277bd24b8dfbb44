//! Killing panes. A kill, a teardown, a replay and a respawn's reap all run one `machine`.

mod commit;
mod debt;
mod driver;
mod job;
mod machine;
mod outcome;
mod phases;
mod plan;
mod removal;
#[cfg(test)]
mod simulation;
mod steps;
mod zoom;

pub use debt::Debt;
pub(super) use driver::vacate;
pub use driver::{kill, teardown};
pub use job::{Authorize, Begun, Job, Journal};
pub use outcome::{Ending, Outcome, is_ok};
pub use plan::is_exempt;
pub(super) use plan::{earlier_founders, family_of};
