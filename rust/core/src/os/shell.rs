//! Recognising an interactive shell, which reads its commands from its terminal.

use super::process::argv;

const SHELLS: [&str; 11] =
    ["sh", "ash", "dash", "bash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu"];
/// The long options that take the next word as their value.
const WITH_VALUE: [&str; 5] = ["rcfile", "init-file", "emulate", "init-command", "features"];

/// Returns the shell that a program's path or name stands for. A version after the name is ignored,
/// and so is the dash before a login shell's.
pub(crate) fn shell_named(program: &str) -> Option<&'static str> {
    let name = program.rsplit('/').next()?.trim_start_matches('-');
    let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || ".-".contains(it));
    SHELLS.into_iter().find(|it| *it == name)
}

/// Returns the shell's name if `pid` is an interactive shell, judging by its arguments.
pub(crate) fn interactive_shell(pid: u32) -> Option<&'static str> {
    let words = argv(pid);
    interactive_shell_in(&Vec::from_iter(words.iter().map(|it| String::from_utf8_lossy(it))))
}

fn interactive_shell_in(words: &[impl AsRef<str>]) -> Option<&'static str> {
    let mut words = words.iter().map(AsRef::as_ref);
    let name = shell_named(words.next()?)?;
    let with_value: &[char] = if name == "fish" { &['C', 'd', 'f', 'o'] } else { &['o', 'O'] };
    let (mut reads_terminal, mut has_script) = (false, false);
    while let Some(word) = words.next() {
        let takes_value = match (word.strip_prefix("--"), word.strip_prefix(['-', '+'])) {
            (Some(long), _) if long.starts_with("command") => return None,
            (Some(long), _) => WITH_VALUE.contains(&long),
            (None, Some(flags)) if flags.contains('c') => return None,
            (None, Some(flags)) => {
                reads_terminal |= flags.contains(['i', 's']);
                flags.ends_with(with_value)
            }
            (None, None) => {
                has_script = true;
                break;
            }
        };
        if takes_value {
            words.next();
        }
    }
    (reads_terminal || !has_script).then_some(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn options_and_their_values_are_no_script() {
        for (line, expected) in [
            ("-bash", Some("bash")),
            ("/bin/bash --rcfile rc -o vi +O extglob", Some("bash")),
            ("zsh-5.9 -f", Some("zsh")),
            ("fish -C true", Some("fish")),
            ("sh -s one two", Some("sh")),
            ("bash -ic true", None),
            ("fish --command=true", None),
            ("bash -o vi script -i", None),
            ("ssh host", None),
        ] {
            let words: Vec<_> = line.split(' ').collect();
            assert_eq!(super::interactive_shell_in(&words), expected, "{line}");
        }
    }
}
