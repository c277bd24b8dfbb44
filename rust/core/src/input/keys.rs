//! tmux's key names, as the bytes that a terminal sends for them.
//!
//! `send-keys` knows these names too, but it copies keys to synchronized panes, feeds them to copy
//! mode, and types an unknown name letter by letter.

use crate::proof::{Error, Result};

const SHIFT: u8 = 1;
const META: u8 = 2;
const CONTROL: u8 = 4;

enum Key {
    Character(char),
    /// `ESC [ x`, or `ESC O x` if the program asked for that.
    Cursor(char),
    /// `ESC O x`
    Function(char),
    /// `ESC [ n ~`
    Numbered(u8),
}

/// The key encoding that a pane's program has asked for.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    application_cursor: bool,
    /// xterm's `modifyOtherKeys`: 1 for keys that have no other code, 2 for all with a modifier.
    extension: u8,
    /// Extended keys are `ESC [ code ; modifiers u`, and not `ESC [ 27 ; modifiers ; code ~`.
    is_csi_u: bool,
}

impl Encoding {
    pub const FORMAT: &str =
        "#{keypad_cursor_flag}/#{pane_key_mode}/#{extended-keys}/#{extended-keys-format}";
    /// An encoding that has a code for every key.
    pub const RICHEST: Self = Self { application_cursor: false, extension: 1, is_csi_u: true };

    /// Parses the value of [`Self::FORMAT`]. Before 3.5, tmux does not say whether a program asked
    /// for extended keys, so they are used only if `extended-keys` is `always`.
    pub fn parse(facts: &[u8]) -> Self {
        let mut facts = facts.split(|&byte| byte == b'/');
        let [cursor, mode, option, format] = [(); 4].map(|()| facts.next().unwrap_or_default());
        let extension = match (mode, option) {
            (b"Ext 2", _) => 2,
            (b"Ext 1", _) | (b"", b"always") => 1,
            _ => 0,
        };
        Self { application_cursor: cursor == b"1", extension, is_csi_u: format != b"xterm" }
    }

    fn character(self, character: char, modifiers: u8) -> Option<String> {
        let plain = if modifiers & CONTROL == 0 { Some(character) } else { control(character) };
        let plain = plain.filter(|_| modifiers & SHIFT == 0).map(|character| {
            (modifiers & META != 0).then_some('\x1b').into_iter().chain([character]).collect()
        });
        let (code, number) = (u32::from(character), modifiers + 1);
        match self.extension {
            0 => plain,
            _ if modifiers == 0 || (self.extension == 1 && plain.is_some()) => plain,
            _ if self.is_csi_u => Some(format!("\x1b[{code};{number}u")),
            _ => Some(format!("\x1b[27;{number};{code}~")),
        }
    }
}

/// Returns the bytes for the key `name`. Refuses an unknown name, and a key that the program could
/// not tell from another.
pub(super) fn encode(name: &str, encoding: Encoding) -> Result<String> {
    bytes(name, encoding).ok_or_else(|| {
        Error::Invalid(match bytes(name, Encoding::RICHEST) {
            None => format!("{name:?} is not a key such as C-c, Enter or Up; use send for text"),
            Some(_) => format!(
                "{name:?} is not a key that this program is known to tell from the plain one: it \
                 must ask for extended keys, under tmux 3.5 or later with extended-keys on"
            ),
        })
    })
}

fn bytes(name: &str, encoding: Encoding) -> Option<String> {
    let (mut modifiers, mut name) = (0, name);
    while let [modifier, b'-', _, ..] = name.as_bytes() {
        modifiers |= match modifier.to_ascii_uppercase() {
            b'S' => SHIFT,
            b'M' => META,
            b'C' => CONTROL,
            _ => return None,
        };
        name = &name[2..];
    }
    if let [b'^', _] = name.as_bytes() {
        (modifiers, name) = (modifiers | CONTROL, &name[1..]);
    }
    let code = modifiers + 1;
    Some(match (key(name)?, modifiers) {
        (Key::Character('\t'), SHIFT) | (Key::Cursor('Z'), 0) => "\x1b[Z".into(),
        (Key::Character(character), _) => encoding.character(character, modifiers)?,
        (Key::Cursor(last), 0) if !encoding.application_cursor => format!("\x1b[{last}"),
        (Key::Cursor(last) | Key::Function(last), 0) => format!("\x1bO{last}"),
        (Key::Cursor(last) | Key::Function(last), _) => format!("\x1b[1;{code}{last}"),
        (Key::Numbered(number), 0) => format!("\x1b[{number}~"),
        (Key::Numbered(1), _) => format!("\x1b[1;{code}H"),
        (Key::Numbered(4), _) => format!("\x1b[1;{code}F"),
        (Key::Numbered(number), _) => format!("\x1b[{number};{code}~"),
    })
}

fn control(character: char) -> Option<char> {
    match character {
        '@'..='_' | 'a'..='z' | ' ' => Some(char::from(character as u8 & 0x1f)),
        '?' => Some('\x7f'),
        _ => None,
    }
}

fn key(name: &str) -> Option<Key> {
    if let Ok(character) = name.parse::<char>() {
        return (!character.is_control()).then_some(Key::Character(character));
    }
    Some(match name.to_ascii_lowercase().as_str() {
        "enter" => Key::Character('\r'),
        "tab" => Key::Character('\t'),
        "escape" => Key::Character('\x1b'),
        "space" => Key::Character(' '),
        "bspace" => Key::Character('\x7f'),
        "btab" => Key::Cursor('Z'),
        "up" => Key::Cursor('A'),
        "down" => Key::Cursor('B'),
        "right" => Key::Cursor('C'),
        "left" => Key::Cursor('D'),
        "home" => Key::Numbered(1),
        "ic" | "insert" => Key::Numbered(2),
        "dc" | "delete" => Key::Numbered(3),
        "end" => Key::Numbered(4),
        "ppage" | "pageup" | "pgup" => Key::Numbered(5),
        "npage" | "pagedown" | "pgdn" => Key::Numbered(6),
        other => match other.strip_prefix('f')?.parse::<usize>().ok()? {
            number @ 1..=4 => Key::Function(['P', 'Q', 'R', 'S'][number - 1]),
            number @ 5..=12 => Key::Numbered([15, 17, 18, 19, 20, 21, 23, 24][number - 5]),
            _ => return None,
        },
    })
}
