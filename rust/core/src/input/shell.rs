//! Recognising a shell at its prompt, to which a command can be given.

use super::foreground::Foreground;
use super::view::View;
use crate::identity::Pin;
use crate::proof::{Client, Demand, Prover, Result};

/// Programs that show another terminal, in which a shell may run.
const RELAYS: [&str; 12] = [
    "ssh",
    "autossh",
    "mosh-client",
    "docker",
    "podman",
    "nerdctl",
    "kubectl",
    "lxc",
    "incus",
    "sudo",
    "su",
    "script",
];
const SIGNS: [char; 6] = ['$', '#', '%', '>', '❯', '»'];

/// The name of the interactive shell that has a live pane's terminal, if one can be seen to.
pub fn shell_of(client: &Client, pin: &Pin) -> Result<Option<String>> {
    let bound = Prover::new(client, 1).bind(pin, &[], Demand::LIVE)?;
    Ok(Foreground::of(&bound.target.pin)?.idle_shell())
}

/// dash leaves the editing of its lines to the terminal. Another shell that does is running `read`.
pub(super) fn has_no_editor(foreground: &Foreground) -> bool {
    foreground.idle_shell().is_some_and(|name| ["sh", "dash"].contains(&&*name))
}

pub(super) fn is_at_prompt(foreground: &Foreground, view: &View) -> bool {
    let is_seen = foreground.idle_shell().is_some();
    let is_relayed = view.may_be_relayed
        && (foreground.is_hidden() || foreground.runs_one_of(&RELAYS.map(String::from)));
    let is_last = (view.row + 1..view.rows.len()).all(|row| view.is_blank(row));
    let before = view.at_cursor().0;
    (is_seen || is_relayed)
        && (view.shows_cursor && is_last && !view.is_alternate)
        && is_empty_prompt(&before, is_seen && !has_no_editor(foreground))
}

/// Only a shell that is known to be editing may have a prompt with no sign, such as `➜  src `.
fn is_empty_prompt(before: &str, is_editing: bool) -> bool {
    let mut words = before.split_whitespace();
    let Some(last) = words.next_back() else { return false };
    let is_draft = words.any(|word| word.ends_with(SIGNS)) && !last.ends_with(['$', '%', '❯']);
    // These go on with a command, or belong to a REPL.
    let is_other = last.ends_with("=#")
        || last.strip_suffix('>').is_some_and(|name| {
            name.ends_with(['>', '=']) || name.chars().all(|it| it.is_ascii_lowercase())
        });
    let is_ended = last.ends_with(SIGNS) || (is_editing && before.ends_with(' '));
    is_ended && !is_draft && !is_other
}

#[cfg(test)]
mod tests {
    use super::is_empty_prompt;

    #[test]
    fn prompts_are_told_from_drafts_and_other_programs() {
        for prompt in
            ["$ ", "# ", "host% ", "me@host ~/a> ", "(venv) me@host:~$ ", "50% ~ $ ", "❯ "]
        {
            assert!(is_empty_prompt(prompt, false), "{prompt}");
        }
        for other in
            ["", "> ", ">>> ", "dquote> ", "db=# ", "$ rm -r ", "$ ls", "$ cat a/b> ", "$ a #"]
        {
            assert!(!is_empty_prompt(other, true), "{other}");
        }
        assert!(is_empty_prompt("➜  src ", true) && !is_empty_prompt("Name: ", false));
    }
}
