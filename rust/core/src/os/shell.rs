//! Telling a shell that reads commands from its terminal from any other process.

use super::platform::arguments;

const SHELLS: [&str; 11] =
    ["sh", "ash", "dash", "bash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu"];

/// A shell that was given flags alone, and so no command and no script.
pub(crate) fn is_interactive_shell(pid: u32) -> bool {
    let arguments = arguments(pid).unwrap_or_default();
    let arguments = String::from_utf8_lossy(&arguments);
    let mut words = arguments.split_terminator('\0');
    let name = words.next().and_then(|path| path.rsplit(['/', '-']).next());
    let (mut is_asked_to_be, mut has_operand) = (false, false);
    for word in words {
        match word.strip_prefix('-') {
            Some(flags) if flags.starts_with('-') => {}
            Some(flags) if flags.contains('c') => return false,
            Some(flags) => is_asked_to_be |= flags.contains('i'),
            None => has_operand = true,
        }
    }
    name.is_some_and(|name| SHELLS.contains(&name)) && (is_asked_to_be || !has_operand)
}
