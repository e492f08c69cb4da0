//! From the differences between snapshots to what may be done with each file.

use std::collections::{BTreeMap, HashMap};

use bstr::{BStr, BString, ByteSlice};

use crate::Millis;

/// Why a snapshot names a path without holding its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Omission {
    Ignored,
    Oversized,
    /// No permission, or not a plain file.
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    Absent,
    /// `mode` is git's: a file, a program or a link.
    Kept {
        mode: u32,
        blob: String,
    },
    /// For a folder, it stands for all that is inside.
    Omitted(Omission),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub path: BString,
    pub old: Version,
    pub new: Version,
}

/// Who was at work between two snapshots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hand {
    Omp,
    User,
    /// omp until that moment, and then anyone: its turn has no last snapshot.
    Either {
        until: Millis,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Undo,
    /// Somebody else has changed it since.
    Conflict,
    /// It changed in a turn that was cut off, or after it.
    Unsure,
    NotCovered(Omission),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub path: BString,
    pub fate: Fate,
    pub wanted: Version,
    pub present: Version,
    /// The stretch that begins with `wanted`.
    pub stretch: usize,
}

/// `stretches` run without a gap up to the present. `changed_at` is the last change on disk, in whole milliseconds.
///
/// A path that a snapshot omits, itself or by a folder above it, is never touched: it may look new or gone only because
/// the ignore rules have changed.
pub fn reckon(
    stretches: &[(Hand, Vec<Difference>)],
    changed_at: impl Fn(&BStr) -> Option<Millis>,
) -> Vec<Verdict> {
    // Each with the version that omp left.
    let mut found: BTreeMap<&BStr, (Verdict, &Version)> = BTreeMap::new();
    for (stretch, (hand, differences)) in stretches.iter().enumerate() {
        let omitted: HashMap<_, _> = differences.iter().filter_map(omission).collect();
        for Difference { path, old, new } in differences {
            let path = path.as_bstr();
            let mut enclosing = path.find_iter("/").map(|end| &path[..end]).chain([path]);
            let omitted = enclosing.find_map(|enclosing| omitted.get(enclosing));
            if *hand == Hand::User && !found.contains_key(path) {
                continue;
            }
            let (verdict, left) = found.entry(path).or_insert_with(|| {
                let (wanted, present) = (old.clone(), old.clone());
                (Verdict { path: path.into(), fate: Fate::Undo, wanted, present, stretch }, old)
            });
            verdict.present = new.clone();
            verdict.fate = match (verdict.fate, omitted, *hand) {
                (_, Some(why), _) => Fate::NotCovered(*why),
                (Fate::Undo, _, Hand::Omp | Hand::Either { .. }) if *left != old => Fate::Conflict,
                (Fate::Undo, _, Hand::Either { until })
                    if changed_at(path).is_none_or(|at| at > until) =>
                {
                    Fate::Unsure
                }
                (fate, ..) => fate,
            };
            if *hand != Hand::User {
                *left = new;
            }
        }
    }
    let settle = |(verdict, left): (Verdict, &Version)| match verdict.fate {
        Fate::NotCovered(_) => Some(verdict),
        _ if verdict.present == verdict.wanted => None,
        // omp's changes cancel out, so what differs is the user's alone.
        Fate::Undo if *left == verdict.wanted => None,
        Fate::Undo if *left != verdict.present => Some(Verdict { fate: Fate::Conflict, ..verdict }),
        _ => Some(verdict),
    };
    found.into_values().filter_map(settle).collect()
}

fn omission(difference: &Difference) -> Option<(&BStr, Omission)> {
    match (&difference.old, &difference.new) {
        (Version::Omitted(why), _) | (_, Version::Omitted(why)) => {
            Some((difference.path.as_bstr(), *why))
        }
        _ => None,
    }
}
