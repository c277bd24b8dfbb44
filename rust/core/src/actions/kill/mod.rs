//! Killing panes. A kill, a teardown, a replay and a respawn's reap take the same steps, in `run`.

mod commit;
mod debt;
mod finish;
mod job;
mod outcome;
mod plan;
mod run;
mod zoom;

pub use debt::Debt;
pub use job::{Authorize, Begun, Job, Journal};
pub use outcome::{Ending, Outcome};
pub use plan::is_exempt;
pub(super) use plan::{earlier_founders, family_of};
pub(super) use run::vacate;
pub use run::{kill, teardown};
