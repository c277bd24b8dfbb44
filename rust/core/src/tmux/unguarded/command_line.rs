//! The arguments of the tmux binary, and how much of a real client their commands need. Pure.

/// The commands that end at once and need only their client's streams, each with its alias.
const PLAIN: &str = "bind-key bind break-pane breakp capture-pane capturep clear-history clearhist \
    clock-mode copy-mode delete-buffer deleteb display-message display has-session has join-pane \
    joinp kill-pane killp kill-session kill-window killw last-pane lastp last-window last \
    link-window linkw list-buffers lsb list-clients lsc list-commands lscm list-keys lsk list-panes \
    lsp list-sessions ls list-windows lsw load-buffer loadb move-pane movep move-window movew \
    new-window neww next-layout nextl next-window next paste-buffer pasteb pipe-pane pipep \
    previous-layout prevl previous-window prev rename-session rename rename-window renamew \
    resize-pane resizep resize-window resizew respawn-pane respawnp respawn-window respawnw \
    rotate-window rotatew save-buffer saveb select-layout selectl select-pane selectp select-window \
    selectw send-keys send send-prefix set-buffer setb set-environment setenv set-hook set-option \
    set set-window-option setw show-buffer showb show-environment showenv show-hooks show-options \
    show show-window-options showw split-window splitw swap-pane swapp swap-window swapw \
    unbind-key unbind unlink-window unlinkw";
/// The commands that take a terminal, may start a server, or end in another process.
const FOR_BINARY: [&str; 5] =
    ["attach-session", "new-session", "start-server", "kill-server", "detach-client"];

/// What a list of commands needs, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Streams,
    /// The command may block, or may be an alias or a script that can do anything.
    Patience,
    Binary,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct CommandLine<'a> {
    pub socket_path: Option<&'a [u8]>,
    pub socket_name: Option<&'a [u8]>,
    pub is_utf8: bool,
    pub words: &'a [Vec<u8>],
}

impl<'a> CommandLine<'a> {
    /// Parses the arguments after the program's name. Returns `None` if there is no command, or if
    /// an option needs the binary.
    pub fn parse(mut words: &'a [Vec<u8>]) -> Option<Self> {
        let mut this = Self::default();
        while let Some((word, rest)) = words.split_first().filter(|it| it.0.starts_with(b"-")) {
            words = rest;
            if word == b"--" {
                break;
            }
            let mut letters = word.get(1..).filter(|it| !it.is_empty())?;
            while let [letter, rest @ ..] = letters {
                letters = rest;
                let mut value = || match std::mem::take(&mut letters) {
                    b"" => words.split_off_first().map(Vec::as_slice),
                    attached => Some(attached),
                };
                match letter {
                    b'u' => this.is_utf8 = true,
                    b'2' | b'N' => {}
                    b'S' => this.socket_path = Some(value()?),
                    b'L' => this.socket_name = Some(value()?),
                    b'f' => _ = value()?,
                    _ => return None,
                }
            }
        }
        (!words.is_empty()).then_some(Self { words, ..this })
    }

    /// The words of each command.
    pub fn commands(&self) -> impl Iterator<Item = Vec<&'a [u8]>> {
        let is_last = |word: &Vec<u8>| word.ends_with(b";") && !word.ends_with(b"\\;");
        let bare = move |word: &'a Vec<u8>| match word.strip_suffix(b";") {
            Some(b"") => None,
            Some(bare) if is_last(word) => Some(bare),
            _ => Some(&word[..]),
        };
        self.words.split_inclusive(is_last).map(move |it| it.iter().filter_map(bare).collect())
    }

    /// Returns what the most demanding command needs.
    ///
    /// `is_plain_file` says whether this process may open a path in the binary's place.
    pub fn need(&self, is_plain_file: impl Fn(&[u8]) -> bool) -> Need {
        let users_of_stream = self.commands().filter(|it| it.last() == Some(&&b"-"[..])).count();
        let need_of = |command: Vec<&[u8]>| {
            let [name, arguments @ ..] = &command[..] else { return Need::Binary };
            let means = |whole: &str| whole.as_bytes().starts_with(name);
            let is_flag = |word: &&[u8]| word.starts_with(b"-");
            let has_flag = |flag| arguments.iter().any(|it| is_flag(it) && it.contains(&flag));
            let has_file = ["load-buffer", "loadb", "save-buffer", "saveb"].into_iter().any(means);
            let streams_input =
                ["split-window", "splitw", "display-message"].into_iter().any(means);
            // The binary closes a stream that it has used as a file, so later commands fail on it.
            let is_shared =
                users_of_stream > 1 || (name.starts_with(b"s") && self.commands().count() > 1);
            let spends_stream = has_file && is_shared && arguments.last() == Some(&&b"-"[..]);
            if (has_file && arguments.last().is_some_and(|it| *it != b"-" && !is_plain_file(it)))
                || (streams_input && has_flag(b'I'))
            {
                Need::Binary
            } else if (*name == b"set-hook" && has_flag(b'R')) || spends_stream {
                Need::Patience
            } else if PLAIN.split(' ').any(|plain| plain.as_bytes() == *name) {
                Need::Streams
            } else if FOR_BINARY.into_iter().any(means) {
                Need::Binary
            } else {
                Need::Patience
            }
        };
        self.commands().map(need_of).max().unwrap_or(Need::Binary)
    }

    /// Whether the server may be left without a session, and so exit.
    pub fn may_empty_server(&self) -> bool {
        let removes = |name: &&[u8]| name.starts_with(b"kill") || name.starts_with(b"unlink");
        self.commands().any(|command| command.first().is_some_and(removes))
    }
}

#[cfg(test)]
mod tests {
    use super::{Need::*, *};

    #[test]
    fn the_most_demanding_command_decides() {
        for (line, expected) in [
            ("-uL x ls", Some(Streams)),
            ("-S -u -f/dev/null -- send a\\; attach", Some(Streams)),
            ("send a; attach", Some(Binary)),
            ("ls ; run x", Some(Patience)),
            ("a", Some(Binary)),
            ("saveb -b x -", Some(Streams)),
            ("saveb /dev/stdout", Some(Binary)),
            ("splitw -dI", Some(Binary)),
            ("-C ls", None),
            ("-L", None),
            ("-u", None),
        ] {
            let words = Vec::from_iter(line.split(' ').map(|it| it.as_bytes().to_vec()));
            assert_eq!(CommandLine::parse(&words).map(|it| it.need(|_| false)), expected, "{line}");
        }
    }
}
