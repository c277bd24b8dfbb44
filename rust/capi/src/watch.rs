//! The C functions of the watcher.

use std::ffi::{CString, c_char, c_int};
use std::os::fd::{AsFd, AsRawFd};

use paneproof_core::os::seconds;
use paneproof_core::watcher;

use crate::status::{Report, boundary, c_string};
use crate::{Pin, Status, Tmux, create, report_of, required};

/// A watcher, which reports changes to one server's panes. Use it from one thread at a time.
pub struct Watcher {
    inner: watcher::Watcher,
    events: Vec<Event>,
    texts: Vec<CString>,
}

/// One change that a sync has found.
#[repr(C)]
pub struct Event {
    /// `appeared`, `exited`, `replaced`, `moved`, `changed`, `unavailable` or `restored`.
    pub kind: *const c_char,
    /// The pane's id, or NULL for `unavailable` and `restored`.
    pub pane_id: *const c_char,
    /// The text of the pane's pin, or NULL if the event has no pane or its process cannot be read.
    pub pin_text: *const c_char,
    /// The pid of the pane's process, or 0 if there is none.
    pub pid: u32,
}

/// Makes a watcher that sees any change within `refresh` seconds.
///
/// Free the watcher with `paneproof_watcher_free`.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_watch(
    tmux: Option<&Tmux>,
    refresh: f64,
    out: Option<&mut *mut Watcher>,
) -> Status {
    create(out, || {
        let (client, refresh) = (&required(tmux)?.0, seconds("refresh", refresh)?);
        let inner = watcher::Watcher::new(client, refresh, &[], watcher::Output::Never, None)?;
        Ok(Box::new(Watcher { inner, events: Vec::new(), texts: Vec::new() }))
    })
}

/// Returns a descriptor that is readable when a sync is due, or -1 if `watcher` is NULL.
///
/// Do not read from the descriptor, and do not close it.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_watcher_fd(watcher: Option<&Watcher>) -> c_int {
    watcher.map_or(-1, |watcher| watcher.inner.as_fd().as_raw_fd())
}

/// Stores the events since the last sync in `events`, and their number in `count`.
///
/// The events stay valid until the next sync, or until the watcher is freed. With `fresh`, the
/// panes are listed even if no listing is due. An outage is reported as an event, and the call
/// still returns OK.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_watcher_sync(
    watcher: Option<&mut Watcher>,
    fresh: bool,
    events: Option<&mut *const Event>,
    count: Option<&mut usize>,
) -> Status {
    boundary(|| {
        let (watcher, events, count) = (required(watcher)?, required(events)?, required(count)?);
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

/// Returns what `paneproof_prove` would, usually without asking tmux if nothing has changed.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_watcher_prove(
    watcher: Option<&mut Watcher>,
    pin: Option<&Pin>,
) -> Status {
    boundary(|| {
        Ok(report_of(
            &required(watcher)?.inner.prove_many(std::slice::from_ref(&required(pin)?.0))?[0].0,
        ))
    })
}

/// Frees `watcher` and closes its descriptor.
#[unsafe(no_mangle)]
pub extern "C" fn paneproof_watcher_free(watcher: Option<Box<Watcher>>) {
    drop(watcher);
}
