//! Finding the processes that belong to a pane's occupant. Nothing here sends a signal.
//!
//! - `reader` asks the `kernel` for a `table` of processes, in a way that misses none.
//! - `members` decides from such tables which processes are in a family, and `sharing` which of
//!   them serve processes outside it.
//! - `cases` tests each kind of evidence, at the edge where it stops being enough.
//! - `systems` tests the reader on the tables that macOS and gVisor give.

#[cfg(test)]
pub(crate) mod cases;
mod kernel;
mod members;
mod reader;
mod sharing;
#[cfg(test)]
mod systems;
mod table;

pub(crate) use kernel::System;
#[cfg(test)]
pub(crate) use kernel::{InheritedVariables, Kernel};
pub(crate) use members::{Family, Member, Role};
pub use members::{Reach, Remains};
pub(crate) use reader::Reader;
pub(crate) use sharing::update_all;
pub(crate) use table::{Search, Table};
