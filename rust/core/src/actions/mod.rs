//! The guarded actions, and the searches that some of them start from.

mod adopt;
mod capture;
mod claim;
mod command;
mod input;
mod kill;
mod locate;
mod processes;
mod spawn;

pub use adopt::adopt;
pub use capture::capture;
pub use claim::{claim, require_unmarked};
pub use command::command;
pub use input::{Brackets, Prompt, Readiness, Receipt, Typing, press, send, submit};
pub use kill::{Authorize, Begun, Debt, Ending, Job, Journal, Outcome, is_exempt, kill, teardown};
pub use locate::{find, key_of, nearest, whoami};
pub use processes::{Relative, processes};
pub use spawn::{Place, Program, Respawn, Spawn, Store, respawn, spawn};
