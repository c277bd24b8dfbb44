//! Who is an occupant's family, which of them others need, and the signals that end the rest.

mod census;
mod family;
mod kin;
mod member;
mod permit;
mod reaper;
mod sharing;

pub(crate) use census::Census;
pub(crate) use family::Family;
pub use family::{Reach, Remains};
pub(crate) use member::Role;
pub(crate) use permit::{Departure, Permit};
pub(crate) use reaper::Reaper;
pub(crate) use sharing::spare_shared;
