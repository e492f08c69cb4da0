//! One key in the encodings that terminals use: the traditional one, xterm's `modifyOtherKeys` and kitty's.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

pub const ESCAPE: u8 = 0x1b;
/// No key takes this many bytes, so a longer sequence is dropped.
const MAX_SEQUENCE_BYTES: usize = 64;

/// The letters of the Russian, Greek and Hebrew layouts, each at the place of its key in [`LATIN`].
const LAYOUTS: [&str; 3] =
    ["йцукенгшщзфывапролдячсмить", ";ςερτυθιοπασδφγηξκλζχψωβνμ", "/'קראטוןםפשדגכעיחלךזסבהנמצ"];
const LATIN: &str = "qwertyuiopasdfghjklzxcvbnm";

/// kitty numbers the keypad's keys from here, in this order.
const FIRST_KEYPAD_CODE: u32 = 57399;
const KEYPAD_CHARACTERS: &str = "0123456789./*-+\r=,";
#[rustfmt::skip]
const KEYPAD_MOVES: [KeyCode; 10] = [
    KeyCode::Left, KeyCode::Right, KeyCode::Up, KeyCode::Down, KeyCode::PageUp,
    KeyCode::PageDown, KeyCode::Home, KeyCode::End, KeyCode::Insert, KeyCode::Delete,
];

/// What one character or one escape sequence stands for.
pub enum Token {
    Event(Event),
    PasteStart,
    Unknown,
}

/// The first token of the bytes and its length, or `None` if it is not whole yet.
pub fn token(bytes: &[u8]) -> Option<(Token, usize)> {
    let plain = |code| key(code, KeyModifiers::NONE);
    match bytes {
        [] => None,
        // Some terminals put Esc before an arrow for Alt.
        [ESCAPE, ESCAPE, b'[' | b'O', b'A'..=b'D', ..] => with_alt(&bytes[1..]),
        [ESCAPE] | [ESCAPE, ESCAPE, ..] => Some((plain(KeyCode::Esc), 1)),
        [ESCAPE, b'[', b'['] => None,
        // The first function keys of the Linux console.
        [ESCAPE, b'[', b'[', letter @ b'A'..=b'E', ..] => {
            Some((plain(KeyCode::F(letter - b'@')), 4))
        }
        [ESCAPE, b'[', rest @ ..] => {
            let is_parameter = |byte: &&u8| (b' '..=b'?').contains(*byte);
            let length = rest.iter().take(MAX_SEQUENCE_BYTES).take_while(is_parameter).count();
            let last = *rest.get(length)?;
            if last.is_ascii_control() {
                return Some((Token::Unknown, 2 + length));
            }
            let parameters = str::from_utf8(&rest[..length]).unwrap_or_default();
            Some((sequence(parameters, last).unwrap_or(Token::Unknown), 3 + length))
        }
        [ESCAPE, b'O', b'M', ..] => Some((plain(KeyCode::Enter), 3)),
        [ESCAPE, b'O', letter, ..] if lettered(*letter).is_some() => {
            Some((plain(lettered(*letter)?), 3))
        }
        [ESCAPE, rest @ ..] => with_alt(rest),
        _ => {
            let start = &bytes[..bytes.len().min(4)];
            match start.utf8_chunks().next()?.valid().chars().next() {
                Some(first) => Some((character(first, KeyModifiers::NONE), first.len_utf8())),
                None => Some((Token::Unknown, str::from_utf8(start).err()?.error_len()?)),
            }
        }
    }
}

fn with_alt(bytes: &[u8]) -> Option<(Token, usize)> {
    Some(match token(bytes)? {
        (Token::Event(Event::Key(it)), length) => {
            (key(it.code, it.modifiers | KeyModifiers::ALT), 1 + length)
        }
        (other, length) => (other, 1 + length),
    })
}

/// Reads `CSI parameters last`.
fn sequence(parameters: &str, last: u8) -> Option<Token> {
    let number = |field: usize, part: usize| {
        parameters.split(';').nth(field)?.split(':').nth(part)?.parse::<u32>().ok()
    };
    let held = number(1, 0).unwrap_or(1).saturating_sub(1);
    let bits = [KeyModifiers::SHIFT, KeyModifiers::ALT, KeyModifiers::CONTROL, KeyModifiers::SUPER];
    let is_held = |(bit, _): &(usize, KeyModifiers)| held & (1 << bit) != 0;
    let modifiers: KeyModifiers =
        bits.into_iter().enumerate().filter(is_held).map(|it| it.1).collect();
    let is_release = number(1, 1) == Some(3);
    let code = match (last, number(0, 0)) {
        _ if is_release => return None,
        (b'I', None) => return Some(Token::Event(Event::FocusGained)),
        (b'O', None) => return Some(Token::Event(Event::FocusLost)),
        (b'~', Some(200)) => return Some(Token::PasteStart),
        (b'~', Some(27)) => return numbered(number(2, 0)?, modifiers),
        (b'u', Some(code)) => {
            let shifted = number(0, 1).filter(|_| modifiers.contains(KeyModifiers::SHIFT));
            let latin = number(0, 2).filter(|_| code > 0x7f && is_shortcut(modifiers));
            return numbered(latin.or(shifted).unwrap_or(code), modifiers);
        }
        (b'Z', _) => return Some(key(KeyCode::Tab, modifiers | KeyModifiers::SHIFT)),
        (b'~', Some(1 | 7)) => KeyCode::Home,
        (b'~', Some(2)) => KeyCode::Insert,
        (b'~', Some(3)) => KeyCode::Delete,
        (b'~', Some(4 | 8)) => KeyCode::End,
        (b'~', Some(5)) => KeyCode::PageUp,
        (b'~', Some(6)) => KeyCode::PageDown,
        (b'~', Some(code @ 11..=15)) => KeyCode::F(code as u8 - 10),
        (b'~', Some(code @ 17..=21)) => KeyCode::F(code as u8 - 11),
        (b'~', Some(code @ 23..=24)) => KeyCode::F(code as u8 - 12),
        (letter, None | Some(1)) => lettered(letter)?,
        _ => return None,
    };
    Some(key(code, modifiers))
}

fn lettered(letter: u8) -> Option<KeyCode> {
    Some(match letter {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'F' => KeyCode::End,
        b'H' => KeyCode::Home,
        b'P'..=b'S' => KeyCode::F(letter - b'O'),
        _ => return None,
    })
}

/// A key that is named by its code point. kitty's other private codes are keys such as Caps Lock.
fn numbered(code: u32, modifiers: KeyModifiers) -> Option<Token> {
    if !(0xe000..=0xf8ff).contains(&code) {
        return Some(character(char::from_u32(code)?, modifiers));
    }
    let place = code.checked_sub(FIRST_KEYPAD_CODE)? as usize;
    Some(match KEYPAD_CHARACTERS.chars().nth(place) {
        Some(typed) => character(typed, modifiers),
        None => key(*KEYPAD_MOVES.get(place - KEYPAD_CHARACTERS.len())?, modifiers),
    })
}

fn character(typed: char, modifiers: KeyModifiers) -> Token {
    let control = |byte: u8| key(KeyCode::Char(byte.into()), modifiers | KeyModifiers::CONTROL);
    match typed {
        '\r' => key(KeyCode::Enter, modifiers),
        '\t' => key(KeyCode::Tab, modifiers),
        '\x1b' => key(KeyCode::Esc, modifiers),
        '\x7f' => key(KeyCode::Backspace, modifiers),
        '\0' => control(b' '),
        '\x01'..='\x1a' => control(typed as u8 - 1 + b'a'),
        '\x1c'..='\x1f' => control(b"\\]^_"[typed as usize - 0x1c]),
        _ => key(KeyCode::Char(typed), modifiers),
    }
}

fn is_shortcut(modifiers: KeyModifiers) -> bool {
    modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT)
}

/// A shortcut goes by the key's place, since a layout without Latin letters could not type it otherwise.
fn key(mut code: KeyCode, modifiers: KeyModifiers) -> Token {
    if let Some(letter) = code.as_char().filter(|it| !it.is_ascii() && is_shortcut(modifiers))
        && let Some(place) = LAYOUTS.iter().find_map(|it| it.chars().position(|c| c == letter))
    {
        code = KeyCode::Char(LATIN.as_bytes()[place].into());
    }
    Token::Event(Event::Key(KeyEvent::new(code, modifiers)))
}
