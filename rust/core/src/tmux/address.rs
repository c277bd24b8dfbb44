//! Finding a server's socket the way tmux does.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT, utimensat};

use super::pane_id::PaneId;
use crate::fault::{Fault, Result, Why};
use crate::os;
use crate::text::number;

/// The kernel follows no more symbolic links than this.
const MOST_LINKS: usize = 40;

/// The absolute path of a server's socket.
#[derive(Clone, Debug)]
pub struct Address {
    pub(crate) path: Arc<Path>,
    /// The socket lies in the user's `tmux-UID` directory, which anyone could have made first.
    in_shared_directory: bool,
}

impl Address {
    /// Finds the socket that `tmux -S path` uses, or else `tmux -L name`, or else plain `tmux`.
    pub fn find(path: Option<&Path>, name: Option<&OsStr>) -> Result<Self> {
        let inherited = std::env::var_os("TMUX");
        let (path, in_shared_directory) = match (path, name) {
            (Some(_), Some(_)) => {
                return Err(Fault::Invalid("give a socket's path or its name, not both".into()));
            }
            (Some(path), None) => (path.to_owned(), false),
            (None, Some(name)) => (named(name), true),
            (None, None) => match inherited.as_deref().and_then(|tmux| split(tmux.as_bytes())) {
                Some((path, _)) => (path.to_owned(), false),
                None => (named("default".as_ref()), true),
            },
        };
        let path = std::path::absolute(&path).map_err(|error| {
            Fault::Invalid(format!("the socket path {path:?} is unusable: {error}"))
        })?;
        Ok(Self { path: path.into(), in_shared_directory })
    }

    /// Finds the socket that `tmux -L name` uses if `base` is the temporary directory.
    pub(super) fn named_in(base: &Path, name: &OsStr) -> Self {
        let mut path = base.join(format!("tmux-{}/", uid())).into_os_string();
        // Not `join`, to which a name that starts with a slash would be a whole path.
        path.push(name);
        Self { path: PathBuf::from(path).into(), in_shared_directory: true }
    }

    /// The socket's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the directory that holds the socket itself, after following symbolic links.
    pub(crate) fn directory(&self) -> PathBuf {
        let follow = |path: &PathBuf| Some(path.parent()?.join(path.read_link().ok()?));
        let paths = std::iter::successors(Some(self.path.to_path_buf()), follow);
        let mut path = paths.take(MOST_LINKS).last().unwrap_or_default();
        path.pop();
        path
    }

    /// The directory in the path as it was given.
    pub(crate) fn given_directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Whether the socket has another name, which may lie in another directory.
    pub(crate) fn has_hard_links(&self) -> bool {
        self.path.metadata().is_ok_and(|socket| socket.nlink() > 1)
    }

    /// Updates the socket's access time, as a connection may do too. Returns false if that fails.
    pub(crate) fn touch(&self) -> bool {
        let time = |tv_nsec| Timespec { tv_sec: 0, tv_nsec };
        let times =
            Timestamps { last_access: time(UTIME_NOW), last_modification: time(UTIME_OMIT) };
        utimensat(CWD, &*self.path, &times, AtFlags::empty()).is_ok()
    }

    /// Whether `other` names this socket too.
    pub fn is(&self, other: &Path) -> bool {
        let file = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).ok();
        *self.path == *other || file(other).is_some_and(|other| Some(other) == file(&self.path))
    }

    /// Refuses a `tmux-UID` directory that is not the user's alone, as tmux does.
    pub(crate) fn check_directory(&self) -> Result<()> {
        let is_unsafe = |directory: std::fs::Metadata| {
            !directory.is_dir() || directory.uid() != uid() || directory.mode() & 0o007 != 0
        };
        if self.in_shared_directory
            && self.given_directory().symlink_metadata().is_ok_and(is_unsafe)
        {
            let advice = "it must be a directory of yours to which others have no access";
            let detail = format!("{:?} has unsafe permissions; {advice}", self.given_directory());
            return Err(Why::Denied.because(detail).into());
        }
        Ok(())
    }

    /// Makes the `tmux-UID` directory for a server that is about to start.
    pub(crate) fn make_directory(&self) -> Result<()> {
        if self.in_shared_directory {
            std::fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(self.given_directory())?;
        }
        self.check_directory()
    }

    /// Parses the socket and the server's pid from a value of `TMUX`.
    pub(crate) fn inherited(tmux: &[u8]) -> Option<(Self, u32)> {
        let (path, pid) = split(tmux)?;
        Some((Self::find(Some(path), None).ok()?, pid?))
    }

    /// Returns the server's pid and the pane that `TMUX` and `TMUX_PANE` name in an environment.
    pub(crate) fn pane_in(variables: &[u8]) -> Option<(u32, PaneId)> {
        let (_, server) = split(os::variable(variables, "TMUX")?)?;
        server.zip(PaneId::parse(os::variable(variables, "TMUX_PANE")?))
    }
}

/// `TMUX` holds `path,pid,session`.
fn split(tmux: &[u8]) -> Option<(&Path, Option<u32>)> {
    let mut parts = tmux.split(|&byte| byte == b',');
    let path = parts.next().filter(|path| !path.is_empty())?;
    Some((Path::new(OsStr::from_bytes(path)), parts.next().and_then(number)))
}

fn uid() -> u32 {
    rustix::process::getuid().as_raw()
}

fn named(name: &OsStr) -> PathBuf {
    let candidates = std::env::var_os("TMUX_TMPDIR").into_iter().chain(["/tmp".into()]);
    let base = candidates.into_iter().find_map(|directory| std::fs::canonicalize(directory).ok());
    Address::named_in(&base.unwrap_or("/tmp".into()), name).path.to_path_buf()
}
