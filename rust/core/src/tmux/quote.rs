//! All quoting, so that text stays text in each language that it passes through.

use std::borrow::Cow;

use crate::fault::{Fault, Result};

/// Escapes an argument of a request, where a trailing `;` would end the command.
pub fn argument(text: &[u8]) -> Cow<'_, [u8]> {
    match text.strip_suffix(b";") {
        Some(start) => [start, b"\\;"].concat().into(),
        None => text.into(),
    }
}

/// Ends the last command among the arguments of a request, if there is one.
pub(crate) fn end_command(argv: &mut Vec<Vec<u8>>) {
    // tmux 3.3 never frees a `;` that is an argument of its own.
    match argv.last_mut() {
        Some(last) if !matches!(last.last(), None | Some(b'\\' | b';')) => last.push(b';'),
        Some(_) => argv.push(b";".into()),
        None => {}
    }
}

/// Appends one word of a command that tmux will parse, such as a branch of `if-shell`.
pub fn word(text: &[u8], out: &mut Vec<u8>) {
    // Single quotes need no escapes inside double ones, which keeps a chain of witnesses short.
    if text.iter().all(|byte| matches!(byte, b' '..=b'~') && !b"'\\".contains(byte)) {
        out.extend(b"'".iter().chain(text).chain(b"'"));
        return;
    }
    out.push(b'"');
    for &byte in text {
        // tmux's lexer reads 0xff as the end of its input.
        if matches!(byte, 0..0x20 | 0x7f | 0xff | b'"' | b'\\' | b'$' | b'~') {
            out.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]);
        } else {
            out.push(byte);
        }
    }
    out.push(b'"');
}

/// Returns a format that expands to exactly `text`.
pub(crate) fn literal(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'#' | b',' | b'}' => out.push(b'#'),
            // tmux keeps any run of `#` before `[` whole, as a style.
            b'[' if text[..index].ends_with(b"#") => out.extend(b"#{l:}"),
            _ => {}
        }
        out.push(byte);
    }
    out
}

/// Escapes each `%` in `format`, for a command that passes it through `strftime` first.
pub(crate) fn escape_for_strftime(format: &[u8]) -> Vec<u8> {
    format.split(|&byte| byte == b'%').collect::<Vec<_>>().join(&b"%%"[..])
}

/// Wraps a caller's `format` so that [`unescape`] recovers its value on any version of tmux.
///
/// tmux 3.4 and 3.5 print some bytes as backslash escapes but leave backslashes alone. The wrapper
/// doubles backslashes, so that every version's output is unambiguous.
pub fn field(format: &str) -> Result<String> {
    let mut out = String::from(r"#{s/\\/\\\\/:#{l:}");
    let (mut depth, mut characters) = (0, format.chars());
    while let Some(character) = characters.next() {
        match character {
            '#' => {
                let next = characters.next().unwrap_or('#');
                depth += usize::from(next == '{');
                out.extend(['#', next]);
            }
            '}' if depth == 0 => out.push_str("#}"),
            _ => {
                depth -= usize::from(character == '}');
                out.push(character);
            }
        }
    }
    if depth > 0 {
        return Err(Fault::Invalid(format!("the format {format:?} lacks a closing brace")));
    }
    Ok(out + "}")
}

/// Whether `format` is a single variable, which cannot affect the format around it.
///
/// Such a format needs no wrapper for as long as its values hold no backslash.
pub(crate) fn is_variable(format: &str) -> bool {
    let name = format.strip_prefix("#{").and_then(|it| it.strip_suffix('}'));
    name.is_some_and(|it| {
        it.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"@_-".contains(&byte))
    })
}

/// Undoes tmux's backslash escapes.
pub(crate) fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [] => return out,
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, rest)
            }
            [b'\\', letter, rest @ ..] => {
                let control = b"abtnvfr".iter().position(|known| known == letter);
                (control.map_or(*letter, |index| 7 + index as u8), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        out.push(byte);
        text = rest;
    }
}

/// Splits a `pane_start_command`, which tmux quotes for its own parser, into arguments.
pub fn arguments(command: &[u8]) -> Vec<Vec<u8>> {
    let (mut arguments, mut current, mut quote) = (Vec::new(), Vec::new(), None);
    let mut bytes = command.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => current.extend([byte].into_iter().chain(bytes.next())),
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            b' ' if quote.is_none() => arguments.push(unescape(&std::mem::take(&mut current))),
            _ => current.push(byte),
        }
    }
    arguments.push(unescape(&current));
    arguments
}

/// Appends `text` as one shell word with no line break in it. The word is for a POSIX shell whose
/// `IFS` is still the default.
pub(crate) fn shell(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'\'');
    for &byte in text {
        match byte {
            b'\'' => out.extend(br"'\''"),
            b'\n' => out.extend(br#"'"${IFS#??}"'"#),
            _ => out.push(byte),
        }
    }
    out.push(b'\'');
}

/// Encodes `text` in characters that mean nothing to a shell, a format or a glob. Any other byte
/// becomes `+XX`.
pub fn token(text: &[u8]) -> String {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    let mut out = String::with_capacity(text.len());
    for &byte in text {
        if byte.is_ascii_alphanumeric() || b"_./%@-".contains(&byte) {
            out.push(byte.into());
        } else {
            out.extend(
                [b'+', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]].map(char::from),
            );
        }
    }
    out
}

/// Undoes [`token`].
pub fn untoken(mut text: &[u8]) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut out = Vec::with_capacity(text.len());
    while let Some((&byte, rest)) = text.split_first() {
        let escaped = match rest {
            [high, low, ..] if byte == b'+' => digit(high).zip(digit(low)),
            _ => None,
        };
        out.push(escaped.map_or(byte, |(high, low)| (high << 4 | low) as u8));
        text = &rest[escaped.map_or(0, |_| 2)..];
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn start_commands_split_as_tmux_quoted_them() {
        let command = br#"a "b c" '' '"' \; "x\"\$y\n" \~z"#;
        let expected: [&[u8]; 7] = [b"a", b"b c", b"", b"\"", b";", b"x\"$y\n", b"~z"];
        assert_eq!(arguments(command), expected);
    }

    #[test]
    fn a_separator_joins_a_word_only_where_tmux_would_split_it_off_again() {
        for (word, expected) in [("a", "a;"), ("", " ;"), ("a\\", "a\\ ;"), ("a;", "a\\; ;")] {
            let mut argv = vec![argument(word.as_bytes()).into_owned()];
            end_command(&mut argv);
            assert_eq!(argv.join(&b' '), expected.as_bytes());
        }
    }

    #[test]
    fn a_field_cannot_close_its_wrapper() {
        assert!(field("a}#").unwrap().ends_with("a#}##}"));
        assert!(field("#{?a,#{b},#}}").unwrap().ends_with("#{?a,#{b},#}}}"));
        assert!(field("#{a").is_err());
    }
}
