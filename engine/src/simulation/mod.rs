//! Seeded runs of the rules against a world that does everything in the worst order. The laws are checked after each
//! step, and a crash is tried at each event. `OMP_SIMULATIONS=N` sets the number of runs.

mod bounds;
mod laws;
mod long_run;
mod recovery;
mod settings;
mod workers;
mod world;

use std::collections::{BTreeMap, HashSet};
use std::mem::discriminant;
use std::sync::Mutex;

use omp_test_support::fuzz::{for_each_seed, number_in, panic_of};

pub use recovery::assert_sendable;
use world::World;

use crate::{Event, Record};

const STEPS: usize = 80;
const MAX_FURTHER_RUNS: u64 = 400;

fn run(seed: u64) -> Vec<Record> {
    let mut world = World::new(seed);
    if seed % 10 == 9 {
        world.work_calmly(3 * STEPS);
    }
    (0..STEPS).for_each(|_| world.step());
    world.settle();
    world.log
}

#[test]
fn the_laws_hold_whatever_happens_in_whatever_order() {
    let runs = number_in("OMP_SIMULATIONS").unwrap_or(100);
    let (kinds, events, broken) =
        (Mutex::new(HashSet::new()), Mutex::new(0), Mutex::new(BTreeMap::new()));
    for_each_seed(runs, |seed| {
        let panic = panic_of(|| {
            let log = run(seed);
            *events.lock().unwrap() += log.len();
            kinds.lock().unwrap().extend(log.iter().map(|record| discriminant(&record.event)));
        });
        broken.lock().unwrap().extend(panic.map(|panic| (seed, panic.message)));
    });
    let broken: BTreeMap<u64, String> = broken.into_inner().unwrap();
    if let Some(message) = broken.values().next() {
        panic!("The runs with seeds {:?} broke a law. The first {message}", broken.keys());
    }
    println!("{runs} runs, with a crash at each of their {} events", events.lock().unwrap());

    // A simulation that never reaches an event proves nothing about it.
    let all = schemars::schema_for!(Event).to_value()["oneOf"].as_array().unwrap().len();
    let only_in_format_1 = [Event::SnapshotStarted].len();
    // It takes a prompt larger than law 3 lets these events build. An end-to-end test covers it.
    let needs_a_large_prompt = [Event::PromptCutSuspected].len();
    let all = all - only_in_format_1 - needs_a_large_prompt;
    let mut kinds = kinds.into_inner().unwrap();
    // Any change to the world shifts what each seed does, so a rare kind is looked for in further runs.
    for seed in runs..runs + MAX_FURTHER_RUNS {
        if kinds.len() < all {
            kinds.extend(run(seed).iter().map(|record| discriminant(&record.event)));
        }
    }
    assert_eq!(kinds.len(), all, "a kind of event is never simulated");
}

#[test]
fn a_rewind_in_a_worktree_agrees_on_what_was_seen_outside_it() {
    // The run checks the laws itself.
    let log = run(21_969);
    assert!(log.iter().any(|record| matches!(record.event, Event::WorktreeEntered { .. })));
}
