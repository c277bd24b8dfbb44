//! Appending all of a pane's output to a file, through tmux's `pipe-pane`.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::output::pipe;
use crate::proof::{Error, Result};
use crate::tmux::{Command, PaneId, quote};

/// A file that has just been opened for appending. tmux would not say if it could not open it.
pub(super) struct Log(PathBuf);

impl Log {
    pub fn open(path: &Path) -> Result<Self> {
        let mut options = File::options();
        // A terminal's output can hold secrets. A FIFO with no reader must not block.
        options.append(true).create(true).mode(0o600).custom_flags(libc::O_NONBLOCK);
        match options.open(path).and_then(|_| std::path::absolute(path)) {
            Ok(path) => Ok(Self(path)),
            Err(error) => {
                Err(Error::CommandFailed(format!("cannot open the log {path:?}: {error}")))
            }
        }
    }

    pub fn command(&self, id: PaneId) -> Command {
        let mut line = b"exec cat >> ".to_vec();
        quote::shell(self.0.as_os_str().as_bytes(), &mut line);
        pipe::to_shell(id, &line)
    }
}
