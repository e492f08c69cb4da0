//! Recognises the secrets of an earlier run, though none of them was stored.

use serde::{Deserialize, Serialize};

use super::Masker;
use super::prefilter::Prefilter;

/// What is kept of a secret: enough to know it when it appears again, and not enough to make it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The prefilter's slot for its start.
    pub(super) slot: u16,
    pub(super) length: usize,
    /// Salted, as a placeholder's is.
    pub(super) digest: [u8; 8],
}

impl Masker {
    /// The fingerprints of the secrets that their context gave away, oldest first. The list only grows.
    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        self.memory().fingerprints.clone()
    }

    /// Masks the secrets with these fingerprints wherever they stand.
    pub fn recall(&self, fingerprints: &[Fingerprint]) {
        let mut memory = self.memory_mut();
        for fingerprint in fingerprints {
            memory.recall(*fingerprint);
        }
    }

    pub(super) fn fingerprint(&self, value: &[u8]) -> Option<Fingerprint> {
        let digest = *blake3::keyed_hash(&self.salt, value).as_bytes().first_chunk()?;
        Some(Fingerprint { slot: Prefilter::slot_of(value)?, length: value.len(), digest })
    }

    /// The recalled secrets at `starts`, and the first place where the text may end in the middle of one.
    pub(super) fn recognise<'a>(
        &self,
        text: &'a [u8],
        starts: &[usize],
    ) -> (Vec<&'a [u8]>, Option<usize>) {
        let memory = self.memory();
        let (mut values, mut cut_off) = (Vec::new(), None);
        for &at in starts.iter().take_while(|_| !memory.awaited.is_empty()) {
            let (before, rest) = text.split_at(at);
            let Some(slot) = Prefilter::slot_of(rest) else {
                // Two bytes tell nothing, so only those that start a word are waited on. A prompt must get through.
                let starts_word = !before.last().is_some_and(u8::is_ascii_alphanumeric);
                let may_go_on = starts_word && !rest.iter().any(u8::is_ascii_whitespace);
                cut_off = cut_off.or(may_go_on.then_some(at));
                continue;
            };
            for length in memory.awaited_lengths(slot) {
                match rest.get(..length) {
                    Some(value) => {
                        if self.fingerprint(value).is_some_and(|it| memory.awaited.contains(&it)) {
                            values.push(value);
                        }
                    }
                    None => cut_off = cut_off.or((!rest.contains(&b'\n')).then_some(at)),
                }
            }
        }
        (values, cut_off)
    }
}
