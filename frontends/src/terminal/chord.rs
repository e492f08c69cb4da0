//! A key with its modifiers, by the name that the settings and the help use: `ctrl+r`, `shift+tab`, `?`.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const KEYS: &[(&str, KeyCode)] = &[
    ("enter", KeyCode::Enter),
    ("return", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("escape", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];

const MODIFIERS: &[(&str, KeyModifiers)] = &[
    ("ctrl", KeyModifiers::CONTROL),
    ("alt", KeyModifiers::ALT),
    ("shift", KeyModifiers::SHIFT),
    ("super", KeyModifiers::SUPER),
];

/// A key with its modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chord(KeyModifiers, KeyCode);

impl Chord {
    /// Parses a name such as `ctrl+r`. Letter case counts only in a name that is one letter.
    pub fn named(name: &str) -> Option<Self> {
        if let Ok(character) = name.parse() {
            return Some(Self(KeyModifiers::NONE, KeyCode::Char(character)));
        }
        let name = name.to_lowercase();
        let (mut modifiers, mut rest) = (KeyModifiers::NONE, name.as_str());
        while let Some((word, after)) = rest.split_once('+').filter(|_| rest != "+") {
            modifiers |= MODIFIERS.iter().find(|(known, _)| *known == word)?.1;
            rest = after;
        }
        let function = || rest.strip_prefix('f')?.parse().ok().filter(|n| (1..=12).contains(n));
        let named = KEYS.iter().find(|(known, _)| *known == rest).map(|(_, code)| *code);
        let code = named.or(function().map(KeyCode::F)).or(rest.parse().ok().map(KeyCode::Char))?;
        Some(KeyEvent::new(code, modifiers).into())
    }

    /// Whether the key types a character.
    pub fn is_typing(self) -> bool {
        self.0.is_empty() && matches!(self.1, KeyCode::Char(_))
    }
}

impl fmt::Display for Chord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(mut modifiers, code) = *self;
        if code.as_char().is_some_and(|character| character.is_ascii_uppercase()) {
            modifiers |= KeyModifiers::SHIFT;
        }
        for (name, _) in MODIFIERS.iter().filter(|(_, modifier)| modifiers.contains(*modifier)) {
            write!(formatter, "{name}+")?;
        }
        match KEYS.iter().find(|(_, known)| *known == code) {
            Some((name, _)) => formatter.write_str(name),
            None => formatter.write_str(&code.to_string().to_lowercase()),
        }
    }
}

impl From<KeyEvent> for Chord {
    fn from(key: KeyEvent) -> Self {
        match key.code {
            KeyCode::BackTab => Self(key.modifiers | KeyModifiers::SHIFT, KeyCode::Tab),
            // Shift goes into the character, where the terminal has not put it there already.
            KeyCode::Char(character) if key.modifiers.contains(KeyModifiers::SHIFT) => Self(
                key.modifiers - KeyModifiers::SHIFT,
                KeyCode::Char(character.to_ascii_uppercase()),
            ),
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
