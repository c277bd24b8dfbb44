//! The C interface. The doc comments of its public items become those of `paneproof.h`.
//!
//! Every pointer must be null or valid. Each handle must come from this library, and be freed once.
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

/// A client of one tmux server. Threads may share it.
pub struct Tmux(Client);

/// A reference to one process in one pane, which is called the pane's occupant. Threads may share
/// it.
pub struct Pin(identity::Pin, CString);

impl Pin {
    fn boxed(pin: identity::Pin) -> Box<Self> {
        let text = c_string(&pin.to_string());
        Box::new(Self(pin, text))
    }
}

fn required<T>(argument: Option<T>) -> Result<T> {
    argument.ok_or_else(|| Error::Invalid("A required argument is NULL. Nothing was done.".into()))
}

unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller promises a C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// Stores the handle that `make` returns in `out`. After a failure, `out` is null.
fn create<T>(out: Option<&mut *mut T>, make: impl FnOnce() -> Result<Box<T>>) -> Status {
    boundary(|| {
        let out = required(out)?;
        *out = std::ptr::null_mut();
        *out = Box::into_raw(make()?);
        Ok(Report::OK)
    })
}

/// Returns the library's version, such as "0.1.0". Do not free the string.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Makes a client of the server on `socket_path`, or of the default server if that is NULL.
///
/// This does not contact tmux. Each later request may take `timeout` seconds. Free the client with
/// `paneproof_close`.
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

/// Makes a pin for the process that is now in the live pane `pane_id`, such as "%3".
///
/// Free the pin with `paneproof_pin_free`.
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
            pane_id: String::from_utf8_lossy(required(pane_id)?).into(),
            ..Default::default()
        };
        Ok(Pin::boxed(proof::require_live(&required(tmux)?.0, &pin)?.pin()?))
    })
}

/// Makes a pin from its text, which may come from `paneproof_pin_text` or from any other interface.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn paneproof_pin_parse(
    text: *const c_char,
    out: Option<&mut *mut Pin>,
) -> Status {
    // SAFETY: the caller promises null or a C string.
    let text = unsafe { bytes(text) };
    create(out, || Ok(Pin::boxed(String::from_utf8_lossy(required(text)?).parse()?)))
}

/// Returns the pin's text, which stays valid until the pin is freed. Returns NULL if `pin` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_pin_text(pin: Option<&Pin>) -> *const c_char {
    pin.map_or(std::ptr::null(), |pin| pin.1.as_ptr())
}

/// Frees `pin`.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_pin_free(pin: Option<Box<Pin>>) {
    drop(pin);
}

/// Asks tmux what has become of `pin`. Returns OK if it is live, or GONE, CHANGED or UNAVAILABLE.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_prove(tmux: Option<&Tmux>, pin: Option<&Pin>) -> Status {
    boundary(|| Ok(report_of(&proof::prove(&required(tmux)?.0, &required(pin)?.0)?)))
}

fn report_of(proof: &Proof) -> Report {
    let detail = if let Proof::Unavailable(cause) = proof { &cause.detail } else { "" };
    Report::of(proof, detail.into())
}

/// Kills the pane of `pin`, provided that the pin still holds and all of `witnesses` are live.
///
/// With `reap`, the pane's processes are ended too, and get `grace` seconds to exit before they are
/// killed. After OK, the reason is `killed` or `already_gone`.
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
            required((!witnesses.is_null()).then_some(()))?;
            // SAFETY: the caller promises `witness_count` pointers.
            Ok(required(unsafe { *witnesses.add(index) })?.0.clone())
        };
        let witnesses = (0..witness_count).map(witness).collect::<Result<_>>()?;
        let reach = if reap { Reach::Family } else { Reach::Pane };
        let job = Job { pin: required(pin)?.0.clone(), witnesses, reach, ..Job::default() };
        let outcome = kill::kill(&required(tmux)?.0, job, None, seconds("grace", grace)?, None)?;
        let message = match &outcome.remains.survivors[..] {
            _ if outcome.is_ok() => {
                return Ok(Report(Status::PaneproofOk, outcome.status(), String::new()));
            }
            [] => "The pane is gone, but its processes cannot all be seen from here.".into(),
            pids => format!("The pane is gone, but the processes {pids:?} are still running."),
        };
        Ok(Report(Status::PaneproofSurvivors, outcome.status(), message))
    })
}
