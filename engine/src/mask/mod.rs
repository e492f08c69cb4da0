//! Keeps secrets out of the log, and so out of all that is derived from it.
//!
//! A secret becomes a placeholder: `[masked:NAME]` for a value that omp was told of, `[masked:kind:1a2b3c4d]` for one
//! that it recognises by its shape or its context. No stored table leads back. A file's placeholders are found by
//! masking that file again, so they can be restored after a restart too.

mod context;
mod entry;
mod fingerprint;
mod memory;
mod prefilter;
mod restore;
mod scan;
mod shapes;
mod stream;
#[cfg(test)]
mod tests;
mod variables;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use bstr::{ByteSlice, ByteVec};

pub use fingerprint::Fingerprint;
pub use memory::Origin;
pub use restore::{Audience, Destination, Misplaced, placeholders};
pub use shapes::may_be_in_a_key;
pub use stream::MaskStream;
pub use variables::secret_in_variable;

use memory::Memory;
use scan::{Cursor, Scan};
use shapes::Match;

const OPENING: &str = "[masked:";
/// The kind of a secret that only its context gave away.
const BY_CONTEXT: &str = "secret";
const DIGEST_LENGTH: usize = 8;

type Salt = LazyLock<[u8; 32], Box<dyn FnOnce() -> [u8; 32] + Send>>;

/// Masks text, and remembers the secrets that it meets there. Clones share what they remember.
#[derive(Clone)]
pub struct Masker {
    memory: Arc<RwLock<Memory>>,
    salt: Arc<Salt>,
}

impl Default for Masker {
    fn default() -> Self {
        Self::with_salt(|| [0; 32])
    }
}

impl Masker {
    /// A masker that knows no secret yet. A password can be guessed, so its digest is salted with what no reader of the
    /// log has. `salt` is called when the first one is met.
    pub fn with_salt(salt: impl FnOnce() -> [u8; 32] + Send + 'static) -> Self {
        Self { memory: Arc::default(), salt: Arc::new(LazyLock::new(Box::new(salt))) }
    }

    /// Masks `value` from now on, unless it is too short or too plain to be a secret, as the key `none` is.
    pub fn learn(&self, name: &str, value: &str, origin: Origin) {
        let value = value.trim();
        // Line by line, so that line numbers stay true. A line with spaces is the frame around a secret, not part of it.
        if value.contains('\n') {
            for line in value.lines().map(str::trim).filter(|line| !line.contains(' ')) {
                self.learn(name, line, origin);
            }
        } else if variables::could_be_secret(value) {
            let name = name.replace(|letter: char| !restore::is_label(letter), "_");
            let mut memory = self.memory_mut();
            let numbered = (2..).map(|number| format!("{OPENING}{name}:{number}]"));
            let mut choices = [format!("{OPENING}{name}]")].into_iter().chain(numbered);
            let placeholder = choices.find(|choice| !memory.has_placeholder(choice));
            memory.learn(value.as_bytes(), placeholder.unwrap_or_default(), origin);
        }
    }

    /// The text with a placeholder for each secret.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(masked) => as_text(masked).into(),
        }
    }

    /// As [`Self::mask`], for text that is yet to be cut into pages or excerpts, and may not be UTF-8.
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
        for (range, placeholder) in self.secrets(text, cursor, is_whole) {
            masked.push_str(&text[from..range.start]);
            masked.push_str(placeholder);
            from = range.end;
        }
        let rest = &text[from..cursor.at];
        if masked.is_empty() { rest.into() } else { [&masked, rest].concat().into() }
    }

    /// The secrets from the cursor on, with their placeholders.
    fn secrets(
        &self,
        text: &[u8],
        cursor: &mut Cursor,
        is_whole: bool,
    ) -> Vec<(Range<usize>, String)> {
        // A keyword that a stream has given out may have its value in this piece.
        let mut starts =
            self.memory().prefilter.starts(text, cursor.at.saturating_sub(context::MAX_REACH));
        let mut context = context::find(text, &starts.keywords, is_whole);
        context.values.retain(|value| value.start >= cursor.at);
        starts.secrets.retain(|start| *start >= cursor.at);
        let (recalled, cut_off) = self.recognise(text, &starts.secrets);
        context.undecided =
            cut_off.filter(|_| !is_whole).into_iter().chain(context.undecided).min();
        let mut has_learned = false;
        for value in context.values.iter().map(|value| &text[value.clone()]).chain(recalled) {
            has_learned |= self.learn_from_context(value);
        }
        let memory = self.memory();
        if has_learned {
            starts = memory.prefilter.starts(text, cursor.at);
        }
        let scan = Scan { text, is_whole, memory: &memory, starts: &starts.secrets, context };
        let (mut secrets, mut key_lines) = (Vec::new(), Vec::new());
        while let Some((range, kind)) = scan.next_secret(cursor) {
            let value = &text[range.clone()];
            let known = memory.get(value).map(|secret| secret.placeholder.clone());
            let placeholder = known.unwrap_or_else(|| self.placeholder(kind, value));
            let is_full_line = kind == shapes::PRIVATE_KEY && value.len() >= shapes::FULL_KEY_LINE;
            if is_full_line && cursor.is_below_key_header() {
                key_lines.push((value, placeholder.clone()));
            }
            secrets.push((range, placeholder));
        }
        drop(memory);
        // Without the header, nothing but memory tells a line of a key from any other base64.
        for (line, placeholder) in key_lines {
            self.memory_mut().learn(line, placeholder, Origin::Text);
        }
        for (range, placeholder) in &secrets {
            self.memory_mut().note(&text[range.clone()], placeholder.clone());
        }
        secrets
    }

    /// Masks a value without its context from now on, unless it could be an ordinary word or has a shape to be told by.
    /// Says whether it is new.
    fn learn_from_context(&self, value: &[u8]) -> bool {
        let is_new = value.to_str().is_ok_and(variables::could_be_secret)
            && shapes::token(b"", value, true, &mut 0).1 != Match::Yes(value.len())
            && self.memory().get(value).is_none();
        if is_new {
            let placeholder = self.placeholder(BY_CONTEXT, value);
            self.memory_mut().learn(value, placeholder, Origin::Text);
            if let Some(fingerprint) = self.fingerprint(value) {
                self.memory_mut().keep(fingerprint);
            }
        }
        is_new
    }

    fn placeholder(&self, kind: &str, value: &[u8]) -> String {
        let digest = if kind == BY_CONTEXT {
            blake3::keyed_hash(&self.salt, value)
        } else {
            blake3::hash(value)
        };
        format!("{OPENING}{kind}:{}]", &digest.to_hex()[..DIGEST_LENGTH])
    }

    fn memory(&self) -> RwLockReadGuard<'_, Memory> {
        self.memory.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn memory_mut(&self) -> RwLockWriteGuard<'_, Memory> {
        self.memory.write().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_key_line(placeholder: &str) -> bool {
    placeholder[OPENING.len()..].starts_with(shapes::PRIVATE_KEY)
}

/// Text stays UTF-8 when it is masked, as a secret begins and ends with a whole character.
fn as_text(masked: Vec<u8>) -> String {
    String::from_utf8(masked).unwrap_or_else(|error| error.into_bytes().into_string_lossy())
}
