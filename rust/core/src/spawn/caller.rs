//! What a new pane takes from the program that starts it, and what it tells that program.

use std::ffi::OsString;

use crate::identity::Pin;
use crate::proof::Result;

/// The program that starts a pane.
pub struct Caller<'a> {
    /// The caller's environment variables, as they are at the call.
    pub variables: Vec<(OsString, OsString)>,
    /// The command that runs `_paneproof_entry/parent.py`, if that script may be used as the parent
    /// of the pane's program.
    pub parent: Option<Vec<OsString>>,
    /// Called with the new pin before its program runs. If this fails, the program never runs.
    pub store: &'a mut dyn FnMut(&Pin) -> Result<()>,
    /// Called with a message about a problem that did not stop the launch.
    pub warn: &'a dyn Fn(&str) -> Result<()>,
}
