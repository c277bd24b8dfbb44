//! The gate: a new pane waits in a shell, and becomes its program only when the spawner says so.
//!
//! The shell reads code from a FIFO whose only writer is the spawner. That code sets the pane's
//! environment variables, so they never pass through tmux or an argument list. If the spawner ends
//! first, the read fails and the pane removes itself. The FIFO's path is passed with `-e`, which a
//! plain `respawn-pane` drops, so somebody else's respawn runs the program directly.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags};

use super::fifo::Fifo;
use super::inheritance::{self, FromServer, Variables};
use super::newcomer::Newcomer;
use super::program::Launch;
use crate::fault::Why;
use crate::identity::program::{GATE, started_with};
use crate::identity::{Founder, Marker, Pin};
use crate::os::{self, Deadline, Process};
use crate::proof::{Error, Result};
use crate::tmux::{Command, quote};

pub(super) const VARIABLE: &str = "PANEPROOF_GATE";
/// A shell reads a line a byte at a time, so longer code is read by `head`.
const LONGEST_LINE: usize = 4096;
/// tmux's parser takes only some thousands of words, so a longer `argv` goes through the FIFO.
const MOST_WORDS: usize = 2000;

/// The gate's shell script. Exiting does not close a pane under `remain-on-exit`, so on failure the
/// script kills its own pane under a guard, with the server's own binary if it can find that.
const SCRIPT: &str = concat!(
    r#"if [ "$PANEPROOF_GATE" ]; then close() { /bin/rm -f "$PANEPROOF_GATE"; "#,
    r#"for t in /proc/$PPID/exe tmux; do $t -N if -F -t "$TMUX_PANE" "#,
    r##""#{?#{==:#{pid}/#{pane_pid},$PPID/$$},1,0}" "kill-pan -t $TMUX_PANE" && break; done; }; "##,
    r#"trap close EXIT; exec 3<>"$PANEPROOF_GATE" 4<"$PANEPROOF_GATE" 3>&-; "#,
    r#"read -r PANEPROOF_GO <&4 && eval "$PANEPROOF_GO"; exit 1; fi; "#,
    r#"[ $# = 0 ] && exec "$SHELL" -l; exec "$@""#,
);

/// A closed gate. Dropping it unopened makes its pane go away.
pub(super) struct Gate<'a> {
    pub launch: &'a Launch,
    pub fifo: Fifo,
}

impl<'a> Gate<'a> {
    /// Makes a gate whose FIFO is in `directory`, the directory of the server's socket.
    pub fn new(launch: &'a Launch, directory: &Path) -> Result<Self> {
        Ok(Self { launch, fifo: Fifo::new(directory)? })
    }

    /// Adds the arguments that make `command` start its pane behind this gate.
    pub fn behind(&self, command: Command) -> Command {
        let Launch { argv, cwd, .. } = self.launch;
        let cwd =
            cwd.iter().flat_map(|it| ["-c".into(), quote::literal(it.as_os_str().as_bytes())]);
        command
            .args(cwd)
            .arg("-e")
            .arg([VARIABLE.as_bytes(), b"=", self.fifo.path.as_os_str().as_bytes()].concat())
            .args(["--", "/bin/sh", "-c", SCRIPT, GATE])
            .args(if argv.len() > MOST_WORDS { vec!["false".into()] } else { argv.clone() })
    }

    /// Lets the pane through, and waits until its program runs. `parent` is the words that come
    /// before the program's own.
    pub fn open(
        mut self,
        newcomer: &Newcomer,
        parent: &[Vec<u8>],
        deadline: Deadline,
    ) -> Result<()> {
        let pin = &newcomer.pin;
        let has_ended = || pin.process().is_some_and(Process::has_ended);
        let code = self.code(pin, parent, &from_server(newcomer, deadline)?)?;
        let mut rest = &code[..];
        let mut is_read = || {
            rest = &rest[self.fifo.writer.write(rest).unwrap_or(0)..];
            if !rest.is_empty() {
                let soon = deadline.at_most(std::time::Duration::from_millis(10));
                soon.sleep_on(&mut [PollFd::new(&self.fifo.writer, PollFlags::OUT)]);
            }
            rest.is_empty() && rustix::io::ioctl_fionread(&self.fifo.reader) == Ok(0)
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
            (false, false) => return Err(Error::from(Why::timed_out()).unconfirmed()),
        }
        let Some(process) = pin.process() else { return Ok(()) };
        let is_program = |pid| has_exec(pid) && started_with(pid).is_some();
        deadline.until(|| match parent {
            _ if has_ended() => true,
            [] => started_with(process.pid).is_some(),
            // Until the gate has become the parent, a child is the gate's `head`.
            _ => is_program(process.pid) && os::children(process.pid).into_iter().any(is_program),
        })?;
        Ok(())
    }

    /// Returns the code that the gate runs. If it is cut short it does not parse, so none of it
    /// runs.
    fn code(&self, pin: &Pin, parent: &[Vec<u8>], server: &FromServer) -> Result<Vec<u8>> {
        let Launch { argv, cwd, environment } = self.launch;
        let mut code = format!("{{ exec 4<&-; unset {VARIABLE}; ").into_bytes();
        // tmux starts a pane elsewhere if it cannot enter the directory, or if the server's own
        // working directory has been deleted.
        if let Some(cwd) = cwd {
            let mut word = Vec::new();
            quote::shell(cwd.as_os_str().as_bytes(), &mut word);
            code.extend([&b"[ . -ef "[..], &word, b" ] || cd -P ", &word, b" || exit; "].concat());
        }
        os::umask().iter().try_for_each(|mask| write!(code, "umask {mask:o}; "))?;
        if argv.len() > MOST_WORDS {
            code.extend(b"set --");
            for word in argv {
                code.push(b' ');
                quote::shell(word, &mut code);
            }
            code.extend(b"; ");
        }

        let marker = pin.seal.zip(Founder::of(pin)).zip(pin.target().ok());
        let marker = marker.map(|((seal, founder), id)| Marker::new(&seal.server, id, founder));
        let marker = marker.expect("a new pane's pin is full").to_string();
        let environment = environment.clone().completed(marker, server);
        code.extend(b"trap - EXIT; ");
        code.extend(environment.code(parent, argv.first().map_or(&[], Vec::as_slice)));
        code.extend(b"; }\n");
        if code.len() > LONGEST_LINE {
            let line = format!("eval \"$(PATH=$PATH:/usr/bin:/bin head -c {} <&4)\"\n", code.len());
            code.splice(..0, line.into_bytes());
        }
        Ok(code)
    }
}

/// Whether a process is past the `exec` after its fork, or has ended.
fn has_exec(pid: u32) -> bool {
    os::inspect(pid).is_ok_and(|it| it.is_none_or(|it| it.0.has_exec))
}

fn from_server(newcomer: &Newcomer, deadline: Deadline) -> Result<FromServer> {
    let server = newcomer.pin.seal.and_then(|seal| seal.server.visible());
    let started = server.filter(|_| newcomer.is_on_own_server);
    let of_starter = started.and_then(|server| os::environment(server.own.pid).ok()?);
    Ok(FromServer {
        given: variables_of_gate(&newcomer.pin, deadline)?,
        of_starter: inheritance::parse(&of_starter.unwrap_or_default()),
        updated: newcomer.updated.clone(),
    })
}

/// Reads the environment variables that tmux gave the gate. Returns none if they cannot be read.
fn variables_of_gate(pin: &Pin, deadline: Deadline) -> Result<Variables> {
    let Some(gate) = pin.process() else { return Ok(Variables::new()) };
    let mut found = None;
    deadline.until(|| {
        found = has_exec(gate.pid)
            .then(|| os::environment(gate.pid).unwrap_or(Some(Vec::new())))
            .flatten();
        found.is_some() || !gate.surely_runs()
    })?;
    Ok(inheritance::parse(&found.unwrap_or_default()))
}
