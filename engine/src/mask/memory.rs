//! The secrets that a masker has been told of or has met. Their values are kept in memory alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::Fingerprint;
use super::prefilter::Prefilter;
use super::shapes::Match;

/// With more than this, those that were met in text are forgotten, as a flood of data must not fill the memory.
const MAX_SECRETS: usize = 10_000;
/// Each one that is awaited costs a digest at one position in 16,384 of all text.
const MAX_FINGERPRINTS: usize = 1000;

/// Where a secret came from. Of two origins, the later in this list counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A text in which it was recognised.
    Text,
    /// omp's own credentials or variables. It is never written into a file that does not hold it.
    Process,
    /// One of the project's `.env` files.
    Project,
}

pub(super) struct Secret {
    pub placeholder: String,
    pub origin: Origin,
}

/// The secrets that a masker knows, by value and by placeholder.
#[derive(Default)]
pub(super) struct Memory {
    /// The values that are masked wherever they stand.
    known: BTreeMap<Vec<u8>, Secret>,
    /// What each placeholder stands for, also where only its shape or its context had it masked.
    values: HashMap<String, Vec<u8>>,
    pub prefilter: Prefilter,
    pub fingerprints: Vec<Fingerprint>,
    /// The fingerprints whose values are not known at present.
    pub awaited: BTreeSet<Fingerprint>,
}

impl Memory {
    pub(super) fn get(&self, value: &[u8]) -> Option<&Secret> {
        self.known.get(value)
    }

    pub(super) fn has_placeholder(&self, placeholder: &str) -> bool {
        self.values.contains_key(placeholder)
    }

    pub(super) fn value_of(&self, placeholder: &str) -> Option<&[u8]> {
        self.values.get(placeholder).map(Vec::as_slice)
    }

    pub(super) fn known_values(&self) -> impl Iterator<Item = &[u8]> {
        self.known.keys().map(Vec::as_slice)
    }

    /// Masks `value` wherever it stands from now on. One that is known keeps its placeholder.
    pub(super) fn learn(&mut self, value: &[u8], placeholder: String, origin: Origin) {
        if let Some(secret) = self.known.get_mut(value) {
            secret.origin = secret.origin.max(origin);
            return;
        }
        self.note(value, placeholder.clone());
        self.known.insert(value.into(), Secret { placeholder, origin });
        self.prefilter.add_secret(value);
    }

    /// Keeps the fingerprint of a value that is known.
    pub(super) fn keep(&mut self, fingerprint: Fingerprint) {
        self.awaited.remove(&fingerprint);
        if self.fingerprints.len() < MAX_FINGERPRINTS && !self.fingerprints.contains(&fingerprint) {
            self.fingerprints.push(fingerprint);
        }
    }

    /// Keeps a fingerprint, and looks out for its value.
    pub(super) fn recall(&mut self, fingerprint: Fingerprint) {
        self.keep(fingerprint);
        self.awaited.insert(fingerprint);
        self.prefilter.add_secret_in(fingerprint.slot);
    }

    /// The lengths of the awaited values that start in this slot of the prefilter.
    pub(super) fn awaited_lengths(&self, slot: u16) -> impl Iterator<Item = usize> {
        let at_least = move |length| {
            let next = self.awaited.range(Fingerprint { slot, length, digest: [0; 8] }..).next()?;
            (next.slot == slot).then_some(next.length)
        };
        std::iter::successors(at_least(0), move |length| at_least(length + 1))
    }

    /// Records what a placeholder stands for.
    pub(super) fn note(&mut self, value: &[u8], placeholder: String) {
        if self.values.len() % MAX_SECRETS == MAX_SECRETS - 1 && !self.has_placeholder(&placeholder)
        {
            self.forget_text();
        }
        self.values.entry(placeholder).or_insert_with(|| value.into());
    }

    fn forget_text(&mut self) {
        let old = std::mem::take(self);
        for fingerprint in old.fingerprints {
            self.recall(fingerprint);
        }
        for (value, secret) in old.known.into_iter().filter(|(_, it)| it.origin != Origin::Text) {
            self.prefilter.add_secret(&value);
            self.values.insert(secret.placeholder.clone(), value.clone());
            self.known.insert(value, secret);
        }
    }

    /// The longest known value that `text` starts with.
    pub(super) fn fit(&self, text: &[u8], is_whole: bool) -> Match {
        let mut longer = self.known.range::<[u8], _>((Excluded(text), Unbounded));
        if !is_whole && longer.next().is_some_and(|(value, _)| value.starts_with(text)) {
            return Match::Undecided;
        }
        let mut start = text;
        while let Some((value, _)) =
            self.known.range::<[u8], _>((Unbounded, Included(start))).next_back()
        {
            let shared = value.iter().zip(start).take_while(|(one, other)| one == other).count();
            if shared == value.len() {
                return Match::Yes(shared);
            }
            start = &start[..shared];
        }
        Match::No
    }
}
