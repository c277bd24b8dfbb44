//! Deciding whether a command can do without the binary, and connecting to the server that the
//! binary would reach.

use std::ffi::OsStr;
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::command_line::{CommandLine, Need};
use super::run::{Run, UNKNOWN_COMMAND};
use super::{connect, files};
use crate::limits;
use crate::os;
use crate::tmux::address::Address;
use crate::tmux::wire::Caller;

/// A run of the binary that somebody is about to start.
pub struct Launch<'a> {
    /// The arguments after the program's name.
    pub arguments: &'a [Vec<u8>],
    /// Each environment variable as `NAME=value`.
    pub variables: Vec<Vec<u8>>,
    /// The working directory, if that is not this process's.
    pub directory: Option<&'a Path>,
}

/// How closely the run must match the binary's.
pub enum Demands<'a> {
    /// The run must be indistinguishable from the binary's. The program is the first of these paths
    /// that is executable. It must be the same file that the server runs, since any other may be a
    /// wrapper.
    Exact(&'a [PathBuf]),
    /// Every command that does not need the binary runs without it.
    Loose,
}

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

impl Launch<'_> {
    /// Connects to the server, and sends nothing. Returns `None` if the binary has to run.
    pub fn prepare<'s>(self, demands: &Demands<'_>) -> Option<Run<'s>> {
        let line = CommandLine::parse(self.arguments)?;
        let directory = self.working_directory()?;
        // tmux expands these two characters in a file's name.
        let is_plain_file = |name: &[u8]| {
            !name.iter().any(|it| b"#~".contains(it))
                && files::is_plain(&directory.join(path(name)))
        };
        let most = if matches!(demands, Demands::Loose) { Need::Patience } else { Need::Streams };
        let sizes = line.words.iter().map(Vec::len).chain(UNKNOWN_COMMAND.map(str::len));
        let size: usize = sizes.clone().map(|it| it + 1).sum();
        let fits = size <= limits::ARGUMENTS && sizes.count() < 1000;
        let has_nul = self.arguments.iter().chain(&self.variables).any(|it| it.contains(&0));
        if line.need(is_plain_file) > most || !fits || has_nul || cfg!(target_endian = "big") {
            return None;
        }

        let socket = self.socket(&line, &directory)?;
        let connection = connect::at_once(&socket)?;
        let server = os::peer_of(connection.as_fd()).map_or(0, |(pid, _)| pid);
        if let Demands::Exact(candidates) = demands {
            let mut candidates = candidates.iter().map(|it| directory.join(it));
            let program = candidates.find(|it| access(it, Access::EXEC_OK).is_ok())?;
            if identity(&program)? != identity(&os::executable(server)?)? {
                return None;
            }
        }
        let is_utf8 = line.is_utf8 || self.has_utf8_locale();
        let directory = directory.into_os_string().into_vec();
        let caller = Caller { is_utf8, tty: Vec::new(), directory, variables: self.variables };
        Some(Run::new(connection, (socket, server), &line, caller))
    }

    fn variable(&self, name: &str) -> Option<&[u8]> {
        self.variables.iter().find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    }

    /// Returns the working directory. tmux prefers the name in `PWD`, with its symbolic links.
    fn working_directory(&self) -> Option<PathBuf> {
        let real = self.directory.map_or_else(std::env::current_dir, Path::canonicalize).ok()?;
        access(real.join("."), Access::EXEC_OK).ok()?;
        let is_same =
            |named: &&Path| *named == real || named.canonicalize().is_ok_and(|it| it == real);
        let named = self.variable("PWD").map(path);
        if named.is_some_and(Path::is_relative) {
            return None;
        }
        Some(named.filter(is_same).map_or(real.clone(), PathBuf::from))
    }

    fn socket(&self, line: &CommandLine<'_>, directory: &Path) -> Option<PathBuf> {
        if let Some(given) = line.socket_path {
            return Some(directory.join(path(given)));
        }
        let inherited = self.variable("TMUX").and_then(|it| it.split(|byte| *byte == b',').next());
        if let Some(given) = inherited.filter(|it| !it.is_empty() && line.socket_name.is_none()) {
            return Some(directory.join(path(given)));
        }
        let base = directory.join(path(self.variable("TMUX_TMPDIR").unwrap_or(b"/tmp")));
        let address =
            Address::named_in(&base, OsStr::from_bytes(line.socket_name.unwrap_or(b"default")));
        let is_usual =
            self.variable("TMUX_TMPDIR") != Some(b"") && address.check_directory().is_ok();
        is_usual.then(|| address.path().into())
    }

    fn has_utf8_locale(&self) -> bool {
        let mut given =
            ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().filter_map(|it| self.variable(it));
        let locale = given.find(|it| !it.is_empty()).unwrap_or_default().to_ascii_uppercase();
        let names = |word: &[u8]| memchr::memmem::find(&locale, word).is_some();
        self.variable("TMUX").is_some() || names(b"UTF-8") || names(b"UTF8")
    }
}
