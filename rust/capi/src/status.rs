//! Status codes, and the wrapper that keeps a panic from unwinding into C.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use paneproof_core::proof::{Error, Proof, Result};

/// The result of a call. `paneproof_reason` and `paneproof_message` give the details.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The call succeeded. For a proof, the occupant is live.
    PaneproofOk = 0,
    /// tmux or the system failed.
    PaneproofFailed = 1,
    /// An argument is null, malformed or past a limit.
    PaneproofInvalid = 2,
    /// There is positive evidence that the occupant is gone.
    PaneproofGone = 3,
    /// The pane has another occupant or owner. Nothing was done.
    PaneproofChanged = 4,
    /// tmux gave no usable answer, and nothing was done. The pane may still exist.
    PaneproofUnavailable = 5,
    /// A witness is not live, or the pane is the caller's own. Nothing was done.
    PaneproofRefused = 6,
    /// The action may or may not have happened.
    PaneproofOutcomeUnknown = 7,
    /// The pane is gone, but some of its processes are still running, or cannot be seen from here.
    PaneproofSurvivors = 8,
}

thread_local! {
    static LAST: RefCell<[CString; 2]> = RefCell::default();
}

/// A status, its reason and its message.
pub(crate) struct Report(pub Status, pub &'static str, pub String);

impl Report {
    pub const OK: Self = Self(Status::PaneproofOk, "", String::new());

    pub fn of(proof: &Proof, message: String) -> Self {
        let status = match proof {
            Proof::Live(_) => Status::PaneproofOk,
            Proof::Gone(_) => Status::PaneproofGone,
            Proof::Changed(..) => Status::PaneproofChanged,
            Proof::Unavailable(_) => Status::PaneproofUnavailable,
        };
        Self(status, proof.reason().unwrap_or_default(), message)
    }
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        let status = match (&error, error.proof()) {
            (Error::Refused(..), _) => Status::PaneproofRefused,
            (_, Some(proof)) => return Self::of(&proof, error.to_string()),
            (Error::Invalid(_), _) => Status::PaneproofInvalid,
            (Error::OutcomeUnknown(_), _) => Status::PaneproofOutcomeUnknown,
            _ => Status::PaneproofFailed,
        };
        Self(status, error.code(), error.to_string())
    }
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// Runs the body of a C function, and keeps its reason and message for this thread.
pub(crate) fn boundary(body: impl FnOnce() -> Result<Report>) -> Status {
    let Report(status, reason, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(result) => result.unwrap_or_else(Report::from),
        Err(_) => {
            let message =
                "paneproof has a bug, and the call may have had an effect. Please report it.";
            Report(Status::PaneproofOutcomeUnknown, "panic", message.into())
        }
    };
    _ = LAST.try_with(|last| last.replace([c_string(reason), c_string(&message)]));
    status
}

fn last(index: usize) -> *const c_char {
    LAST.try_with(|last| last.borrow()[index].as_ptr()).unwrap_or(c"".as_ptr())
}

/// Returns a stable word for the cause of this thread's last status, such as `absent` or `timeout`.
///
/// The string may be empty. It stays valid until the thread's next call that returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_reason() -> *const c_char {
    last(0)
}

/// Returns a message for people about this thread's last status.
///
/// The string may be empty. It stays valid until the thread's next call that returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_message() -> *const c_char {
    last(1)
}
