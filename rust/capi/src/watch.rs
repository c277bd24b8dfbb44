//! The watcher.

use std::ffi::{CString, c_char, c_int};
use std::os::fd::{AsFd, AsRawFd};

use paneproof_core::os::seconds;
use paneproof_core::watcher;

use crate::status::{Report, boundary, c_string};
use crate::{Pin, Status, Tmux, create, given, report_of};

/// Follows one server's panes. For one thread at a time.
pub struct Watcher {
    inner: watcher::Watcher,
    events: Vec<Event>,
    texts: Vec<CString>,
}

/// One thing that a sync found.
#[repr(C)]
pub struct Event {
    /// `appeared`, `exited`, `replaced`, `moved`, `changed`, `unavailable` or `restored`.
    pub kind: *const c_char,
    /// The pane's id; NULL for the last two kinds.
    pub pane_id: *const c_char,
    /// The text of the pane's pin; NULL if there is no pane or its process cannot be read.
    pub pin_text: *const c_char,
    /// The pane's pid, or 0.
    pub pid: u32,
}

/// Starts a watcher that sees any change within `refresh` seconds.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_watch(
    tmux: Option<&Tmux>,
    refresh: f64,
    out: Option<&mut *mut Watcher>,
) -> Status {
    create(out, || {
        let (client, refresh) = (&given(tmux)?.0, seconds("refresh", refresh)?);
        let inner = watcher::Watcher::new(client, refresh, &[], watcher::Output::Never, None)?;
        Ok(Box::new(Watcher { inner, events: Vec::new(), texts: Vec::new() }))
    })
}

/// A descriptor that is readable when a sync is due; -1 for NULL. Do not read or close it.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_watcher_fd(watcher: Option<&Watcher>) -> c_int {
    watcher.map_or(-1, |watcher| watcher.inner.as_fd().as_raw_fd())
}

/// Gives what has happened since the last sync, valid until the next. With `fresh`, tmux is asked
/// whatever the kernel says. An outage is an event, not a failure.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_watcher_sync(
    watcher: Option<&mut Watcher>,
    fresh: bool,
    events: Option<&mut *const Event>,
    count: Option<&mut usize>,
) -> Status {
    boundary(|| {
        let (watcher, events, count) = (given(watcher)?, given(events)?, given(count)?);
        *count = 0;
        watcher.texts.clear();
        let mut keep = |text: Option<String>| {
            text.map_or(std::ptr::null(), |text| {
                watcher.texts.push(c_string(&text));
                watcher.texts[watcher.texts.len() - 1].as_ptr()
            })
        };
        if fresh {
            watcher.inner.request_listing()?;
        }
        let found =
            watcher.inner.sync()?.into_iter().map(|watcher::Event { kind, pane, .. }| Event {
                kind: keep(Some(kind.code().into())),
                pane_id: keep(pane.as_ref().map(|pane| pane.row.id.to_string())),
                pin_text: keep(pane.as_ref().and_then(|pane| Some(pane.pin().ok()?.to_string()))),
                pid: pane.map_or(0, |pane| pane.row.pid),
            });
        watcher.events = found.collect();
        (*events, *count) = (watcher.events.as_ptr(), watcher.events.len());
        Ok(Report::OK)
    })
}

/// As `paneproof_prove`, but it asks tmux only if the kernel shows that something has changed.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_watcher_prove(
    watcher: Option<&mut Watcher>,
    pin: Option<&Pin>,
) -> Status {
    boundary(|| {
        Ok(report_of(&given(watcher)?.inner.prove_many(std::slice::from_ref(&given(pin)?.0))?[0].0))
    })
}

/// Frees `watcher` and closes its descriptor.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_watcher_free(watcher: Option<Box<Watcher>>) {
    drop(watcher);
}
