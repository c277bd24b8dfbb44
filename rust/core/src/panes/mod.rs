//! Single calls on panes.
//!
//! - `find`, `key` and `whoami` search. `capture` and `processes` read.
//! - `claim` and `adopt` set an owner, and `command` runs one harmless tmux command.

mod adopt;
mod capture;
mod claim;
mod command;
mod find;
mod key;
mod processes;
mod whoami;

pub use adopt::adopt;
pub use capture::capture;
pub use claim::{claim, require_uncondemned};
pub use command::command;
pub use find::find;
pub(crate) use find::is_named;
pub(crate) use key::carried;
pub use key::{exported_key, key_of};
pub use processes::{Relative, processes};
pub use whoami::{has_client_in, nearest, whoami};
