//! Sleeping until a file is written.

use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};

use crate::fault::Result;
use crate::os::{Deadline, Interrupt, Writes};

/// The longest sleep with the kernel's notices, which miss other hosts' writes; and without them.
const WITH_NOTICES: Duration = Duration::from_secs(1);
const WITHOUT: Duration = Duration::from_millis(20);

/// Hears of writes from the moment that it is made.
pub struct FileWatch(Option<Writes>);

impl FileWatch {
    /// Never fails: without notices it merely wakes more often.
    pub fn new(path: &Path) -> Self {
        Self(Writes::new().ok().filter(|writes| writes.watch(path).is_some()))
    }

    /// Returns once the file may have changed since the last call, or after `most`.
    pub fn sleep(&self, most: Duration, interrupt: Interrupt) -> Result<()> {
        let deadline = Deadline::after(most, interrupt);
        let Some(writes) = &self.0 else { return deadline.at_most(WITHOUT).sleep() };
        deadline.at_most(WITH_NOTICES).poll(&mut [PollFd::new(writes, PollFlags::IN)])?;
        writes.drain();
        Ok(())
    }
}
