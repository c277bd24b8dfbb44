//! The lock on one pane's input, across threads and processes, first come first served.
//!
//! Each pane has a range of byte locks on the socket's directory. A sender locks the byte for its
//! time of arrival, and waits until no earlier byte is locked. Two senders can still arrive
//! together, so each then locks the range's first byte. A sender has the input if nobody else has
//! locked that byte too.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use crate::identity::Pin;
use crate::os::{ByteLocks, Deadline};
use crate::proof::{Client, Error, Refusal, Result};
use crate::text::digest;

/// The lock on a pane's input. While it or a clone of it lives, only calls that are given the lock
/// can type into the pane.
///
/// This lets a caller read the screen, decide and type under one lock, on any of its threads.
#[derive(Clone)]
pub struct InputLock {
    /// The start of the pane's range of bytes.
    start: i64,
    locks: Option<Arc<ByteLocks>>,
}

impl InputLock {
    /// Waits up to `patience` for the lock. Returns `None` if others hold it for all that time.
    pub fn within(client: &Client, pin: &Pin, patience: Duration) -> Result<Option<Self>> {
        Self::by(client, pin, client.deadline_after(patience))
    }

    pub(super) fn take(client: &Client, pin: &Pin, deadline: Deadline) -> Result<Self> {
        let why = "nothing was typed: other senders kept the pane busy; try again";
        Self::by(client, pin, deadline)?.ok_or_else(|| Error::refused(Refusal::NotReady, pin, why))
    }

    /// Returns the lock that the caller holds, or waits for a new one if it holds none.
    pub(super) fn held_or_taken(
        held: Option<&Self>,
        client: &Client,
        pin: &Pin,
        deadline: Deadline,
    ) -> Result<Self> {
        let Some(held) = held else { return Self::take(client, pin, deadline) };
        if held.start == range_start(client, pin) && held.locks.iter().all(|it| it.are_ours()) {
            return Ok(held.clone());
        }
        let why = "nothing was typed: the input lock belongs to another pane or process";
        Err(Error::refused(Refusal::NotReady, pin, why))
    }

    /// Waits for the lock until `deadline`. If the directory cannot be locked, this returns at once
    /// with a lock that excludes nobody.
    fn by(client: &Client, pin: &Pin, deadline: Deadline) -> Result<Option<Self>> {
        let (address, start) = (&client.settings.address, range_start(client, pin));
        let arrival = UNIX_EPOCH.elapsed().map_or(0, |now| (now.as_micros() / 64) as u32);
        let ticket = start + 1 + i64::from(arrival % u32::MAX);

        let locks = ByteLocks::on(&address.directory()).and_then(|it| it.add(ticket).and(Ok(it)));
        let Ok(locks) = locks.map(Arc::new) else { return Ok(Some(Self { start, locks: None })) };
        let is_first = || -> io::Result<bool> {
            if locks.has_rival(start + 1..ticket)? {
                return Ok(false);
            }
            locks.add(start)?;
            let is_alone = !locks.has_rival(start..start + 1)?;
            if is_alone { Ok(true) } else { locks.remove(start).and(Ok(false)) }
        };
        if !deadline.try_until(|| is_first().map_err(Error::from))? {
            return Ok(None);
        }
        Ok(Some(Self { start, locks: Some(locks) }))
    }
}

fn range_start(client: &Client, pin: &Pin) -> i64 {
    let name = client.settings.address.path().file_name().unwrap_or_default().as_bytes();
    let pane = pin.target().map_or(0, |id| id.0);
    i64::from(((digest(&[name]) >> 32) as u32 ^ pane) % (1 << 30)) << 32
}
