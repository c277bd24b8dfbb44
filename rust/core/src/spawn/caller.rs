//! What a new pane takes from the program that starts it, and what it tells that program.

use std::ffi::OsString;

use crate::identity::Pin;
use crate::proof::Result;

/// The program that starts a pane.
pub struct Caller<'a> {
    /// The caller's environment variables, as they are at the call.
    pub variables: Vec<(OsString, OsString)>,
    /// The command that runs `_paneproof_entry/parent.py`, if the program may have that parent.
    pub parent: Option<Vec<OsString>>,
    /// Called with the new pin before its program runs. After an error the program never does.
    pub store: &'a mut dyn FnMut(&Pin) -> Result<()>,
    /// Called with what went wrong without stopping the launch.
    pub warn: &'a dyn Fn(&str) -> Result<()>,
}
