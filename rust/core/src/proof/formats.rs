//! Listing every pane with a caller's formats, at the least cost to tmux.
//!
//! The wrapper from `quote::field` runs a regular expression for each pane, which is a third of a
//! listing's cost. A value needs the wrapper only if it holds a backslash. So plain variables are
//! requested without it, and the query is repeated if one of them turns out to need it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::client::{Client, fields};
use super::error::Result;
use crate::fault::Why;
use crate::identity::Snapshot;
use crate::os::Deadline;
use crate::tmux::rows::Scope;
use crate::tmux::{Command, quote};

pub(crate) struct Formats {
    wrapped: Vec<String>,
    cheap: Vec<String>,
    /// The last listing held a backslash, so the next probably will.
    expects_backslash: AtomicBool,
}

impl Formats {
    /// Checks a caller's formats.
    pub fn new(formats: &[String]) -> Result<Self> {
        let wrapped = fields(formats)?;
        let cheap = formats.iter().zip(&wrapped);
        let cheap =
            cheap.map(|(bare, wrapped)| if quote::is_variable(bare) { bare } else { wrapped });
        let cheap = cheap.cloned().collect();
        Ok(Self { wrapped, cheap, expects_backslash: false.into() })
    }

    /// Adds a format of our own, whose value never holds a backslash.
    pub fn push(&mut self, format: &str) {
        self.wrapped.push(format.into());
        self.cheap.push(format.into());
    }

    /// Lists every pane. Also returns what `reads` printed, unless the server has no session.
    pub fn list(
        &self,
        client: &Client,
        reads: &[Vec<Command>],
        deadline: Deadline,
    ) -> Result<(Snapshot, Vec<u8>)> {
        let ask = |fields| match client.ask_after(reads, Scope::All, fields, deadline) {
            Err(error) if error.is(Why::NoSession) => client.ask(Scope::All, fields, deadline),
            listing => listing,
        };
        let is_exact = self.expects_backslash.load(Relaxed) || self.cheap == self.wrapped;
        let mut listing = ask(if is_exact { &self.wrapped } else { &self.cheap })?;
        if listing.has_backslash && !is_exact {
            listing = ask(&self.wrapped)?;
        }
        self.expects_backslash.store(listing.has_backslash, Relaxed);
        Ok((Snapshot::new(listing.origin, listing.rows)?, listing.printed.concat()))
    }
}

impl Client {
    /// Returns every pane, with the value of each of `formats`.
    pub fn snapshot(&self, formats: &[String]) -> Result<Snapshot> {
        Ok(Formats::new(formats)?.list(self, &[], self.deadline())?.0)
    }
}
