//! Who is an occupant's family, which of them others need, and the right to signal the rest.
//!
//! Facts flow one way: `kernel` → `table` → `family` → `sharing` → `permit`. Only the first and the
//! last touch the system.

mod kernel;
mod members;
mod reader;
mod sharing;
mod table;

pub(crate) use kernel::System;
#[cfg(test)]
pub(crate) use kernel::{Heritage, Kernel};
pub(crate) use members::{Family, Member, Role};
pub use members::{Reach, Remains};
pub(crate) use reader::Reader;
pub(crate) use sharing::update_all;
pub(crate) use table::{Search, Table};
