//! The escape hatch: one tmux command, in tmux's own syntax, on the pinned pane.

use crate::bound::{Demand, Prover};
use crate::tmux::request::Command;
use crate::{Client, Error, Pin, Refusal, Result};

/// Name, tmux's short name, flags that take a value, and flags that type or name another pane.
///
/// A list of what is allowed, because commands can run commands, and each release adds some.
const ALLOWED: &[(&str, &str, &str, &str)] = &[
    ("break-pane", "breakp", "Fn", "s"),
    ("capture-pane", "capturep", "bES", ""),
    ("clear-history", "clearhist", "", ""),
    ("clock-mode", "", "", ""),
    ("copy-mode", "", "", "s"),
    ("display-message", "display", "cdF", "I"),
    ("has-session", "has", "", ""),
    ("last-pane", "lastp", "", ""),
    ("list-panes", "lsp", "FfO", ""),
    ("list-windows", "lsw", "FfO", ""),
    ("next-layout", "nextl", "", ""),
    ("pipe-pane", "pipep", "", "I"),
    ("previous-layout", "prevl", "", ""),
    ("rename-session", "rename", "", ""),
    ("rename-window", "renamew", "", ""),
    ("resize-pane", "resizep", "xy", ""),
    ("resize-window", "resizew", "xy", ""),
    ("rotate-window", "rotatew", "", ""),
    ("select-layout", "selectl", "", ""),
    ("select-pane", "selectp", "PT", ""),
    ("select-window", "selectw", "", ""),
    ("set-environment", "setenv", "", ""),
    ("set-option", "set", "", ""),
    ("set-window-option", "setw", "", ""),
    ("show-environment", "showenv", "", ""),
    ("show-hooks", "", "", ""),
    ("show-options", "show", "", ""),
    ("show-window-options", "showw", "", ""),
    ("swap-pane", "swapp", "", "s"),
    ("switch-client", "switchc", "cOT", ""),
];

impl Client {
    /// Runs `words` with the pane as its target, and returns what it printed.
    pub fn command(&self, pin: &Pin, words: &[Vec<u8>], witnesses: &[Pin]) -> Result<Vec<u8>> {
        let name = vet(words).map_err(|why| Error::refused(Refusal::NotAuthorized, pin, &why))?;
        let prover = Prover::new(self, 1);
        let bound = prover.bind(pin, witnesses, Demand::LIVE)?;
        let flag = if name == "break-pane" { "-s" } else { "-t" };
        let command = Command::new(name).arg(flag).arg(bound.target.id.to_string());
        prover.act_once(&bound, &[command.args(words[1..].to_vec())])
    }
}

/// The command's full name, or why it is refused.
fn vet(words: &[Vec<u8>]) -> std::result::Result<&'static str, String> {
    let (given, arguments) = words.split_first().ok_or("no command was given")?;
    let given = String::from_utf8_lossy(given);
    let known = ALLOWED
        .iter()
        .find(|(name, short, ..)| *name == given || (*short == given && !short.is_empty()));
    let Some(&(name, _, valued, banned)) = known else {
        return Err(format!(
            "{given:?} is not a command that is known to neither kill, respawn nor type; use \
             kill, respawn, spawn, send or press"
        ));
    };
    if arguments.iter().any(|word| word == b";") {
        return Err("a guard covers one command; make a call for each".into());
    }
    let mut arguments = arguments.iter();
    while let Some([b'-', flags @ ..]) = arguments.next().map(Vec::as_slice) {
        if flags == b"-" {
            break;
        }
        for (index, flag) in flags.iter().map(|&flag| char::from(flag)).enumerate() {
            if flag == 't' || banned.contains(flag) {
                return Err(format!("-{flag} would type or reach another target; leave it out"));
            }
            if valued.contains(flag) {
                if index + 1 == flags.len() {
                    arguments.next();
                }
                break;
            }
        }
    }
    // tmux 3.2 reads flags that follow a value too, where its C library reorders them.
    if arguments.as_slice().windows(2).any(|pair| pair[0] == b"-t") {
        return Err("-t would reach another target; leave it out".into());
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::vet;

    #[test]
    fn targets_are_found_wherever_tmux_would_find_them() {
        for (line, allowed) in [
            ("resize-pane -y 3", true),
            ("resizep -Z", true),
            ("select-pane -T -t", true),
            ("select-pane -Ttitle", true),
            ("rename-window -- -t", true),
            ("resize-pane -t %1", false),
            ("resize-pane -Zt%1", false),
            ("resize-pane -y 3 -t %1", false),
            ("resize-pane 3 -t %1", false),
            ("swap-pane -s %1", false),
            ("pipe-pane -oI cat", false),
            ("resize-pane -Z ; kill-pane", false),
            ("kill-p", false),
            ("if-shell true kill-pane", false),
            ("", false),
        ] {
            let words: Vec<Vec<u8>> = line.split(' ').map(Vec::from).collect();
            assert_eq!(vet(&words).is_ok(), allowed, "{line}");
        }
    }
}
