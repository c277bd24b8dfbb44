//! The line that runs a command between two marks. Pure.
//!
//! The marks are lines of output: `ppNONCE` before the command, and `ppNONCE STATUS` after it. The
//! line itself is printable ASCII, and has `pp` and the nonce only apart. It starts with a block, so
//! that a key which a person gets in front of it makes a syntax error, and not another command.

/// Each is `cat` for the length of a command that does not name it.
const PAGERS: [&str; 5] = ["PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER", "GH_PAGER"];
/// A terminal that edits lines itself cuts them, on macOS at 1,023 bytes.
const LONGEST_PIECE: usize = 150;

/// The start of the mark that ends a command.
pub(super) fn end_mark(nonce: &str) -> String {
    format!("pp{nonce} ")
}

/// `text` with all that a shell, `printf` or a line editor may act on written by `code`.
fn escaped(text: &[u8], code: impl Fn(u8) -> String) -> String {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && !b"'\\!".contains(&byte);
    text.iter()
        .map(|&byte| if is_plain(byte) { char::from(byte).into() } else { code(byte) })
        .collect()
}

fn dollar_quoted(text: &[u8]) -> String {
    format!("$'{}'", escaped(text, |byte| format!("\\{byte:03o}")))
}

/// The line for the shell of this name. Any but bash, zsh and fish is taken for a POSIX shell.
///
/// The marks go to standard input, which is still the terminal after `exec >file`. A backslash
/// keeps an alias away from a word.
pub(super) fn line(shell: &str, command: &[u8], nonce: &str) -> String {
    let is_named = |name: &&str| memchr::memmem::find(command, name.as_bytes()).is_some();
    let pagers = PAGERS.into_iter().filter(|name| !is_named(name));
    let pagers: String = pagers.map(|name| format!("{name}=cat ")).collect();
    let begin = format!("printf 'pp%s\\n' {nonce} >&0");
    let end = format!("printf '\\npp%s %d %s\\n' {nonce}");
    // Under `set -e` the failure of `eval` would end the shell where that of its text would not.
    let in_braces = [b"{ :;\n", command, b"\n\n}; pp_status=$?"].concat();
    let status = "\"${pp_status-$?}\"";
    match shell {
        "fish" => {
            let text = escaped(command, |byte| format!("'\\X{byte:02x}'"));
            format!(
                "begin; builtin {begin}; {pagers}eval '{text}'; builtin {end} $status '' >&0; end"
            )
        }
        "zsh" => format!(
            " {{ \\builtin {begin}; {pagers}\\eval {}; }} always \
             {{ {{ \\builtin {end} {status} '' >&0; \\unset pp_status; }} 2>/dev/null; }}",
            dollar_quoted(&in_braces)
        ),
        "bash" => {
            // Here braces would keep a line from seeing the aliases and options of those before it.
            // `builtin eval` obeys `set -e` even before `&&`, but forgets the pagers too soon.
            let inner = format!(
                "\\builtin eval -- {} && :; {{ \\builtin {end} \"$?\" \"${{PS2-}}\" >&0; }} 2>/dev/null",
                dollar_quoted(command)
            );
            // After an unclosed quote in an `eval`, bash 5.2 takes the next line's `{` for a word.
            format!(" (:); \\builtin {begin}; {pagers}\\eval {}", double_escaped(&inner))
        }
        _ => {
            let pieces = in_braces.chunks(LONGEST_PIECE);
            let pieces =
                pieces.map(|it| format!("'{}'", escaped(it, |byte| format!("\\0{byte:03o}"))));
            // Without `command`, an error in the text would end the whole line.
            format!(
                " {{ \\command {begin}; }}; {pagers}\\command eval \"$(\\command printf %b {})\"; \
                 {{ \\command {end} {status} \"${{PS2-}}\" >&0; \\unset pp_status; }} 2>/dev/null",
                Vec::from_iter(pieces).join("\\\n")
            )
        }
    }
}

/// One word for a line that has been escaped once already.
fn double_escaped(line: &str) -> String {
    format!("'{}'", line.replace('\'', "'\\''"))
}
