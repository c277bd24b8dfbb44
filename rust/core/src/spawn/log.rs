//! Appending all of a pane's output to a file, through tmux's `pipe-pane`.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::identity::tag;
use crate::output::pipe;
use crate::proof::{Error, Result};
use crate::tmux::{Command, PaneId, option, quote};

/// The tag that holds the path of an occupant's log, so that a respawn can go on with it.
pub(super) const TAG: &str = "@paneproof-log";

/// The absolute path of a log.
pub(super) struct Log(PathBuf);

impl Log {
    /// Checks that `path` can be appended to, since tmux would not report that it cannot.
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

    /// Parses the value of a pane's [`TAG`]. Returns `None` if it is not about this occupant.
    pub fn from_tag(value: &[u8], id: PaneId, pid: u32) -> Option<Self> {
        let token = option::text(value, id, pid)?;
        Some(Self(OsString::from_vec(quote::untoken(token.as_bytes()).to_vec()).into()))
    }

    pub fn tag(&self, id: PaneId) -> Command {
        // A tag holds text, and a path need not be UTF-8.
        tag::set(TAG, id, &[&quote::token(self.0.as_os_str().as_bytes())])
    }

    /// Returns the label in the arguments of the process that writes a pane's log.
    pub fn label(id: PaneId) -> String {
        format!("paneproof-log-{}.", id.0)
    }

    pub fn pipe(&self, id: PaneId) -> Command {
        let mut line = format!("exec cat - /dev/null/{} >> ", Self::label(id)).into_bytes();
        quote::shell(self.0.as_os_str().as_bytes(), &mut line);
        pipe::to_shell(id, &line)
    }
}
