//! The programs that would read what is typed into a pane.

use crate::identity::Pin;
use crate::os::{self, Entry};
use crate::proof::Result;

/// Programs whose first operand is the script that they run. A version may follow the name.
const INTERPRETERS: [&str; 12] =
    ["sh", "ash", "dash", "bash", "zsh", "fish", "python", "node", "bun", "deno", "ruby", "perl"];

/// The foreground process group of a pane. Empty where its processes cannot be seen.
pub(super) struct Foreground(Vec<Entry>);

impl Foreground {
    pub fn of(pin: &Pin) -> Result<Self> {
        Ok(Self(pin.process().map(|own| os::foreground(own.pid)).transpose()?.unwrap_or_default()))
    }

    pub fn stopped(&self) -> Option<u32> {
        self.0.iter().find(|entry| entry.stopped).map(|entry| entry.pid)
    }

    pub fn is_hidden(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the processes, with parents before their children.
    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    /// Whether an interactive shell is alone in the foreground, and so is not running a command.
    pub fn is_idle_shell(&self) -> bool {
        matches!(self.0[..], [only] if os::interactive_shell(only.pid).is_some())
    }

    /// Whether any foreground process is a program or a script with one of these names.
    pub fn runs_one_of(&self, names: &[String]) -> bool {
        self.0.iter().any(|process| Self::is_named(process, names))
    }

    pub fn is_named(process: &Entry, names: &[impl AsRef<str>]) -> bool {
        let argv = os::argv(process.pid);
        names_of(&argv).any(|found| names.iter().any(|it| it.as_ref().as_bytes() == found))
    }
}

fn names_of(argv: &[Vec<u8>]) -> impl Iterator<Item = &[u8]> {
    fn base(path: &[u8]) -> &[u8] {
        path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
    }
    let program = argv.first().map(|path| base(path));
    // The name of a free-threaded Python ends in `t`, and that of a macOS framework build is
    // `Python`.
    let is_version = |rest: &[u8]| rest.iter().all(|it| it.is_ascii_digit() || b".t".contains(it));
    let lowered = program.unwrap_or_default().to_ascii_lowercase();
    let is_interpreter = INTERPRETERS
        .iter()
        .any(|name| lowered.strip_prefix(name.as_bytes()).is_some_and(is_version));
    // The word after `-c` is code, and not the name of a script.
    let is_code =
        |word: &[u8]| word.starts_with(b"-") && !word.starts_with(b"--") && word.ends_with(b"c");
    let script = argv.iter().skip(1).take_while(|it| !is_code(it)).find(|it| !it.starts_with(b"-"));
    program.into_iter().chain(script.filter(|_| is_interpreter).map(|path| base(path)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_process_goes_by_its_program_and_its_script() {
        for (line, is_agent) in [
            ("/opt/agent --x", true),
            ("python3.11 -u /opt/agent", true),
            ("python3.14t agent", true),
            ("/Python.app/Contents/MacOS/Python agent", true),
            ("/bin/sh ./agent", true),
            ("sh -ec agent", false),
            ("sh wrapper agent", false),
            ("vim agent", false),
        ] {
            let argv: Vec<Vec<u8>> = line.split(' ').map(Vec::from).collect();
            assert_eq!(super::names_of(&argv).any(|name| name == b"agent"), is_agent, "{line}");
        }
    }
}
