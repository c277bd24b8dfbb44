//! The escape hatch: one tmux command, in tmux's own syntax, on the pinned pane.
//!
//! Commands, flags and options are allowed only if they are listed here, because each release of
//! tmux adds some. The reference manual is checked against these lists. These flags are left out:
//!
//! - `-t` and `-s`, which reach another pane, and `-I`, which writes into a pane
//! - `-d` and `-e` of `last-pane`, which switch another pane's input
//! - `-k` of `copy-mode`, which kills the pane
//! - `-r` of `switch-client`, and flags that need a mouse event

use crate::identity::Pin;
use crate::proof::{Client, Demand, Error, Prover, Refusal, Result};
use crate::tmux::Command;

/// A command that does not end a process, type, run a tmux command or name another pane.
struct Allowed {
    name: &'static str,
    short: &'static str,
    /// The allowed flags, as for getopt: a colon follows each flag that takes a value.
    flags: &'static str,
}

const fn allow(name: &'static str, short: &'static str, flags: &'static str) -> Allowed {
    Allowed { name, short, flags }
}

const COMMANDS: &[Allowed] = &[
    allow("break-pane", "breakp", "abdPF:n:"),
    allow("capture-pane", "capturep", "aCeJMNpPqTb:E:S:"),
    allow("clear-history", "clearhist", "H"),
    allow("clock-mode", "clock-mode", ""),
    allow("copy-mode", "copy-mode", "deHqu"),
    allow("display-message", "display", "alNpvc:d:F:"),
    allow("has-session", "has", ""),
    allow("last-pane", "lastp", "Z"),
    allow("last-window", "last", ""),
    allow("list-clients", "lsc", "rF:f:O:"),
    allow("list-panes", "lsp", "arsF:f:O:"),
    allow("list-windows", "lsw", "arF:f:O:"),
    allow("next-layout", "nextl", ""),
    allow("next-window", "next", "a"),
    allow("pipe-pane", "pipep", "Oo"),
    allow("previous-layout", "prevl", ""),
    allow("previous-window", "prev", "a"),
    allow("rename-session", "rename", ""),
    allow("rename-window", "renamew", ""),
    allow("resize-pane", "resizep", "DLRTUZx:y:"),
    allow("resize-window", "resizew", "aADLRUx:y:"),
    allow("rotate-window", "rotatew", "DUZ"),
    allow("select-layout", "selectl", "Enop"),
    allow("select-pane", "selectp", "DdegLlMmRUZP:T:"),
    allow("select-window", "selectw", "lnpT"),
    allow("set-environment", "setenv", "Fghru"),
    allow("set-option", "set", "aFgopqsuUw"),
    allow("set-window-option", "setw", "aFgoqu"),
    allow("show-environment", "showenv", "ghs"),
    allow("show-hooks", "show-hooks", "gpw"),
    allow("show-options", "show", "AgHpqsvw"),
    allow("show-window-options", "showw", "gv"),
    allow("swap-pane", "swapp", "dDUZ"),
    allow("switch-client", "switchc", "ElnpZc:O:T:"),
];

/// The options that may be set, where `*` stands for any text. None ends a pane or holds a command.
const OPTIONS: &str = "*-style *-colour *-colours *-format *-separator *-indicators *-index \
    *-interval *-time *-keys *-separators aggressive-resize allow-passthrough allow-rename \
    allow-set-title alternate-screen automatic-rename bell-action activity-action silence-action \
    extended-keys focus-events history-limit main-pane-* monitor-* mouse other-pane-* pane-border-* \
    pane-scrollbars* remain-on-exit renumber-windows scroll-on-clear set-clipboard set-titles* \
    status status-* synchronize-panes visual-* window-size wrap-search backspace buffer-limit \
    default-size default-terminal detach-on-destroy fill-character key-table message-* prefix prefix2 \
    popup-border-lines terminal-features terminal-overrides update-environment";
/// Prefixes of options that may match a pattern above, but are hooks or run `lock-command`.
const OPTIONS_LEFT_OUT: [&str; 2] = ["after-", "lock-"];

/// Runs `words` with the pane as its target, and returns what it printed.
pub fn command(
    client: &Client,
    pin: &Pin,
    words: &[Vec<u8>],
    witnesses: &[Pin],
) -> Result<Vec<u8>> {
    let (name, arguments) =
        vet(words).map_err(|why| Error::refused(Refusal::NotAuthorized, pin, &why))?;
    let prover = Prover::new(client, 1);
    let bound = prover.bind(pin, witnesses, Demand::LIVE)?;
    let flag = if name == "break-pane" { "-s" } else { "-t" };
    let command = Command::new(name).arg(flag).arg(bound.target.id.to_string());
    prover.act_once(&bound, &[command.args(arguments)])
}

/// Returns the command's full name and its arguments, with `--` before the operands, or the reason
/// why the command is refused.
fn vet(words: &[Vec<u8>]) -> std::result::Result<(&'static str, Vec<Vec<u8>>), String> {
    let (given, arguments) = words.split_first().ok_or("no command was given")?;
    let given = String::from_utf8_lossy(given);
    if given.contains(' ') {
        return Err(format!("{given:?} is several words. Give each word as its own argument."));
    }
    let Some(known) = COMMANDS.iter().find(|it| it.name == given || it.short == given) else {
        return Err(format!(
            "{given:?} is not one of the allowed commands, which end no process, type nothing and \
             reach no other pane. For those jobs, use kill, respawn, spawn, send or press. To run \
             any command with no guard, use Tmux.unguarded or tmux itself."
        ));
    };
    if arguments.iter().any(|word| word == b";") {
        return Err("only one command can be guarded at a time. Make a call for each.".into());
    }
    let Split { letters, flags, operands } = split(known, arguments)?;
    match known.name {
        // Without a direction, tmux swaps with the marked or the current pane, wherever that is.
        "swap-pane" if !letters.contains(['D', 'U']) => {
            return Err("swap-pane would reach another pane. Give -U or -D.".into());
        }
        // With `-l` or a direction, tmux applies the other flags to the pane that it moves to.
        "select-pane"
            if letters.contains(['D', 'L', 'R', 'U', 'l'])
                && letters.contains(['d', 'e', 'T', 'P', 'm']) =>
        {
            return Err("select-pane would change another pane. Make a call for each flag.".into());
        }
        "set-option" | "set-window-option" => vet_option(&letters, operands)?,
        _ => {}
    }
    let dashes = (!operands.is_empty()).then(|| b"--".to_vec());
    Ok((known.name, [flags, dashes.as_slice(), operands].concat()))
}

struct Split<'a> {
    letters: String,
    flags: &'a [Vec<u8>],
    operands: &'a [Vec<u8>],
}

fn split<'a>(known: &Allowed, arguments: &'a [Vec<u8>]) -> std::result::Result<Split<'a>, String> {
    let (mut letters, mut at) = (String::new(), 0);
    while let Some([b'-', flags @ ..]) = arguments.get(at).map(Vec::as_slice) {
        if flags == b"-" {
            return Ok(Split { letters, flags: &arguments[..at], operands: &arguments[at + 1..] });
        }
        for (index, flag) in flags.iter().map(|&flag| char::from(flag)).enumerate() {
            // tmux has no flag that is a digit, and says so itself.
            let place = known.flags.find(flag).filter(|_| flag != ':');
            if place.is_none() && !flag.is_ascii_digit() {
                return Err(format!("-{flag} is not an allowed flag of {}", known.name));
            }
            letters.push(flag);
            if place.is_some_and(|place| known.flags[place + 1..].starts_with(':')) {
                at += usize::from(index + 1 == flags.len());
                // In tmux 3.2 this flag takes no value, so a value that starts with `-` would be
                // read as more flags.
                let is_plain = arguments.get(at).is_some_and(|value| !value.starts_with(b"-"));
                if (known.name, flag) == ("display-message", 'c') && !is_plain {
                    return Err("give the client's name as a word of its own".into());
                }
                break;
            }
        }
        at += 1;
    }
    let (flags, operands) = arguments.split_at(at.min(arguments.len()));
    if operands.windows(2).any(|pair| pair[0] == b"-t") {
        return Err("-t would reach another target. Leave it out.".into());
    }
    Ok(Split { letters, flags, operands })
}

fn vet_option(letters: &str, operands: &[Vec<u8>]) -> std::result::Result<(), String> {
    let given = String::from_utf8_lossy(operands.first().map_or(&[], Vec::as_slice));
    let name = given.split('[').next().unwrap_or_default();
    let is_listed = OPTIONS.split(' ').any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    });
    let is_allowed = match name {
        // tmux expands the name as a format, which could turn it into any other option's.
        _ if given.contains('#') => false,
        _ if name.starts_with('@') => !name.starts_with("@paneproof-"),
        // As a default for new windows, `manual` crashes tmux 3.3.
        "window-size" => !letters.contains('g'),
        _ => is_listed && !OPTIONS_LEFT_OUT.iter().any(|start| name.starts_with(start)),
    };
    is_allowed.then_some(()).ok_or_else(|| {
        format!(
            "{given:?} is not on the list of options that cannot end a pane or run a command. \
             Give the option's full name, or use Tmux.unguarded or tmux itself."
        )
    })
}

#[cfg(test)]
mod tests {
    use super::vet;

    #[test]
    fn only_what_is_listed_gets_through() {
        for (line, allowed) in [
            ("resize-pane -y 3", true),
            ("resizep -Z", true),
            ("select-pane -T -t", true),
            ("select-pane -Ttitle", true),
            ("rename-window -- -t", true),
            ("swap-pane -dU", true),
            ("set -p @team a", true),
            ("set -g status-format[1] x", true),
            ("setw pane-border-status top", true),
            ("resize-pane -t %1", false),
            ("resize-pane -Zt%1", false),
            ("resize-pane -y 3 -t %1", false),
            ("resize-pane 3 -t %1", false),
            ("swap-pane -s %1", false),
            ("swap-pane -d", false),
            ("select-pane -D -d", false),
            ("select-pane -le", false),
            ("select-pane -U -T title", false),
            ("select-pane -DZ", true),
            ("pipe-pane -oI cat", false),
            ("copy-mode -k", false),
            ("set destroy-unattached on", false),
            ("set destroy-un on", false),
            ("set -g pane-exited kill-server", false),
            ("set -g after-resize-pane[0] kill-server", false),
            ("set -s command-alias[9] x=kill-server", false),
            ("set #{l:destroy-unattached}#{?,-style,} on", false),
            ("set -g after-send-keys kill-server", false),
            ("display -cI", false),
            ("set -p @paneproof-owner x", false),
            ("set -g lock-after-time 1", false),
            ("set -g window-size manual", false),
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
