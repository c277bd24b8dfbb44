//! Which environment variables a pane inherits from the caller, and which from the server. Pure.
//!
//! A pane gets the caller's variables over the server's, except for those that describe the
//! caller's own pane, agent or terminal. Each list holds names with spaces between them, and a name
//! that ends in `*` is a prefix.

use std::collections::BTreeMap;

/// Environment variables by name.
pub(super) type Variables = BTreeMap<Vec<u8>, Vec<u8>>;
/// Variables to set, or with `None` to unset.
pub(super) type Changes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// Holds the name of the variable that exports a pane's key, if that is not `PANEPROOF_KEY`.
pub(super) const KEY_POINTER: &str = "PANEPROOF_KEY_VARIABLE";

/// The variables that tmux sets for each pane.
pub(super) const FROM_TMUX: &str = "TMUX TMUX_PANE TERM TERM_PROGRAM TERM_PROGRAM_VERSION SHELL";
/// The variables in which a shell describes itself.
const FROM_SHELL: &str = "PWD OLDPWD SHLVL _";

/// The variables that describe one pane, or one session of an agent. They are wrong in any other
/// pane, even if they come from a server that was started in the first.
const OF_OCCUPANT: &str = "COLUMNS LINES \
    PANEPROOF_KEY PANEPROOF_KEY_VARIABLE PANEPROOF_NAME PANEPROOF_OCCUPANT \
    PANEPROOF_CONVERSATION_FILE \
    AI_AGENT CLAUDECODE CLAUDE_PID CLAUDE_EFFORT CLAUDE_PROJECT_DIR CLAUDE_ENV_FILE \
    CLAUDE_PLUGIN_ROOT CLAUDE_PLUGIN_DATA CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_EXECPATH \
    CLAUDE_CODE_SESSION_ID CLAUDE_CODE_SESSION_ATTENDED CLAUDE_CODE_CHILD_SESSION \
    CLAUDE_CODE_CHILD_* CLAUDE_CODE_MESSAGING_* CLAUDE_CODE_PERSONS_* CLAUDE_CODE_STARTER_* \
    CODEX_THREAD_ID CODEX_SESSION_ID CODEX_TOOL_CALL_ID CODEX_VERSION CODEX_CI \
    CODEX_PERMISSION_PROFILE CODEX_SANDBOX CODEX_SANDBOX_NETWORK_DISABLED \
    CODEX_APPLY_PATCH_PRESERVE_LINE_ENDINGS";

/// The variables that describe the terminal, multiplexer or editor that the caller runs in.
const OF_TERMINAL: &str = "COLORTERM COLORFGBG TERMCAP TERM_SESSION_ID TERMINAL_EMULATOR WINDOWID \
    TTY SSH_TTY GPG_TTY STY ZELLIJ ZELLIJ_PANE_ID ZELLIJ_SESSION_NAME \
    ITERM_SESSION_ID ITERM_PROFILE LC_TERMINAL LC_TERMINAL_VERSION VTE_VERSION GNOME_TERMINAL_* \
    KITTY_WINDOW_ID KITTY_PID KITTY_LISTEN_ON KITTY_PUBLIC_KEY WEZTERM_PANE WEZTERM_UNIX_SOCKET \
    ALACRITTY_WINDOW_ID ALACRITTY_SOCKET ALACRITTY_LOG KONSOLE_* TERMINATOR_* TILIX_ID \
    XTERM_VERSION WT_SESSION WT_PROFILE_ID INSIDE_EMACS NVIM VIM_TERMINAL VSCODE_INJECTION \
    CLAUDE_CODE_SSE_PORT";

/// For each agent: a variable that marks its tool calls, and the settings that it forces on them
/// because they have no terminal. A pane has a terminal, so it does not inherit those settings.
const FORCED_BY_AGENT: [(&str, &str); 2] = [
    (
        "CLAUDECODE",
        "GIT_EDITOR=true COREPACK_ENABLE_AUTO_PIN=0 NoDefaultCurrentDirectoryInExePath=1",
    ),
    ("CODEX_CI", "NO_COLOR=1 PAGER=cat GIT_PAGER=cat GH_PAGER=cat LC_ALL=C.UTF-8 LC_CTYPE=C.UTF-8"),
];

fn matches(pattern: &[u8], name: &[u8]) -> bool {
    pattern.strip_suffix(b"*").map_or(name == pattern, |prefix| name.starts_with(prefix))
}

fn is_in(list: &str, name: &[u8]) -> bool {
    list.split(' ').any(|pattern| matches(pattern.as_bytes(), name))
}

fn is_set_by_pane(name: &[u8]) -> bool {
    is_in(FROM_TMUX, name) || is_in(FROM_SHELL, name)
}

/// Whether `name` describes the pane or agent whose environment is `all`.
fn is_of_occupant(name: &[u8], all: &Variables) -> bool {
    is_in(OF_OCCUPANT, name) || all.get(KEY_POINTER.as_bytes()).is_some_and(|key| key == name)
}

/// Parses `NAME=value` pairs that each end in a NUL.
pub(super) fn parse(pairs: &[u8]) -> Variables {
    let split = |pair: &[u8]| {
        let at = memchr::memchr(b'=', pair).filter(|at| *at > 0)?;
        Some((pair[..at].into(), pair[at + 1..].into()))
    };
    pairs.split(|&byte| byte == 0).filter_map(split).collect()
}

/// Returns those of the caller's variables that a new pane gets.
pub(super) fn from_caller(all: &Variables) -> Variables {
    let forced = FORCED_BY_AGENT.iter().filter(|(marker, _)| all.contains_key(marker.as_bytes()));
    let forced = forced.flat_map(|(_, settings)| parse(settings.replace(' ', "\0").as_bytes()));
    let forced = Variables::from_iter(forced);
    let is_passed = |(name, value): &(&Vec<u8>, &Vec<u8>)| {
        !(is_set_by_pane(name)
            || is_of_occupant(name, all)
            || is_in(OF_TERMINAL, name)
            || forced.get(*name) == Some(value))
    };
    all.iter().filter(is_passed).map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// What is known of the variables that a server gives to a pane.
#[derive(Default)]
pub(super) struct FromServer {
    /// The environment that the pane was started with. It is empty if that cannot be read.
    pub given: Variables,
    /// The environment of the earlier caller that started the server, if `spawn` started it.
    pub of_starter: Variables,
    /// The patterns of `update-environment`, whose variables tmux itself takes from each client.
    pub updated: Vec<Vec<u8>>,
}

impl FromServer {
    /// Returns the names that a pane must not keep, unless the caller has a value for them.
    ///
    /// This keeps a variable that the caller has unset from coming back through a server that the
    /// caller started earlier.
    pub fn stale(&self) -> Vec<Vec<u8>> {
        // macOS hides what the gate's shell was given, which is mostly what the server started
        // with.
        let given = if self.given.is_empty() { &self.of_starter } else { &self.given };
        let is_stale = |name: &&Vec<u8>| {
            let is_starters = self.of_starter.get(*name) == given.get(*name);
            is_of_occupant(name, given)
                || self.updated.iter().any(|pattern| matches(pattern, name))
                || (is_starters && *name != b"PATH")
        };
        let mut names = Vec::from_iter(given.keys().filter(is_stale).cloned());
        if self.given.is_empty() {
            let listed = OF_OCCUPANT.split(' ').map(Vec::from).chain(self.updated.iter().cloned());
            names.extend(listed.filter(|pattern| !pattern.ends_with(b"*")));
        }
        names.retain(|name| !is_set_by_pane(name));
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(pairs: &str) -> Variables {
        parse(pairs.replace(' ', "\0").as_bytes())
    }

    #[test]
    fn the_callers_own_pane_agent_and_terminal_are_left_out() {
        for (all, passed) in [
            ("API_KEY=1 TMUX=a TERM=b SHELL=c PWD=d COLUMNS=1 KONSOLE_VERSION=2", "API_KEY=1"),
            ("PANEPROOF_KEY=a PANEPROOF_LEDGER=b", "PANEPROOF_LEDGER=b"),
            ("PANEPROOF_KEY_VARIABLE=APP_KEY APP_KEY=a APP=b", "APP=b"),
            ("CLAUDECODE=1 GIT_EDITOR=true CLAUDE_CONFIG_DIR=a", "CLAUDE_CONFIG_DIR=a"),
            ("CLAUDECODE=1 GIT_EDITOR=vi NO_COLOR=1", "GIT_EDITOR=vi NO_COLOR=1"),
            ("CODEX_CI=1 NO_COLOR=1 CODEX_HOME=a", "CODEX_HOME=a"),
            ("GIT_EDITOR=true PAGER=cat", "GIT_EDITOR=true PAGER=cat"),
        ] {
            assert_eq!(from_caller(&variables(all)), variables(passed), "{all}");
        }
    }

    #[test]
    fn a_server_keeps_only_what_was_set_for_its_panes() {
        for (given, of_starter, updated, stale) in [
            ("A=1 B=2 C=3", "", "", ""),
            ("A=1 B=2 C=3 PATH=p SHLVL=1", "A=1 B=old PATH=p SHLVL=1", "", "A"),
            ("CLAUDE_CODE_MESSAGING_TOKEN=1 COLORTERM=2", "", "", "CLAUDE_CODE_MESSAGING_TOKEN"),
            ("DISPLAY=1 TERM=2 XA=3 YA=4", "", "DISPLAY TERM X*", "DISPLAY XA"),
        ] {
            let words = |text: &str| Vec::from_iter(text.split_whitespace().map(Vec::from));
            let (given, of_starter) = (variables(given), variables(of_starter));
            assert_eq!(
                FromServer { given, of_starter, updated: words(updated) }.stale(),
                words(stale)
            );
        }
    }

    #[test]
    fn the_starters_variables_are_stale_where_the_gate_hides_its_own() {
        let of_starter = variables("A=1 PATH=p");
        let stale = FromServer { given: Variables::new(), of_starter, updated: vec![] }.stale();
        assert_eq!(["A", "PATH"].map(|name| stale.contains(&name.into())), [true, false]);
    }
}
