//! Who is who: pins, tags, servers, panes and snapshots, as values and as text.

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
