//! The guarded actions, and the searches that some of them start from.

mod adopt;
mod capture;
mod claim;
mod command;
mod find;
mod input;
mod key;
mod kill;
mod processes;
mod spawn;
mod whoami;

pub use adopt::adopt;
pub use capture::capture;
pub use claim::{claim, require_uncondemned};
pub use command::command;
pub use find::find;
pub use input::{Brackets, Prompt, Readiness, Receipt, Typing, press, send, shell_of, submit};
pub use key::{key_of, keys};
pub use kill::{
    Authorize, Begun, Debt, Ending, Job, Journal, Outcome, is_exempt, is_ok, kill, teardown,
};
pub use processes::{Relative, processes};
pub use spawn::{Place, Program, Respawn, Spawn, Store, respawn, spawn};
pub use whoami::{nearest, serves, whoami};
