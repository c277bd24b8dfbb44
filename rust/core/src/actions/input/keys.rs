//! tmux's key names, as the bytes that a terminal sends for them.
//!
//! `send-keys` would know these, but it copies keys to synchronized panes, feeds them to copy
//! mode, and types an unknown name letter by letter.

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

/// The bytes for `name`, or `None` if it is not a key with a standard encoding.
pub(super) fn encode(name: &str, application_cursor: bool) -> Option<String> {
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
        (Key::Character(character), _) if modifiers & SHIFT == 0 => {
            let character = if modifiers & CONTROL == 0 { character } else { control(character)? };
            (modifiers & META != 0).then_some('\x1b').into_iter().chain([character]).collect()
        }
        (Key::Character(_), _) => return None,
        (Key::Cursor(last), 0) if !application_cursor => format!("\x1b[{last}"),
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
