//! Notices from the kernel that a server has forked or ended.
//!
//! kqueue says nothing when tmux closes a pane whose process lives on. So these notices wake a
//! watcher early, but it still asks tmux at each blocking sync and for each proof.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use super::poller::{NO_EVENT, Poller};
use crate::os::entry::Birth;
use crate::os::notice::Trip;

pub(crate) struct Tripwires(Poller);

impl Tripwires {
    pub fn new() -> io::Result<Self> {
        Poller::new().map(Self)
    }

    pub fn reports_terminals(&self) -> bool {
        false
    }

    pub fn on_server(&mut self, pid: u32, _birth: Birth) -> bool {
        _ = self.0.change(libc::kevent {
            ident: pid as usize,
            filter: libc::EVFILT_PROC,
            flags: libc::EV_ADD | libc::EV_CLEAR,
            fflags: libc::NOTE_FORK | libc::NOTE_EXIT,
            ..NO_EVENT
        });
        false
    }

    pub fn reports_server(&self) -> bool {
        false
    }

    pub fn on_socket(&mut self, _socket: &Path, _directory: Option<&Path>) -> bool {
        false
    }

    pub fn on_end(&self, _pid: u32, _birth: Birth) -> Option<OwnedFd> {
        None
    }

    pub fn open_terminal_of(&self, _pid: u32) -> Option<PathBuf> {
        None
    }

    pub fn take(&self) -> Vec<Trip> {
        Vec::from_iter(self.0.drain().then_some(Trip::Anything))
    }
}

impl AsFd for Tripwires {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
