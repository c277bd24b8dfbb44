//! What a pane is to run, and the checks that tmux would not make.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::environment::Environment;
use super::inheritance::KEY_POINTER;
use crate::identity::{KEY_VARIABLE, tag};
use crate::proof::{Error, Result};
use crate::tmux::without_nul;
use crate::tmux::{Command, PaneId};
use crate::{limits, os};

/// Bytes of `execve`'s limit that are reserved for the server's and the gate's environment
/// variables.
const INHERITED: usize = 64 << 10;

/// What a pane is to run.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The arguments, which no shell interprets; `None` for the user's shell.
    pub argv: Option<Vec<OsString>>,
    /// Environment variables to set, or with `None` to unset.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// Pass on none of the server's environment variables, and only `PATH` of the caller's.
    pub clear_env: bool,
    /// The working directory.
    pub cwd: Option<PathBuf>,
    /// A file to which all of the program's output is appended.
    pub log: Option<PathBuf>,
}

/// A program that has been checked, ready to be given a gate.
pub(super) struct Launch {
    pub argv: Vec<Vec<u8>>,
    pub cwd: Option<PathBuf>,
    pub environment: Environment,
}

impl Launch {
    /// Checks `program`. Refuses what `execve` would refuse, and a missing directory, for which
    /// tmux would report success.
    pub fn new(program: &Program, callers: &[(OsString, OsString)]) -> Result<Self> {
        let environment = Environment::new(callers, &program.env, program.clear_env)?;
        let mut argv = Vec::new();
        for word in program.argv.iter().flatten() {
            limits::within("the size in bytes of an argument", word.len(), limits::EXEC_STRING)?;
            argv.push(without_nul(word.as_bytes())?.to_vec());
        }
        let size = argv.iter().map(|word| word.len() + 1 + size_of::<usize>()).sum::<usize>();
        let (size, most) = (size + environment.size(), os::exec_limit().saturating_sub(INHERITED));
        limits::within("the size in bytes of argv and the environment together", size, most)?;

        let cwd = program.cwd.as_deref().map(usable_directory).transpose()?;
        if let Some(argv) = &program.argv {
            let empty = || Error::Invalid("argv is empty; give None for a shell".into());
            check_executable(argv.first().ok_or_else(empty)?, environment.path(), cwd.as_deref())?;
        }
        Ok(Self { argv, cwd, environment })
    }
}

fn usable_directory(cwd: &Path) -> Result<PathBuf> {
    without_nul(cwd.as_os_str().as_bytes())?;
    std::path::absolute(cwd).ok().filter(|cwd| cwd.is_dir() && may_execute(cwd)).ok_or_else(|| {
        Error::CommandFailed(format!(
            "cannot start in {cwd:?}: no such directory, or no access to it"
        ))
    })
}

fn may_execute(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

fn check_executable(name: &OsStr, path: Option<&OsStr>, cwd: Option<&Path>) -> Result<()> {
    let candidates: Vec<PathBuf> = match name.as_bytes().contains(&b'/') {
        true => vec![name.into()],
        false => std::env::split_paths(path.unwrap_or("/usr/bin:/bin".as_ref()))
            .map(|directory| directory.join(name))
            .collect(),
    };
    let is_there = |file: &PathBuf| match cwd.map_or(file.clone(), |cwd| cwd.join(file)) {
        // A respawn keeps the pane's directory, which is not known here.
        file if file.is_relative() => true,
        file => file.is_file() && may_execute(&file),
    };
    if candidates.iter().any(is_there) {
        return Ok(());
    }
    let advice = match name.as_bytes().contains(&b' ') {
        true => "No shell reads it, so give each word as its own argument, or put sh -c first.",
        false => "To fix that, check its name and PATH.",
    };
    Err(Error::CommandFailed(format!("Cannot run {name:?}: no such executable. {advice}")))
}

impl Program {
    /// Exports `key` in `variable`, so that panes which the program spawns do not inherit it.
    pub(super) fn export_key(&mut self, key: &str, variable: &str) {
        self.env.push((variable.into(), Some(key.into())));
        if variable != KEY_VARIABLE {
            self.env.push((KEY_POINTER.into(), Some(variable.into())));
        }
    }

    /// Returns the command that tags `id` with `key` and its variable, or else with the
    /// `PANEPROOF_KEY` in `env`.
    pub(super) fn key_tag(&self, id: PaneId, key: Option<&(String, String)>) -> Option<Command> {
        if let Some((key, variable)) = key {
            return Some(tag::set(tag::KEY, id, &[key, variable]));
        }
        let given =
            self.env.iter().rfind(|(name, _)| name == KEY_VARIABLE)?.1.as_ref()?.to_str()?;
        limits::name("key", given).is_ok().then(|| tag::set(tag::KEY, id, &[given]))
    }
}
