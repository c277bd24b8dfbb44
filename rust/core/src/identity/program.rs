//! Telling a pane's program from the gate in front of it, and reading what that program exports.

use std::time::Duration;

use crate::os::{self, Process};

/// The name under which a gate's shell runs.
pub(crate) const GATE: &str = "paneproof-gate";
/// A gate may start its program through this `env`, to rename the environment variables whose
/// temporary names start with [`TEMPORARY_PREFIX`].
pub(crate) const ENV: &str = "/usr/bin/env";
pub(crate) const TEMPORARY_PREFIX: &str = "PANEPROOF_GO";
/// A command that only runs its arguments. A gate puts it between `env` and a program whose name
/// holds `=`.
pub(crate) const PLAIN_EXEC: [&str; 4] = ["/usr/bin/nice", "-n", "0", "--"];

/// The environment variable that holds a pane's key, unless the application names another.
pub const KEY_VARIABLE: &str = "PANEPROOF_KEY";

/// How long a process may still be a shell or an `env` before it becomes its program.
pub(crate) const STARTING: Duration = Duration::from_millis(100);

/// An environment variable's value, if it is set. The outer `None` means that the program has yet
/// to start.
pub(crate) type Read = Option<Option<String>>;

/// The program's own arguments, if `arguments` are a gate's.
pub(crate) fn behind_gate<A: AsRef<[u8]>>(arguments: &[A]) -> Option<&[A]> {
    match arguments {
        [_, flag, _, name, program @ ..]
            if flag.as_ref() == b"-c" && name.as_ref() == GATE.as_bytes() =>
        {
            Some(program)
        }
        _ => None,
    }
}

/// Whether `pid` is the parent that `spawn` puts before a program to keep its last output.
pub(crate) fn is_pane_parent(pid: u32) -> bool {
    matches!(&os::argv(pid)[..], [_, flags, script, ..]
        if flags == b"-IS" && script.ends_with(b"/_paneproof_entry/parent.py"))
}

/// Whether the end of the process `pid` is the end of the pane whose own process is `occupant`.
pub(crate) fn is_program_of(pid: u32, occupant: u32) -> bool {
    pid == occupant || (is_pane_parent(occupant) && os::children(occupant).contains(&pid))
}

/// Returns the environment that the program of `pid` started with. It is empty if it is hidden from
/// the caller.
///
/// Returns `None` while the process is still a gate, or is in the middle of an `exec`.
pub(crate) fn started_with(pid: u32) -> Option<Vec<u8>> {
    let is_starting = os::arguments(pid).is_ok_and(|arguments| {
        let words: Vec<_> = arguments.split(|&byte| byte == 0).collect();
        let is_renaming = words[0] == ENV.as_bytes()
            && words
                .get(1)
                .is_some_and(|it| memchr::memmem::find(it, TEMPORARY_PREFIX.as_bytes()).is_some());
        arguments.is_empty()
            || is_renaming
            || words.starts_with(&PLAIN_EXEC.map(str::as_bytes))
            || behind_gate(&words).is_some()
    });
    if is_starting { None } else { os::environment(pid).unwrap_or(Some(Vec::new())) }
}

/// Reads the value that `process` has in an environment variable.
pub(crate) fn exported(process: Process, variable: &str) -> Read {
    let entry = match os::inspect(process.pid) {
        Ok(Some((entry, _))) if !entry.ended => entry,
        _ => return Some(None),
    };
    if !entry.has_exec {
        return None;
    }
    let environment = started_with(process.pid)?;
    // Check afterwards that the process still runs, since otherwise its pid may have been reused.
    Some(value(&environment, variable).filter(|_| process.surely_runs()))
}

/// Whether the system hides the environment of `process` from the caller. Such a process may carry
/// any key.
pub(crate) fn hides_variables(process: Process) -> bool {
    os::environment(process.pid).is_err_and(|it| it.kind() == std::io::ErrorKind::PermissionDenied)
}

pub(crate) fn value(environment: &[u8], variable: &str) -> Option<String> {
    let value = os::variable(environment, variable).filter(|value| !value.is_empty())?;
    Some(String::from_utf8_lossy(value).into_owned())
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    /// Starts a shell that runs `script` through `command`, and returns its first `count` readings.
    fn readings(command: &mut Command, script: &str, count: usize) -> Vec<Option<String>> {
        let command = command.args(["/bin/sh", "-c", script, script]).stdin(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let process = Process::at(child.id()).unwrap().unwrap();
        let readings = (0..).filter_map(|_| exported(process, "KEY")).take(count).collect();
        child.kill().unwrap();
        child.wait().unwrap();
        readings
    }

    #[test]
    #[cfg_attr(target_os = "macos", ignore = "macOS hides the environment of /bin/sh")]
    fn a_key_is_never_cut_or_missed_while_its_process_execs() {
        let key = Some("k".repeat(100_000));
        let mut command = Command::new("env");
        command.envs((0..500).map(|n| (format!("V{n}"), "x"))).env("KEY", key.as_ref().unwrap());
        let readings = readings(&mut command, r#"exec /bin/sh -c "$0" "$0""#, 500);
        assert_eq!(readings.iter().filter(|reading| **reading != key).count(), 0);
    }

    #[test]
    fn a_program_with_no_variables_has_started_and_has_no_key() {
        assert_eq!(readings(Command::new("env").env_clear(), "read line", 2), [None, None]);
    }
}
