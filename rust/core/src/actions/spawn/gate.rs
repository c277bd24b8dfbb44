//! The gate: a new pane waits in a shell, and becomes its program only when the spawner says so.
//!
//! The shell reads one line from a FIFO whose only writer is the spawner. The line sets the
//! pane's variables, which so never pass through tmux or an argument list. If the spawner ends
//! first, the read fails and the pane removes itself. The FIFO's path comes by `-e`, which a plain
//! `respawn-pane` drops, so a stranger's respawn runs the program directly.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::identity::program::{GATE, started_with};
use crate::identity::{Founder, Marker, Pin};
use crate::limits;
use crate::os::{Deadline, Process};
use crate::proof::{Error, Result};
use crate::tmux::{Command, MARKER, Nonce, quote, without_nul};

pub(super) const VARIABLE: &str = "PANEPROOF_GATE";

/// Exiting is not enough to close a pane under `remain-on-exit`, hence the guarded kill, through
/// the server's own binary where that can be named.
const SCRIPT: &str = concat!(
    r#"if [ "$PANEPROOF_GATE" ]; then close() { rm -f "$PANEPROOF_GATE"; "#,
    r#"for t in /proc/$PPID/exe tmux; do $t -N if -F -t "$TMUX_PANE" "#,
    r##""#{?#{==:#{pid}/#{pane_pid},$PPID/$$},1,0}" "kill-pan -t $TMUX_PANE" && break; done; }; "##,
    r#"trap close EXIT; exec 3<>"$PANEPROOF_GATE" 4<"$PANEPROOF_GATE" 3>&-; "#,
    r#"read -r PANEPROOF_GO <&4 || exit; exec 4<&-; trap - EXIT; "#,
    r#"unset PANEPROOF_GATE; eval "$PANEPROOF_GO"; fi; "#,
    r#"[ $# = 0 ] && exec "$SHELL" -l; exec "$@""#,
);

/// What a pane is to run.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Its arguments, which no shell interprets; `None` for the user's shell.
    pub argv: Option<Vec<OsString>>,
    /// Variables to set, or to unset.
    pub env: Vec<(String, Option<OsString>)>,
    /// Its folder.
    pub cwd: Option<PathBuf>,
    /// A file to which all its output is appended.
    pub log: Option<PathBuf>,
}

/// A program that has been checked, ready to be given a gate.
pub(super) struct Launch {
    argv: Vec<Vec<u8>>,
    cwd: Option<PathBuf>,
    line: Vec<u8>,
}

impl Launch {
    /// Refuses a missing folder or executable, for which tmux would report success.
    pub fn new(program: &Program) -> Result<Self> {
        let cwd = program.cwd.as_ref().map(|cwd| {
            let usable =
                std::path::absolute(cwd).ok().filter(|cwd| cwd.is_dir() && may_execute(cwd));
            usable.ok_or_else(|| {
                Error::CommandFailed(format!(
                    "cannot start in {cwd:?}: no such folder, or no access to it"
                ))
            })
        });
        let cwd = cwd.transpose()?;
        let mut env = program.env.clone();
        if !env.iter().any(|(name, _)| name == "PATH") {
            env.extend(std::env::var_os("PATH").map(|path| ("PATH".into(), Some(path))));
        }
        if let Some(argv) = &program.argv {
            let name = argv
                .first()
                .ok_or(Error::Invalid("argv is empty; give None for a shell".into()))?;
            let path =
                env.iter().find(|(name, _)| name == "PATH").and_then(|(_, path)| path.as_deref());
            check_executable(name, path, cwd.as_deref())?;
        }
        for word in program.argv.iter().flatten() {
            limits::within("the size in bytes of an argument", word.len(), limits::EXEC_STRING)?;
        }
        let argv =
            program.argv.iter().flatten().map(|word| Ok(without_nul(word.as_bytes())?.into()));
        Ok(Self { argv: argv.collect::<Result<_>>()?, cwd, line: line(&env)? })
    }
}

fn may_execute(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

fn check_executable(name: &OsStr, path: Option<&OsStr>, cwd: Option<&Path>) -> Result<()> {
    if without_nul(name.as_bytes())?.starts_with(b"-") {
        return Err(Error::Invalid(format!(
            "the program {name:?} would be read as a flag; give its path"
        )));
    }
    let candidates: Vec<PathBuf> = match name.as_bytes().contains(&b'/') {
        true => vec![name.into()],
        false => std::env::split_paths(path.unwrap_or("/usr/bin:/bin".as_ref()))
            .map(|folder| folder.join(name))
            .collect(),
    };
    let is_there = |file: &PathBuf| match cwd.map_or(file.clone(), |cwd| cwd.join(file)) {
        // A respawn keeps the pane's folder, which is not known here.
        file if file.is_relative() => true,
        file => file.is_file() && may_execute(&file),
    };
    if candidates.iter().any(is_there) {
        return Ok(());
    }
    Err(Error::CommandFailed(format!(
        "cannot run {name:?}: no such executable; check its name and PATH"
    )))
}

/// One `export`, so that every value is expanded before any, `IFS` included, is assigned.
fn line(env: &[(String, Option<OsString>)]) -> Result<Vec<u8>> {
    let size =
        env.iter().map(|(name, value)| name.len() + value.as_ref().map_or(0, |value| value.len()));
    limits::within("the size in bytes of env", size.sum(), limits::ENVIRONMENT)?;
    let (mut exports, mut unsets) =
        (b"export PANEPROOF_GO".to_vec(), b"; unset PANEPROOF_GO".to_vec());
    for (name, value) in env {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_word || name.starts_with(|first: char| first.is_ascii_digit()) || name.is_empty() {
            return Err(Error::Invalid(format!(
                "{name:?} is not a variable's name of letters, digits and _"
            )));
        }
        match value {
            Some(value) => {
                write!(exports, " {name}=")?;
                quote::shell(without_nul(value.as_bytes())?, &mut exports);
            }
            None => write!(unsets, " {name}")?,
        }
    }
    Ok([exports, unsets].concat())
}

/// A closed gate. Dropping it unopened makes its pane go away.
pub(super) struct Gate<'a> {
    launch: &'a Launch,
    path: PathBuf,
    fifo: File,
}

impl<'a> Gate<'a> {
    /// The FIFO goes in the socket's folder, the one place that the server is sure to share.
    pub fn new(launch: &'a Launch, folder: &Path) -> Result<Self> {
        let path = folder.join(format!(".{GATE}-{}", Nonce::fresh()?.0));
        let open =
            || File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(&path);
        match make_fifo(&path).and_then(|()| open()) {
            Ok(fifo) => Ok(Self { launch, path, fifo }),
            Err(error) => {
                _ = std::fs::remove_file(&path);
                Err(Error::CommandFailed(format!(
                    "cannot make a FIFO beside the socket, in {folder:?}: {error}"
                )))
            }
        }
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        self.launch.cwd.clone()
    }

    /// Completes a command that starts a pane.
    pub fn behind(&self, command: Command) -> Command {
        let cwd = self
            .launch
            .cwd
            .iter()
            .flat_map(|cwd| ["-c".into(), quote::literal(cwd.as_os_str().as_bytes())]);
        command
            .args(cwd)
            .arg("-e")
            .arg([VARIABLE.as_bytes(), b"=", self.path.as_os_str().as_bytes()].concat())
            .args(["--", "/bin/sh", "-c", SCRIPT, GATE])
            .args(self.launch.argv.clone())
    }

    /// Lets the pane through, and waits until it has become its program.
    pub fn open(mut self, pin: &Pin, deadline: Deadline) -> Result<()> {
        let has_ended = || pin.process().is_some_and(Process::has_ended);
        let marker = pin.seal.zip(Founder::of(pin)).zip(pin.target().ok());
        let marker = marker.map(|((seal, founder), id)| Marker::new(&seal.server, id, founder));
        let marker = format!("; export {MARKER}='{}'\n", marker.expect("a new pane's pin is full"));
        let line = [&self.launch.line, marker.as_bytes()].concat();
        let mut rest = &line[..];
        let mut is_read = || {
            rest = &rest[self.fifo.write(rest).unwrap_or(0)..];
            rest.is_empty() && rustix::io::ioctl_fionread(&self.fifo) == Ok(0)
        };
        deadline.until(|| is_read() || has_ended())?;
        match (is_read(), has_ended()) {
            (true, _) => {}
            (false, true) => {
                return Err(Error::failed(
                    pin,
                    "nothing, but the pane ended before its program began",
                ));
            }
            (false, false) => return Err(Error::from(crate::fault::Why::timed_out()).unconfirmed()),
        }
        let Some(process) = pin.process() else { return Ok(()) };
        deadline.until(|| has_ended() || started_with(process.pid).is_some())?;
        Ok(())
    }
}

impl Drop for Gate<'_> {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.path);
    }
}

#[allow(unsafe_code, reason = "rustix cannot make a FIFO on macOS")]
fn make_fifo(path: &Path) -> io::Result<()> {
    let path = CString::new(OsString::from(path).into_vec())?;
    // SAFETY: `path` is a C string that outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
