//! Signalling through an audit token, which names one version of a pid.
#![allow(unsafe_code, reason = "no safe crate covers libproc")]

use std::ffi::{c_int, c_void};
use std::io;

use rustix::process::Signal;

use crate::os::{AuditToken, Process, token_call, version_of};

type SignalByToken = unsafe extern "C" fn(token: &mut AuditToken, signal: c_int) -> c_int;

/// Sends `signal`. Returns false, and sends nothing, if this system cannot signal by audit token.
pub(super) fn send(process: Process, signal: Signal) -> io::Result<bool> {
    // SAFETY: the symbol has this type wherever it exists, and null becomes `None`.
    let call = unsafe { std::mem::transmute::<*mut c_void, Option<SignalByToken>>(token_call()) };
    let Some(call) = call else { return Ok(false) };
    let mut tried = None;
    while let Some(version) =
        version_of(process.pid, process.birth)?.filter(|it| tried != Some(*it))
    {
        // SAFETY: the call only reads the token.
        match unsafe { call(&mut [0, 0, 0, 0, 0, process.pid, 0, version], signal.as_raw()) } {
            0 => break,
            // An exec gives the same process a new version.
            libc::ESRCH => tried = Some(version),
            errno => return Err(io::Error::from_raw_os_error(errno)),
        }
    }
    Ok(true)
}
