//! Who is an occupant's family, which of them others need, and the right to signal the rest.
//!
//! Facts flow one way: `kernel` → `table` → `family` → `sharing` → `permit`. Only the first and the
//! last touch the system.

mod family;
mod kernel;
mod permit;
mod reader;
mod sharing;
mod table;

pub(crate) use family::{Family, Member, Role};
pub use family::{Reach, Remains};
pub(crate) use kernel::System;
#[cfg(test)]
pub(crate) use kernel::{Heritage, Kernel};
pub(crate) use permit::{Departure, Order, Permit};
pub(crate) use reader::Reader;
pub(crate) use sharing::update_all;
pub(crate) use table::{Scope, Table};
