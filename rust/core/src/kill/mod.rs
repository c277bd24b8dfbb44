//! Killing panes. A kill, a teardown, a replay and a respawn's reap all run the state machine in
//! `machine`. To reap is to end a pane's family of processes.
//!
//! - A `job` goes in, and an `outcome` comes out. `driver` carries out what the pure `machine`
//!   asks.
//! - In order: `plan` proves, `commit` is the point of no return, `phases` signal, and `removal`
//!   closes the pane. `batch` sends many guards at once, and `zoom` restores a window.
//! - `permit` is needed to send any signal. `members` ends a part of a family.
//! - `held_signals` keeps the killer alive while a family is stopped.
//! - `former_owner` protects the processes that a closed pane has left, if another owner had
//!   claimed the pane.
//! - `debt` has the extra checks of a replay. `simulation` tests that the machine is safe, and
//!   `cases` that it takes its steps in order and on time.

mod batch;
#[cfg(test)]
mod cases;
mod commit;
mod debt;
mod driver;
mod former_owner;
mod held_signals;
mod job;
mod machine;
mod members;
mod outcome;
mod permit;
mod phases;
mod plan;
mod removal;
#[cfg(test)]
mod simulation;
mod zoom;

pub use debt::Debt;
pub(crate) use driver::vacate;
pub use driver::{kill, teardown};
pub(crate) use former_owner::servers_directory;
pub use job::{Authorize, Begun, Job, Journal};
pub use members::end_members;
pub(crate) use members::survey;
pub use outcome::{Ending, Outcome, is_ok};
pub use plan::is_exempt;
pub(crate) use plan::{earlier_founders, family_of};
