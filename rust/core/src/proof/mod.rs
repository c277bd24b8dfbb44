//! What is true of a pin now, and the guard that keeps it true while tmux acts.
//!
//! - `client` queries tmux, `verdict` judges the answer, and `prove` joins the two. `cases` tests
//!   the judging.
//! - `closed` finds the process in a pane whose pid tmux 3.8 does not give.
//! - `formats` lists the panes with a caller's own fields.
//! - An action is `bound` to a pin, put in a `script` behind a `guard`, and sent.
//! - `error` has the error type and its messages.

mod bound;
#[cfg(test)]
mod cases;
mod client;
mod closed;
mod error;
mod formats;
mod guard;
mod prove;
mod script;
mod verdict;

pub(crate) use bound::{Bound, Checked, Demand, Prover};
pub(crate) use client::fields;
pub use client::{Client, Description, Diagnosis};
pub(crate) use error::propagate_interrupt;
pub use error::{Error, Refusal, Result};
pub(crate) use formats::Formats;
pub(crate) use guard::Guard;
pub(crate) use prove::{Printed, has_exited, read_pane, read_panes};
pub(crate) use prove::{address, without_answer};
pub use prove::{narrow, prove, prove_in, require_live, resolve_pin};
pub(crate) use script::{Confirmation, Fate, Script};
pub use verdict::{Change, Gone, Proof};
pub(crate) use verdict::{judge, judge_running};
