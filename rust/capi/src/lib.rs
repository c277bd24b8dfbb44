//! The C interface. These doc comments become `paneproof.h`.
//!
//! Every pointer must be null or valid. A handle comes from this library and is freed once.
#![allow(unsafe_code, reason = "this is the boundary with C")]
#![allow(clippy::missing_safety_doc, reason = "one contract, above, covers every function")]

mod status;
mod watch;

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

use paneproof_core::family::Reach;
use paneproof_core::identity;
use paneproof_core::kill::{self, Job};
use paneproof_core::os::seconds;
use paneproof_core::proof::{self, Client, Error, Proof, Result};
use paneproof_core::tmux::{Address, Settings};
use status::{Report, boundary, c_string};
pub use status::{Status, paneproof_message, paneproof_reason};
pub use watch::*;

/// A way to one server. Threads may share it.
pub struct Tmux(Client);

/// One occupant of one pane. Threads may share it.
pub struct Pin(identity::Pin, CString);

impl Pin {
    fn boxed(pin: identity::Pin) -> Box<Self> {
        let text = c_string(&pin.to_string());
        Box::new(Self(pin, text))
    }
}

fn given<T>(argument: Option<T>) -> Result<T> {
    argument.ok_or_else(|| Error::Invalid("a required argument is null".into()))
}

unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller promises a C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// Puts what `make` returns in `out`, which is null after a failure.
fn create<T>(out: Option<&mut *mut T>, make: impl FnOnce() -> Result<Box<T>>) -> Status {
    boundary(|| {
        let out = given(out)?;
        *out = std::ptr::null_mut();
        *out = Box::into_raw(make()?);
        Ok(Report::OK)
    })
}

/// The library's version, such as "0.1.0". Never freed.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Opens a way to the server on `socket_path`, or with NULL to the default one. Sends nothing.
/// Each request has `timeout` seconds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paneproof_open(
    socket_path: *const c_char,
    timeout: f64,
    out: Option<&mut *mut Tmux>,
) -> Status {
    // SAFETY: the caller promises null or a C string.
    let path = unsafe { bytes(socket_path) }.map(|path| OsStr::from_bytes(path).as_ref());
    create(out, || {
        let settings = Settings::new(Address::find(path, None)?, seconds("timeout", timeout)?);
        Ok(Box::new(Tmux(Client::new(settings)?)))
    })
}

/// Frees `tmux`. Its pins and watchers stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_close(tmux: Option<Box<Tmux>>) {
    drop(tmux);
}

/// Freezes the live pane `pane_id`, such as "%3".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paneproof_pin_pane(
    tmux: Option<&Tmux>,
    pane_id: *const c_char,
    out: Option<&mut *mut Pin>,
) -> Status {
    // SAFETY: the caller promises null or a C string.
    let pane_id = unsafe { bytes(pane_id) };
    create(out, || {
        let pin = identity::Pin {
            pane_id: String::from_utf8_lossy(given(pane_id)?).into(),
            ..Default::default()
        };
        Ok(Pin::boxed(proof::require_live(&given(tmux)?.0, &pin)?.pin()?))
    })
}

/// Reads a pin's text, from this interface or any other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paneproof_pin_parse(
    text: *const c_char,
    out: Option<&mut *mut Pin>,
) -> Status {
    // SAFETY: the caller promises null or a C string.
    let text = unsafe { bytes(text) };
    create(out, || Ok(Pin::boxed(String::from_utf8_lossy(given(text)?).parse()?)))
}

/// The pin's text, valid until the pin is freed; NULL for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_pin_text(pin: Option<&Pin>) -> *const c_char {
    pin.map_or(std::ptr::null(), |pin| pin.1.as_ptr())
}

/// Frees `pin`.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_pin_free(pin: Option<Box<Pin>>) {
    drop(pin);
}

/// What is true of `pin` now: OK (live), GONE, CHANGED or UNAVAILABLE.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_prove(tmux: Option<&Tmux>, pin: Option<&Pin>) -> Status {
    boundary(|| Ok(report_of(&proof::prove(&given(tmux)?.0, &given(pin)?.0)?)))
}

fn report_of(proof: &Proof) -> Report {
    let detail = if let Proof::Unavailable(cause) = proof { &cause.detail } else { "" };
    Report::of(proof, detail.into())
}

/// Kills `pin` if it and `witness_count` witnesses still hold. With `reap` its processes end too,
/// after at most `grace` seconds. After OK the reason is `killed` or `already_gone`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paneproof_kill(
    tmux: Option<&Tmux>,
    pin: Option<&Pin>,
    witnesses: *const Option<&Pin>,
    witness_count: usize,
    reap: bool,
    grace: f64,
) -> Status {
    boundary(|| {
        let witness = |index| {
            given((!witnesses.is_null()).then_some(()))?;
            // SAFETY: the caller promises `witness_count` pointers.
            Ok(given(unsafe { *witnesses.add(index) })?.0.clone())
        };
        let witnesses = (0..witness_count).map(witness).collect::<Result<_>>()?;
        let reach = if reap { Reach::Family } else { Reach::Pane };
        let job = Job { pin: given(pin)?.0.clone(), witnesses, reach, ..Job::default() };
        let outcome = kill::kill(&given(tmux)?.0, job, None, seconds("grace", grace)?, None)?;
        let doubt = match &outcome.remains.survivors[..] {
            _ if outcome.is_ok() => {
                return Ok(Report(Status::PaneproofOk, outcome.status(), String::new()));
            }
            [] => "its processes cannot all be seen from here".into(),
            pids => format!("{pids:?} run on"),
        };
        Ok(Report(Status::PaneproofSurvivors, outcome.status(), doubt))
    })
}
