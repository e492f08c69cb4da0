//! Keeps secrets out of the log, and so out of all that is derived from it.
//!
//! A secret becomes a placeholder: `[masked:NAME]` for a value that omp knows, `[masked:kind:1a2b3c4d]` for one that it
//! knows by its shape. No table leads back. A file's placeholders are found by masking that file again, so they can be
//! restored into it alone, and after a restart too.

mod entry;
mod restore;
mod scan;
mod shapes;
mod stream;
#[cfg(test)]
mod tests;
mod variables;

use std::borrow::Cow;

use bstr::ByteVec;

pub use restore::{ForeignPlaceholder, placeholders};
pub use shapes::may_be_in_a_key;
pub use stream::MaskStream;
pub use variables::secret_in_variable;

use scan::{Cursor, Sieve};

const OPENING: &str = "[masked:";

#[derive(Clone)]
struct Known {
    value: String,
    placeholder: String,
}

/// Cheap to make: nothing is compiled.
#[derive(Clone)]
pub struct Masker {
    /// Longest first, so that a value that starts with another is masked whole.
    known: Vec<Known>,
    sieve: Sieve,
}

impl Default for Masker {
    fn default() -> Self {
        let mut sieve = Sieve::default();
        shapes::prefixes().for_each(|prefix| sieve.add(prefix.as_bytes()));
        Self { known: Vec::new(), sieve }
    }
}

impl Masker {
    /// Masks `value` from now on, unless it is too short or too plain to be a secret, as the key `none` is.
    pub fn learn(&mut self, name: &str, value: &str) {
        let value = value.trim();
        // Line by line, so that line numbers stay true. A line with spaces is the frame around a secret, not part of it.
        if value.contains('\n') {
            return value
                .lines()
                .map(str::trim)
                .filter(|line| !line.contains(' '))
                .for_each(|line| self.learn(name, line));
        }
        if !variables::could_be_secret(value) || self.knows(value) {
            return;
        }
        let name = name.replace(|letter: char| !restore::is_label(letter), "_");
        let taken =
            |placeholder: &String| self.known.iter().any(|known| known.placeholder == *placeholder);
        let numbered = (2..).map(|number| format!("{OPENING}{name}:{number}]"));
        let mut choices = [format!("{OPENING}{name}]")].into_iter().chain(numbered);
        let placeholder = choices.find(|choice| !taken(choice)).unwrap_or_default();
        let position = self.known.partition_point(|known| known.value.len() > value.len());
        self.known.insert(position, Known { value: value.into(), placeholder });
        self.sieve.add(value.as_bytes());
    }

    pub fn knows(&self, value: &str) -> bool {
        self.known.iter().any(|known| known.value == value)
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(masked) => as_text(masked).into(),
        }
    }

    /// For text that is yet to be cut into pages or excerpts, and may not be UTF-8.
    pub fn mask_bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.replace(text, &mut Cursor::default(), true)
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// The masked text from the cursor on, as far as it can be settled.
    fn replace<'a>(&self, text: &'a [u8], cursor: &mut Cursor, is_whole: bool) -> Cow<'a, [u8]> {
        let (mut masked, mut from) = (Vec::new(), cursor.at);
        while let Some((range, placeholder)) = self.next_secret(text, cursor, is_whole) {
            masked.push_str(&text[from..range.start]);
            masked.push_str(placeholder);
            from = range.end;
        }
        let rest = &text[from..cursor.at];
        if masked.is_empty() { rest.into() } else { [&masked, rest].concat().into() }
    }
}

/// Text stays UTF-8 when it is masked, as a secret begins and ends with a whole character.
fn as_text(masked: Vec<u8>) -> String {
    String::from_utf8(masked).unwrap_or_else(|error| error.into_bytes().into_string_lossy())
}
