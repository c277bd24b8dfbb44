//! The line that runs a command between two marks. Pure.
//!
//! The marks are lines of output: `ppNONCE` before the command, and `ppNONCE STATUS` after it. If
//! Ctrl-C cuts the line short, a hook prints `ppNONCE -`, so that the copy of the output ends.
//!
//! The line itself is printable ASCII. It never has `pp` directly before the nonce, so its echo is
//! not mistaken for a mark. It starts with a block, so that a key which a person types in front of
//! it causes a syntax error, and does not form another command.

/// The shells whose lines differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shell {
    Bash,
    /// A bash before 4.3.
    OldBash,
    Zsh,
    Fish,
    Posix,
}

impl Shell {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bash | Self::OldBash => "bash",
            Self::Zsh => "zsh",
            Self::Fish => "fish",
            Self::Posix => "sh",
        }
    }
}

/// These variables are set to `cat` while a command runs, unless it names them.
const PAGERS: [&str; 5] = ["PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER", "GH_PAGER"];
/// The most bytes of a command that go on one line for a shell without a line editor. A terminal in
/// canonical mode cuts long lines, on macOS at 1,023 bytes.
const LONGEST_PIECE: usize = 150;

/// The start of the mark that ends a command.
pub(super) fn end_mark(nonce: &str) -> String {
    format!("pp{nonce} ")
}

/// Escapes, with `code`, each byte of `text` that a shell, `printf` or a line editor may act on.
fn escaped(text: &[u8], code: impl Fn(u8) -> String) -> String {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && !b"'\\!".contains(&byte);
    text.iter()
        .map(|&byte| if is_plain(byte) { char::from(byte).into() } else { code(byte) })
        .collect()
}

fn dollar_quoted(text: &[u8]) -> String {
    format!("$'{}'", escaped(text, |byte| format!("\\{byte:03o}")))
}

/// Quotes a text that is already printable ASCII.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "'\\''"))
}

/// Returns the line that runs `command`. A backslash before a word prevents alias expansion.
pub(super) fn line(shell: Shell, command: &[u8], nonce: &str) -> String {
    let is_named = |name: &&str| memchr::memmem::find(command, name.as_bytes()).is_some();
    let names = Vec::from_iter(PAGERS.into_iter().filter(|name| !is_named(name)));
    let pagers: String = names.iter().map(|name| format!("{name}=cat ")).collect();
    // The marks are written to `/dev/tty`, since a command may have redirected any descriptor.
    let begin = format!("printf >/dev/tty \"pp%s\\n\" {nonce}");
    let end = format!("printf >/dev/tty \"\\npp%s %s\\n\" {nonce}");
    // The text ends in an assignment, so that it succeeds. Otherwise, under `set -e`, `eval` could
    // fail and end the shell where the same command typed directly would not.
    let in_braces = [b"{ :;\n", command, b"\n\n}; pp_status=$?"].concat();
    let status = "${pp_status-$?}";
    match shell {
        Shell::Fish => {
            let text = escaped(command, |byte| format!("'\\X{byte:02x}'"));
            let unhook = "builtin functions -e _paneproof";
            format!(
                "begin; function _paneproof -e fish_postexec; {unhook}; builtin {end} -; end; \
                 builtin {begin}; {pagers}eval '{text}'; builtin {end} $status; {unhook}; end"
            )
        }
        Shell::Zsh => {
            // zsh does not export what is assigned before `eval`. It undoes this export afterwards.
            let export = match names.is_empty() {
                true => String::new(),
                false => format!("\\builtin export {}; ", names.join(" ")),
            };
            format!(
                "{{ \\builtin {begin}; {pagers}\\eval {}; }} always \
                 {{ {{ \\builtin {end} \"{status}\"; \\unset pp_status; }} 2>/dev/null; }}",
                dollar_quoted(&[export.as_bytes(), &in_braces].concat())
            )
        }
        Shell::Bash | Shell::OldBash => {
            // The `eval` of bash 3.2 succeeds after a syntax error, which only `$?` shows.
            let last: &[u8] = if shell == Shell::OldBash { b"\n\n_pp[2]=$?" } else { b"" };
            // `_pp` holds the user's PROMPT_COMMAND, the code that ends the command, and its
            // status.
            let hook = r#"$'\n\\eval "${_pp[1]-}"'"#;
            let finish = format!(
                "\\builtin {end} \"${{_pp[2]--}}\"; [[ ${{PROMPT_COMMAND-}} = \"$_pp\"{hook} ]] \
                 && PROMPT_COMMAND=$_pp; \\unset _pp"
            );
            // No braces here: they would keep each line from seeing the aliases and options that
            // earlier lines set. `builtin eval` obeys `set -e` even before `&&`, but drops the
            // pager variables too soon.
            let inner = format!(
                "\\builtin eval -- {} && :; {{ _pp[2]=${{_pp[2]-$?}}; \\eval \"${{_pp[1]}}\"; }} 2>/dev/null",
                dollar_quoted(&[command, last].concat())
            );
            // The line starts with `(:)` and not with a brace because, after an unclosed quote in
            // an `eval`, bash 5.2 treats the next line's `{` as a plain word. `history -p` removes
            // this line from the history, if it was added. bash 3.2 still counts the removed line,
            // and would save another line twice, so there `HISTIGNORE` keeps our later lines out
            // altogether.
            format!(
                "(:); [[ -o history ]] && \\builtin history -p : >/dev/null || :; \
                 [[ $BASH_VERSION = 3* && ${{HISTIGNORE-}} != *_pp=* ]] && HISTIGNORE+=':*_pp=*'; \
                 _pp=(\"${{PROMPT_COMMAND-}}\" {}); \\builtin declare PROMPT_COMMAND+={hook} \
                 2>/dev/null || :; \\builtin {begin}; {pagers}\\eval {}",
                quoted(&finish),
                quoted(&inner)
            )
        }
        Shell::Posix => {
            let pieces = in_braces.chunks(LONGEST_PIECE);
            let pieces =
                pieces.map(|it| format!("'{}'", escaped(it, |byte| format!("\\0{byte:03o}"))));
            // The status is followed by the last lines of both prompts, each after the nonce.
            let prompt = |name| format!("{nonce}${{{name}+${{{name}##*[[:cntrl:]]}}}}");
            // Without `command`, an error in the text would end the whole line.
            format!(
                "{{ \\trap '\\command {end} -; \\trap - INT; \\kill -INT $$' INT; \\command {begin}; }}; \
                 {pagers}\\command eval \"$(\\command printf %b \\\n{})\"; \\\n\
                 {{ \\command {end} \"{status} {}{}\"; \\unset pp_status; \\trap - INT; }} 2>/dev/null",
                Vec::from_iter(pieces).join("\\\n"),
                prompt("PS1"),
                prompt("PS2"),
            )
        }
    }
}
