//! Turns at one pane's input, across threads and processes, first come first served.
//!
//! Each pane has a range of bytes in the socket's folder. A sender claims the byte for its time of
//! arrival, and waits until no earlier one is claimed. Two can still arrive together, so it then
//! claims the range's first byte, and has the turn if nobody else has claimed that too.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::UNIX_EPOCH;

use crate::identity::Pin;
use crate::os::{ByteLocks, Deadline};
use crate::proof::{Client, Error, Refusal, Result};
use crate::text::digest;

/// The turn lasts as long as this does.
pub(super) struct InputLock {
    _claims: Option<ByteLocks>,
}

impl InputLock {
    /// Where the folder cannot be locked there are no turns, and this returns at once.
    pub fn take(client: &Client, pin: &Pin, deadline: Deadline) -> Result<Self> {
        let address = &client.settings.address;
        let name = address.path().file_name().unwrap_or_default().as_bytes();
        let pane = pin.target().map_or(0, |id| id.0);
        let start = i64::from(((digest(&[name]) >> 32) as u32 ^ pane) % (1 << 30)) << 32;
        let arrival = UNIX_EPOCH.elapsed().map_or(0, |now| (now.as_micros() / 64) as u32);
        let ticket = start + 1 + i64::from(arrival % u32::MAX);

        let claims = ByteLocks::on(address.folder()).and_then(|it| it.add(ticket).and(Ok(it)));
        let Ok(claims) = claims else { return Ok(Self { _claims: None }) };
        let has_turn = || -> io::Result<bool> {
            if claims.has_rival(start + 1..ticket)? {
                return Ok(false);
            }
            claims.add(start)?;
            let is_alone = !claims.has_rival(start..start + 1)?;
            if is_alone { Ok(true) } else { claims.remove(start).and(Ok(false)) }
        };
        if !deadline.try_until(|| has_turn().map_err(Error::from))? {
            let why = "nothing was typed: other senders kept the pane busy; try again";
            return Err(Error::refused(Refusal::NotReady, pin, why));
        }
        Ok(Self { _claims: Some(claims) })
    }
}
