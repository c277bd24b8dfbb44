//! A program's variables, and the shell code that gives it exactly those.
//!
//! A shell exports ordinary names faithfully. It drops odd ones, such as those of bash's exported
//! functions, and has its own ideas about a few. Those travel under names of ours, and `env -S`
//! renames them. It expands `${NAME}` itself, so no value is ever in a command line.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::identity::program::{CARRIER, ENV, PLAIN_EXEC};
use crate::limits;
use crate::proof::{Error, Result};
use crate::tmux::{MARKER, quote, without_nul};

/// What a shell sets, refuses or acts on, by the start of its name.
const SHELLS_OWN: &str = "BASH COMP_ DIRSTACK EPOCH EUID FUNCNAME GROUPS HISTCMD IFS LINENO OPT \
    PIPESTATUS POSIXLY_CORRECT PPID PS1 PS2 PS3 PS4 RANDOM SECONDS SHELLOPTS SHLVL SRANDOM UID \
    OLDPWD PANEPROOF_G";
/// What tmux sets for each pane.
const FROM_TMUX: [&str; 6] =
    ["TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "SHELL"];

/// Changes to the variables that tmux gives a pane. `None` unsets one.
#[derive(Clone)]
pub(super) struct Environment {
    changes: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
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

/// BusyBox's `env` has no `-S`. Its shell exports every identifier, though.
fn can_rename() -> bool {
    !Path::new(ENV).canonicalize().is_ok_and(|path| path.ends_with("busybox"))
}

impl Environment {
    pub fn new(given: &[(OsString, Option<OsString>)], is_cleared: bool) -> Result<Self> {
        let mut changes = BTreeMap::<Vec<u8>, _>::new();
        changes.extend(
            std::env::var_os("PATH").map(|it| (b"PATH".into(), Some(it.as_bytes().into()))),
        );
        for (name, value) in given {
            let size = name.len() + 1 + value.as_ref().map_or(0, |value| value.len());
            limits::within("the size in bytes of a variable", size, limits::EXEC_STRING)?;
            if name.is_empty() || without_nul(name.as_bytes())?.contains(&b'=') {
                return Err(Error::Invalid(format!("{name:?} cannot be the name of a variable")));
            }
            // A copy of the caller's environment says which pane the caller is in.
            let is_callers = ["TMUX", "TMUX_PANE"].iter().any(|it| name == it)
                && value.is_some()
                && std::env::var_os(name) == *value;
            if !is_callers {
                let value = value.as_ref().map(|it| without_nul(it.as_bytes()).map(Vec::from));
                changes.insert(name.as_bytes().into(), value.transpose()?);
            }
        }
        if (is_cleared || !changes.keys().all(|name| is_identifier(name))) && !can_rename() {
            return Err(Error::Invalid(format!(
                "clear_env, and names other than of letters, digits and _, need an {ENV} that has -S"
            )));
        }
        Ok(Self { changes, is_cleared })
    }

    pub fn path(&self) -> Option<&OsStr> {
        Some(OsStr::from_bytes(self.changes.get(&b"PATH"[..])?.as_ref()?))
    }

    /// The bytes that it takes in an `execve`, on its way.
    pub fn size(&self) -> usize {
        let size = |(name, value): (&Vec<u8>, &Option<Vec<u8>>)| {
            let overhead = if self.is_cleared || !is_ordinary(name) { 80 } else { 10 };
            name.len() + value.as_ref().map_or(0, Vec::len) + overhead
        };
        self.changes.iter().map(size).sum()
    }

    /// Adds what is known only once the pane exists.
    ///
    /// `updated` is tmux's `update-environment`, whose variables come from the caller. `inherited`
    /// is what the gate was started with, of which its shell has dropped the odd names.
    pub fn completed(mut self, marker: String, updated: &[&[u8]], inherited: &[u8]) -> Self {
        self.changes.insert(MARKER.into(), Some(marker.into()));
        if self.is_cleared {
            return self;
        }
        let is_updated = |name: &[u8]| {
            updated.iter().any(|pattern| match pattern.strip_suffix(b"*") {
                Some(start) => {
                    name.starts_with(start) && !FROM_TMUX.iter().any(|it| it.as_bytes() == name)
                }
                None => name == *pattern,
            })
        };
        for (name, value) in std::env::vars_os().filter(|(name, _)| is_updated(name.as_bytes())) {
            self.changes.entry(name.as_bytes().into()).or_insert(Some(value.as_bytes().into()));
        }
        for name in updated.iter().filter(|name| is_ordinary(name)) {
            self.changes.entry(name.to_vec()).or_insert(None);
        }
        for pair in inherited.split(|&byte| byte == 0) {
            let Some(at) = memchr::memchr(b'=', pair).filter(|at| *at > 0) else { continue };
            if !is_identifier(&pair[..at]) && can_rename() {
                self.changes.entry(pair[..at].into()).or_insert(Some(pair[at + 1..].into()));
            }
        }
        self
    }

    /// Shell code, on one line, that runs `"$@"` with these variables. `program` is its first word.
    pub fn code(&self, program: &[u8]) -> Vec<u8> {
        let is_plain = !self.is_cleared
            && !program.starts_with(b"-")
            && self.changes.keys().all(|name| is_ordinary(name));
        let renames = !is_plain && can_rename();
        let (mut exports, mut unsets) = (Vec::new(), Vec::new());
        let (mut options, mut assignments, mut carriers) = (Vec::new(), Vec::new(), 0);
        if self.is_cleared {
            options.extend(b"-i ");
            let kept = FROM_TMUX.iter().filter(|name| !self.changes.contains_key(name.as_bytes()));
            kept.for_each(|name| _ = write!(assignments, " {name}=${{{name}}}"));
        }
        // The word that `env` expands to `text`, in halves, so that each stays within `execve`'s limit.
        let mut carry = |text: &[u8], exports: &mut Vec<u8>| {
            let mut word = b" ".to_vec();
            for part in text.chunks(limits::EXEC_STRING / 2) {
                carriers += 1;
                _ = write!(exports, " {CARRIER}{carriers}=");
                quote::shell(part, exports);
                _ = write!(word, "${{{CARRIER}{carriers}}}");
            }
            word
        };
        for (name, value) in &self.changes {
            // The marker is always carried, which tells this `env` from one that the caller runs.
            let is_carried =
                renames && (self.is_cleared || !is_ordinary(name) || name == MARKER.as_bytes());
            match (value, is_carried) {
                (Some(value), true) => {
                    assignments.extend(carry(&[name, &b"="[..], value].concat(), &mut exports))
                }
                (None, true) if self.is_cleared => {}
                (None, true) => options.extend([&b" -u"[..], &carry(name, &mut exports)].concat()),
                (Some(value), false) => {
                    exports.extend([b" ", &name[..], b"="].concat());
                    quote::shell(value, &mut exports);
                }
                (None, false) => unsets.extend([b" ", &name[..]].concat()),
            }
        }
        for number in (1..=carriers).filter(|_| !self.is_cleared) {
            _ = write!(options, " -u {CARRIER}{number}");
        }

        // One `export`, so that every value is expanded before any is assigned.
        let mut code =
            [&b"export"[..], &exports, b"; unset ", CARRIER.as_bytes(), &unsets].concat();
        code.extend(br#"; [ $# = 0 ] && set -- "$SHELL" -l; exec "#);
        if renames {
            code.extend([ENV.as_bytes(), b" '-S", &options, b" --", &assignments, b"' "].concat());
            // `env` would take such a program for one more assignment.
            if program.contains(&b'=') {
                _ = write!(code, "{} ", PLAIN_EXEC.join(" "));
            }
        }
        code.extend(br#""$@""#);
        code
    }
}
