//! Seeded fuzzing: real samples, damaged at random, against a check that panics when a promise is broken.
//!
//! ```text
//! fuzz(500, &samples, |case| assert_eq!(decode(case.pieces()), decode([&case.bytes[..]])));
//! ```
//!
//! Invariant: a case depends on its number and the samples alone, so a failure comes back on every run and machine.

mod mutate;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use fastrand::Rng;

pub use mutate::mutate;

/// Roughly, so that a long input is not fed a byte at a time.
const MAX_PIECES: usize = 200;
const SHRINKING_TIME: Duration = Duration::from_secs(5);

pub struct Case {
    pub bytes: Vec<u8>,
    /// For whatever else the check wants to choose.
    pub random: Rng,
}

impl Case {
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }

    /// The bytes, cut anywhere.
    pub fn pieces(&self) -> Vec<&[u8]> {
        self.cuts(self.bytes.len()).windows(2).map(|cut| &self.bytes[cut[0]..cut[1]]).collect()
    }

    /// The text, cut between any two characters.
    pub fn text_pieces(&self) -> Vec<String> {
        let text = self.text();
        let at = |cut: usize| text.floor_char_boundary(cut);
        self.cuts(text.len()).windows(2).map(|cut| text[at(cut[0])..at(cut[1])].into()).collect()
    }

    fn cuts(&self, length: usize) -> Vec<usize> {
        let mut random = self.random.clone();
        let longest = (length / MAX_PIECES).max(1 << random.u32(..12));
        let next = |at: &usize| (*at < length).then(|| length.min(at + random.usize(1..=longest)));
        std::iter::successors(Some(0), next).collect()
    }
}

/// Checks each sample as it is, and then `cases` mutants. `OMP_FUZZ=N` makes that N times as many.
///
/// A failure names each place that panicked, with the shortest input that was found to reach it.
pub fn fuzz(cases: u64, samples: &[impl AsRef<[u8]>], check: impl Fn(&mut Case) + Sync) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    let cases = cases * number_in("OMP_FUZZ").unwrap_or(1) + samples.len() as u64;
    let (findings, slowest) = (Mutex::new(BTreeMap::new()), Mutex::new((Duration::ZERO, 0)));
    for_each_seed(cases, |seed| {
        let mut random = Rng::with_seed(seed);
        let sample = samples.get(seed as usize).map(|sample| sample.to_vec());
        let bytes = sample.unwrap_or_else(|| mutate(&mut random, &samples));
        let run = |bytes: &[u8]| {
            panic_of(|| check(&mut Case { bytes: bytes.into(), random: random.clone() }))
        };
        let start = Instant::now();
        if let Some(Panic { place, .. }) = run(&bytes) {
            findings.lock().unwrap().entry(place.clone()).or_insert_with(|| {
                let bytes = shrink(bytes, |less| run(less).is_some_and(|it| it.place == place));
                let message = run(&bytes).map(|panic| panic.message).unwrap_or_default();
                format!("case {seed}: {message:.2000}\ninput: b\"{}\"", bytes.escape_ascii())
            });
        }
        let mut slowest = slowest.lock().unwrap();
        *slowest = (start.elapsed(), seed).max(*slowest);
    });
    let ((took, seed), thread) = (slowest.into_inner().unwrap(), std::thread::current());
    println!("{}: {cases} cases, the slowest ({seed}) in {took:.1?}", thread.name().unwrap());
    let findings: Vec<_> = findings.into_inner().unwrap().into_values().collect();
    assert!(findings.is_empty(), "{}", findings.join("\n\n"));
}

/// The whole number in an environment variable, if that is set.
pub fn number_in(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number")))
}

/// Runs the seeds from 0 up to `count`, on every core.
pub fn for_each_seed(count: u64, run: impl Fn(u64) + Sync) {
    let next = AtomicU64::new(0);
    let seeds = || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| seeds().take_while(|seed| *seed < count).for_each(&run));
        }
    });
}

pub struct Panic {
    /// The file and the line.
    pub place: String,
    pub message: String,
}

/// How `work` panicked, if it did. Nothing is printed.
pub fn panic_of(work: impl FnOnce()) -> Option<Panic> {
    thread_local!(static CAUGHT: RefCell<Option<Vec<Panic>>> = const { RefCell::new(None) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let place = info.location().map(ToString::to_string).unwrap_or_default();
            let panic = Panic { place, message: info.to_string() };
            CAUGHT.with_borrow_mut(|caught| match caught {
                Some(caught) => caught.push(panic),
                None => usual(info),
            });
        }));
    });
    CAUGHT.set(Some(Vec::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let last = CAUGHT.take().and_then(|mut caught| caught.pop());
    let elsewhere = || Panic { place: String::new(), message: "another thread panicked".into() };
    outcome.is_err().then(|| last.unwrap_or_else(elsewhere))
}

/// Takes out ever shorter stretches, as long as what is left still `fails`.
fn shrink(mut bytes: Vec<u8>, fails: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let (mut stretch, mut at) = (bytes.len().div_ceil(2), 0);
    let start = Instant::now();
    while start.elapsed() < SHRINKING_TIME {
        if at >= bytes.len() {
            (stretch, at) = (stretch / 2, 0);
        }
        if stretch == 0 {
            break;
        }
        let less = [&bytes[..at], &bytes[bytes.len().min(at + stretch)..]].concat();
        if fails(&less) { bytes = less } else { at += stretch }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_promise_is_found_and_its_input_is_cut_down() {
        let check = |case: &mut Case| assert!(!case.bytes.contains(&0x1b), "an escape");
        let Panic { message, .. } = panic_of(|| fuzz(500, &["some plain words"], check)).unwrap();
        assert!(message.ends_with("an escape\ninput: b\"\\x1b\""), "{message}");
    }

    #[test]
    fn pieces_add_up_to_the_whole() {
        fuzz(200, &["{\"a\": [1, \"é界😀\"]}\n"], |case| {
            assert_eq!(case.pieces().concat(), case.bytes);
            assert_eq!(case.text_pieces().concat(), case.text());
        });
    }
}
