//! macOS cannot say that a terminal has closed, so there is never a value of this type, and a
//! watcher asks tmux for each proof.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use crate::os::entry::Birth;
use crate::os::notice::Trip;

pub(crate) enum Tripwires {}

impl Tripwires {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn on_files_in(&mut self, _folder: &Path) -> bool {
        match *self {}
    }

    pub fn on_end(&self, _pid: u32, _birth: Birth) -> Option<OwnedFd> {
        match *self {}
    }

    pub fn take(&self) -> Vec<Trip> {
        match *self {}
    }
}
