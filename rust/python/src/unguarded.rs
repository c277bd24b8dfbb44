//! A tmux command as the binary would run it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use paneproof_core::os::seconds;
use paneproof_core::tmux::wire::Caller;
use paneproof_core::tmux::{Invocation, Invoked};
use pyo3::prelude::*;

use crate::error::{check_signals, detached};

type Ran = (Option<i32>, Vec<u8>, Vec<u8>);

/// The status, the output and the errors; or `None` if nothing was sent.
#[pyfunction]
pub fn invoke(
    py: Python<'_>,
    socket: PathBuf,
    words: Vec<OsString>,
    caller: (bool, OsString, OsString, Option<Vec<Vec<u8>>>),
    input: Option<&[u8]>,
    is_merged: bool,
    timeout: f64,
) -> PyResult<Option<Ran>> {
    let (is_utf8, tty, folder, variables) = caller;
    let own = |(name, value): (OsString, OsString)| [name.into_vec(), value.into_vec()].join(&b'=');
    let variables = variables.unwrap_or_else(|| std::env::vars_os().map(own).collect());
    let caller = Caller { is_utf8, tty: tty.into_vec(), folder: folder.into_vec(), variables };
    let argv = &Vec::from_iter(words.into_iter().map(OsString::into_vec));
    let invocation = Invocation { socket: &socket, argv, caller, input, is_merged };
    Ok(match detached(py, || Ok(invocation.run(seconds("timeout", timeout)?, check_signals)?))? {
        Invoked::NotSent => None,
        Invoked::Ran(status, reply) => Some((status, reply.output, reply.errors)),
    })
}
