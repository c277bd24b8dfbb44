//! The extra checks of a replay, whose pins may be old and which nobody is watching.

use crate::identity::Pin;
use crate::identity::program::behind_gate;
use crate::proof::{Bound, Checked, Error, Refusal, Result};
use crate::tmux::quote;

/// The conditions that are stored with a debt.
#[derive(Clone, Debug, Default)]
pub struct Debt {
    /// Words that the pane's start command must contain, consecutively.
    pub command: Option<String>,
}

impl Debt {
    /// Refuses a replay whose conditions do not hold. `bound` must be proven, and must have the
    /// start command as its second field if `command` is set.
    pub(super) fn check(&self, pin: &Pin, witnesses: &[Pin], bound: &Bound) -> Result<()> {
        let row = &bound.target.pane.as_ref().expect("a debt is proven").row;
        let vouches = |(stored, held): (&Pin, &Checked)| {
            stored.owner.is_some()
                && held.pane.as_ref().is_some_and(|pane| pane.row.window == row.window)
        };
        if pin.seal.is_none() && !witnesses.iter().zip(&bound.witnesses).any(vouches) {
            let why = "a partial pin is replayed only with an owned witness in its window";
            return Err(Error::refused(Refusal::OwnerMissing, pin, why));
        }
        match &self.command {
            Some(command) if !was_started_with(&row.fields[1], command) => Err(Error::refused(
                Refusal::CommandChanged,
                pin,
                &format!("it was not started with {command:?}"),
            )),
            _ => Ok(()),
        }
    }
}

fn was_started_with(start_command: &[u8], command: &str) -> bool {
    let arguments = quote::arguments(start_command);
    let started = behind_gate(&arguments).unwrap_or(&arguments).join(&b' ');
    let (started, wanted) = (words(&started), words(command.as_bytes()));
    !wanted.is_empty() && started.windows(wanted.len()).any(|run| run == wanted)
}

/// Splits `text` into words and drops quotes, which a command still has if it was given to a shell
/// as one argument.
fn words(text: &[u8]) -> Vec<Vec<u8>> {
    let unquoted = |word: &[u8]| {
        word.iter().copied().filter(|byte| !b"'\"".contains(byte)).collect::<Vec<_>>()
    };
    text.split(u8::is_ascii_whitespace).map(unquoted).filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::was_started_with;

    #[test]
    fn a_command_matches_by_whole_words_in_order() {
        for (start, command, expected) in [
            ("agent --id 10", "agent --id 10", true),
            ("\"agent --id 10\"", "--id 10", true),
            ("\"sh -c 'agent --id 10'\"", "agent --id 10", true),
            ("/bin/sh -c \"exec tmux\" paneproof-gate agent", "agent", true),
            ("/bin/sh -c \"exec tmux\" paneproof-gate agent", "tmux", false),
            ("agent --id 10", "--id 1", false),
            ("agent --id 10", "10 agent", false),
            ("agent", " ", false),
        ] {
            assert_eq!(was_started_with(start.as_bytes(), command), expected, "{start}");
        }
    }
}
