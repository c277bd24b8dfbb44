//! A program's environment variables, and the shell code that gives it exactly those.
//!
//! A shell exports ordinary names faithfully. It drops unusual ones, such as those of bash's
//! exported functions, and changes or refuses a few others. Those variables travel under temporary
//! names, and `env -S` renames them. `env` expands `${NAME}` itself, so no value is ever in a
//! command line.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::inheritance::{self, Changes, FROM_TMUX, FromServer, Variables};
use crate::identity::program::{ENV, PLAIN_EXEC, TEMPORARY_PREFIX};
use crate::limits;
use crate::proof::{Error, Result};
use crate::tmux::{MARKER, quote, without_nul};

/// Prefixes of the environment variables that a shell sets, refuses or acts on.
const SHELLS_OWN: &str = "BASH COMP_ DIRSTACK EPOCH EUID FUNCNAME GROUPS HISTCMD IFS LINENO OPT \
    PIPESTATUS POSIXLY_CORRECT PPID PS1 PS2 PS3 PS4 RANDOM SECONDS SHELLOPTS SHLVL SRANDOM UID \
    OLDPWD PANEPROOF_G";

/// How a program's environment differs from the one that tmux gives its pane.
#[derive(Clone)]
pub(super) struct Environment {
    /// The variables that the call sets or unsets.
    changes: Changes,
    /// The variables from the caller's own environment that are not in `changes`.
    inherited: Variables,
    is_cleared: bool,
}

fn is_identifier(name: &[u8]) -> bool {
    name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        && !name.first().is_none_or(u8::is_ascii_digit)
}

fn is_ordinary(name: &[u8]) -> bool {
    is_identifier(name)
        && name != b"_"
        && !SHELLS_OWN.split(' ').any(|it| name.starts_with(it.as_bytes()))
}

/// Whether `env` has `-S`. BusyBox's does not, but its shell exports every identifier.
fn can_rename() -> bool {
    !Path::new(ENV).canonicalize().is_ok_and(|path| path.ends_with("busybox"))
}

fn is_deliverable(name: &[u8]) -> bool {
    is_identifier(name) || (!name.contains(&b'=') && can_rename())
}

impl Environment {
    /// Combines the caller's environment variables with those `given` in the call. Refuses what
    /// `execve` would refuse.
    pub fn new(
        callers: &[(OsString, OsString)],
        given: &[(OsString, Option<OsString>)],
        is_cleared: bool,
    ) -> Result<Self> {
        let bytes = |text: &OsString| Vec::from(text.as_bytes());
        // Of two entries with one name, `getenv` finds the first.
        let callers: Variables =
            callers.iter().rev().map(|(name, value)| (bytes(name), bytes(value))).collect();
        let mut changes = Changes::new();
        for (name, value) in given {
            if name.is_empty() || without_nul(name.as_bytes())?.contains(&b'=') {
                return Err(Error::Invalid(format!(
                    "{name:?} cannot be the name of an environment variable"
                )));
            }
            let value = value.as_ref().map(|it| without_nul(it.as_bytes()).map(Vec::from));
            let value = value.transpose()?;
            // With `env=os.environ`, the new pane still gets its own TMUX and TMUX_PANE.
            let is_callers_pane = ["TMUX", "TMUX_PANE"].iter().any(|it| name == it)
                && value.is_some()
                && callers.get(name.as_bytes()) == value.as_ref();
            if !is_callers_pane {
                changes.insert(bytes(name), value);
            }
        }
        if (is_cleared || !changes.keys().all(|name| is_identifier(name))) && !can_rename() {
            return Err(Error::Invalid(format!(
                "clear_env, and names other than of letters, digits and _, need an {ENV} that has -S"
            )));
        }
        let mut inherited = inheritance::from_caller(&callers);
        inherited.retain(|name, _| {
            !changes.contains_key(name) && is_deliverable(name) && (!is_cleared || name == b"PATH")
        });
        let environment = Self { changes, inherited, is_cleared };
        if let Some((name, value)) =
            environment.values().max_by_key(|(name, value)| name.len() + value.len())
        {
            let shown: String = String::from_utf8_lossy(name).chars().take(80).collect();
            let what = format!("the size in bytes of the environment variable {shown:?}");
            limits::within(&what, name.len() + 1 + value.len(), limits::EXEC_STRING)?;
        }
        Ok(environment)
    }

    /// Returns each name with its value. The value is empty for a variable that is to be unset.
    fn values(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let changes =
            self.changes.iter().map(|it| (&it.0[..], it.1.as_deref().unwrap_or_default()));
        changes.chain(self.inherited.iter().map(|(name, value)| (&name[..], &value[..])))
    }

    pub fn path(&self) -> Option<&OsStr> {
        let path =
            self.inherited.get(&b"PATH"[..]).or_else(|| self.changes.get(&b"PATH"[..])?.as_ref());
        path.map(|path| OsStr::from_bytes(path))
    }

    /// The most bytes that these variables take in an `execve` on their way to the program.
    pub fn size(&self) -> usize {
        let size = |(name, value): (&[u8], &[u8])| {
            let overhead = if self.is_cleared || !is_ordinary(name) { 80 } else { 10 };
            name.len() + value.len() + overhead
        };
        self.values().map(size).sum()
    }

    /// Adds what is known only once the pane exists: its marker, and the variables from the server.
    pub fn completed(mut self, marker: String, server: &FromServer) -> Self {
        self.changes.insert(MARKER.into(), Some(marker.into()));
        if !self.is_cleared {
            for name in server.stale() {
                if !self.inherited.contains_key(&name) && is_deliverable(&name) {
                    self.changes.entry(name).or_insert(None);
                }
            }
            // The gate's shell has dropped the server's variables whose names are not identifiers.
            for (name, value) in &server.given {
                if !is_identifier(name) && can_rename() && !self.inherited.contains_key(name) {
                    self.changes.entry(name.clone()).or_insert(Some(value.clone()));
                }
            }
        }
        for (name, value) in std::mem::take(&mut self.inherited) {
            // The gate reads its code slowly, so leave out the variables that it already has.
            if self.is_cleared || !is_ordinary(&name) || server.given.get(&name) != Some(&value) {
                self.changes.insert(name, Some(value));
            }
        }
        self
    }

    /// Returns one line of shell code that runs `parent` and `"$@"` as one command with these
    /// variables.
    ///
    /// `program` is the first word of `"$@"`.
    pub fn code(&self, parent: &[Vec<u8>], program: &[u8]) -> Vec<u8> {
        let program = parent.first().map_or(program, Vec::as_slice);
        let is_plain = !self.is_cleared
            && !program.starts_with(b"-")
            && self.changes.keys().all(|name| is_ordinary(name));
        let renames = !is_plain && can_rename();
        let (mut exports, mut unsets) = (Vec::new(), Vec::new());
        let (mut options, mut assignments, mut temporaries) = (Vec::new(), Vec::new(), 0);
        if self.is_cleared {
            options.extend(b"-i ");
            let kept =
                FROM_TMUX.split(' ').filter(|name| !self.changes.contains_key(name.as_bytes()));
            kept.for_each(|name| _ = write!(assignments, " {name}=${{{name}}}"));
        }
        // Exports `text` under temporary names, and returns the word that `env` expands to it. A
        // long text is split, so that each part stays within `execve`'s limit.
        let mut export_temporary = |text: &[u8], exports: &mut Vec<u8>| {
            let mut word = b" ".to_vec();
            for part in text.chunks(limits::EXEC_STRING / 2) {
                temporaries += 1;
                _ = write!(exports, " {TEMPORARY_PREFIX}{temporaries}=");
                quote::shell(part, exports);
                _ = write!(word, "${{{TEMPORARY_PREFIX}{temporaries}}}");
            }
            word
        };
        for (name, value) in &self.changes {
            // The marker always gets a temporary name, which distinguishes this `env` from one that
            // the caller runs as its program.
            let is_renamed =
                renames && (self.is_cleared || !is_ordinary(name) || name == MARKER.as_bytes());
            match (value, is_renamed) {
                (Some(value), true) => assignments
                    .extend(export_temporary(&[name, &b"="[..], value].concat(), &mut exports)),
                (None, true) if self.is_cleared => {}
                (None, true) => {
                    options.extend([&b" -u"[..], &export_temporary(name, &mut exports)].concat())
                }
                (Some(value), false) => {
                    exports.extend([b" ", &name[..], b"="].concat());
                    quote::shell(value, &mut exports);
                }
                (None, false) => unsets.extend([b" ", &name[..]].concat()),
            }
        }
        for number in (1..=temporaries).filter(|_| !self.is_cleared) {
            _ = write!(options, " -u {TEMPORARY_PREFIX}{number}");
        }

        // One `export`, so that every value is expanded before any is assigned.
        let mut code =
            [&b"export"[..], &exports, b"; unset ", TEMPORARY_PREFIX.as_bytes(), &unsets].concat();
        code.extend(br#"; [ $# = 0 ] && set -- "$SHELL" -l; exec "#);
        if renames {
            code.extend([ENV.as_bytes(), b" '-S", &options, b" --", &assignments, b"' "].concat());
            // `env` would take such a program for one more assignment.
            if program.contains(&b'=') {
                _ = write!(code, "{} ", PLAIN_EXEC.join(" "));
            }
        }
        for word in parent {
            quote::shell(word, &mut code);
            code.push(b' ');
        }
        code.extend(br#""$@""#);
        code
    }
}
