//! A key with its modifiers, by the name that the key table and the help use: `ctrl+r`, `shift+tab`, `?`.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// A key with its modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chord(KeyModifiers, KeyCode);

impl Chord {
    /// Parses a name such as `ctrl+r`.
    pub fn named(name: &str) -> Option<Self> {
        let mut words = name.rsplit('+');
        let code = match words.next()? {
            "enter" => KeyCode::Enter,
            "esc" => KeyCode::Esc,
            "tab" => KeyCode::Tab,
            "space" => KeyCode::Char(' '),
            "backspace" => KeyCode::Backspace,
            "delete" => KeyCode::Delete,
            "up" => KeyCode::Up,
            "down" => KeyCode::Down,
            "left" => KeyCode::Left,
            "right" => KeyCode::Right,
            "home" => KeyCode::Home,
            "end" => KeyCode::End,
            "pageup" => KeyCode::PageUp,
            "pagedown" => KeyCode::PageDown,
            character => KeyCode::Char(character.parse().ok()?),
        };
        let modifiers = words.map(|word| match word {
            "ctrl" => Some(KeyModifiers::CONTROL),
            "alt" => Some(KeyModifiers::ALT),
            "shift" => Some(KeyModifiers::SHIFT),
            _ => None,
        });
        Some(Self(modifiers.collect::<Option<_>>()?, code))
    }
}

impl From<KeyEvent> for Chord {
    fn from(key: KeyEvent) -> Self {
        match key.code {
            KeyCode::BackTab => Self(key.modifiers | KeyModifiers::SHIFT, KeyCode::Tab),
            // Shift has already gone into the character.
            KeyCode::Char(_) => Self(key.modifiers - KeyModifiers::SHIFT, key.code),
            code => Self(key.modifiers, code),
        }
    }
}

impl From<Chord> for KeyEvent {
    fn from(Chord(modifiers, code): Chord) -> Self {
        Self::new(code, modifiers)
    }
}

/// Whether the key is one of those named, with spaces between the names.
pub fn is(key: KeyEvent, names: &str) -> bool {
    names.split(' ').any(|name| Chord::named(name) == Some(key.into()))
}
