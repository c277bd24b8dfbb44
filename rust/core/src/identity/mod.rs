//! The identities of servers, panes and their occupants, as values and as text.
//!
//! - A `pin` names one occupant of one `pane` of one `server`. A `snapshot` has every pane.
//! - A `tag` is a fact that is stored in a pane's options. A `side_file`, such as that of `claims`,
//!   outlasts the pane.
//! - `founder` is an occupant as the start of a family, and `program` is what it runs.
//! - `caller` finds the pane that this process is in.

mod caller;
mod claims;
mod founder;
mod pane;
mod pin;
pub(crate) mod program;
mod server;
pub(crate) mod side_file;
mod snapshot;
pub(crate) mod tag;

pub(crate) use caller::{descends_from, is_own};
pub(crate) use claims::ClaimRecord;
pub use founder::Founder;
pub(crate) use founder::Marker;
pub(crate) use pane::Occupant;
pub use pane::{Origin, Pane};
pub use pin::{Pin, Seal};
pub use program::KEY_VARIABLE;
pub(crate) use server::Server;
pub use snapshot::Snapshot;
