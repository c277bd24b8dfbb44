//! What the answers of macOS's kernel mean. Pure, so every platform can test it.

/// The length of a tick of the kernel's clock in nanoseconds, as a fraction.
pub type Timebase = (u32, u32);

/// Rosetta tells a translated program that a tick is a nanosecond, and translates no start time.
const APPLE_SILICON: Timebase = (125, 3);

/// A time of this process's own `mach_absolute_time`, in nanoseconds.
pub fn nanoseconds(ticks: u64, (numerator, denominator): Timebase) -> u64 {
    (u128::from(ticks) * u128::from(numerator) / u128::from(denominator.max(1))) as u64
}

/// A start time that the kernel gave, on the same scale.
pub fn start_nanoseconds(ticks: u64, own: Timebase, is_translated: bool) -> u64 {
    nanoseconds(ticks, if is_translated { APPLE_SILICON } else { own })
}

/// What an answer of `getsid` means.
#[derive(Debug, PartialEq, Eq)]
pub enum Membership {
    /// The process runs in this session.
    In(u32),
    /// It has ended, or is past the point at which it could run again.
    Ended,
    /// `getsid` also denies a process that is in the middle of an `exec`.
    AskAgain,
}

/// `is_ending` must have been read after `session`.
pub fn membership(session: Option<u32>, is_ending: bool) -> Membership {
    match session {
        _ if is_ending => Membership::Ended,
        Some(session) => Membership::In(session),
        None => Membership::AskAgain,
    }
}

/// What `KERN_PROCARGS2` shows of a program. Each string is ended by NUL.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Strings {
    /// Its arguments.
    pub arguments: Vec<u8>,
    /// Its variables; `None` if the kernel left them out, or the program has written over them.
    pub variables: Option<Vec<u8>>,
}

/// Reads the count of arguments, the executable's path, padding, the arguments and the variables.
pub fn strings(area: &[u8]) -> Option<Strings> {
    let (count, rest) = area.split_first_chunk()?;
    let is_empty = |string: &&[u8]| *string == b"\0";
    let mut strings = rest.split_inclusive(|&byte| byte == 0).skip(1).skip_while(is_empty);
    let arguments = strings.by_ref().take(u32::from_ne_bytes(*count) as usize).collect::<Vec<_>>();
    // A program that sets its title fills the rest of its arguments with NUL.
    let variables: Vec<_> = strings.skip_while(is_empty).take_while(|it| !is_empty(it)).collect();
    // Every pane starts with `TMUX`. What follows the variables is the loader's own.
    let is_variable = |string: &&[u8]| string.contains(&b'=') && !is_the_loaders(string);
    let are_shown = variables.first().is_some_and(is_variable);
    Some(Strings {
        arguments: arguments.concat(),
        variables: are_shown.then(|| variables.concat()),
    })
}

fn is_the_loaders(string: &[u8]) -> bool {
    ["pfz=", "stack_guard=", "malloc_entropy=", "ptr_munge=", "main_stack=", "executable_"]
        .iter()
        .any(|name| string.starts_with(name.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_variables_are_told_from_those_behind_a_title() {
        for (rest, arguments, variables) in [
            ("/bin/x\0\0\0x\0y\0A=1\0B=\0\0pfz=1\0", "x\0y\0", Some("A=1\0B=\0")),
            ("/bin/x\0x\0\0A=1\0", "x\0\0", Some("A=1\0")),
            ("/bin/x\0title\0\0\0\0\0A=1\0", "title\0\0", Some("A=1\0")),
            ("/bin/x\0x\0y\0", "x\0y\0", None),
            ("/bin/x\0title\0\0\0\0\0\0\0ptr_munge=1\0", "title\0\0", None),
        ] {
            let found = strings(&[&2u32.to_ne_bytes(), rest.as_bytes()].concat());
            let (arguments, variables) = (arguments.into(), variables.map(Vec::from));
            assert_eq!(found, Some(Strings { arguments, variables }), "{rest:?}");
        }
    }

    #[test]
    fn a_running_process_is_never_put_outside_its_session() {
        assert_eq!(membership(Some(7), false), Membership::In(7));
        assert_eq!(membership(None, false), Membership::AskAgain);
        assert_eq!(membership(None, true), Membership::Ended);
    }

    #[test]
    fn a_translated_caller_and_a_native_one_agree_on_a_start() {
        let second = 24_000_000;
        assert_eq!(start_nanoseconds(second, (1, 1), true), 1_000_000_000);
        assert_eq!(start_nanoseconds(second, (125, 3), false), 1_000_000_000);
        assert_eq!(start_nanoseconds(second, (1, 1), false), second);
    }
}
