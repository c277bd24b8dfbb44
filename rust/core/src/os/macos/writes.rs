//! macOS cannot report that a program wrote to its terminal, so a [`Writes`] can never be made.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use crate::os::notice::{Notice, WatchId};

pub(crate) fn shares_terminals(_pid: u32) -> bool {
    true
}

pub(crate) enum Writes {}

impl Writes {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn watch(&self, _terminal: &Path) -> Option<WatchId> {
        match *self {}
    }

    pub fn watch_once(&self, _terminal: &Path) -> Option<WatchId> {
        match *self {}
    }

    pub fn watch_file(&self, _path: &Path) -> Option<WatchId> {
        match *self {}
    }

    pub fn watch_closings(&self) -> Option<WatchId> {
        match *self {}
    }

    pub fn unwatch(&self, _id: WatchId) {}

    pub fn drain(&self) -> Vec<Notice> {
        match *self {}
    }
}

impl AsFd for Writes {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match *self {}
    }
}
