//! Seeded runs of the rules against a world that does everything in the worst order, with the laws checked after each
//! step. `OMP_SIMULATIONS=100000 cargo test --release -p omp-engine simulation` runs more of them.

mod laws;
mod long_run;
mod world;

use world::World;

const STEPS: usize = 80;

#[test]
fn the_laws_hold_whatever_happens_in_whatever_order() {
    let runs = std::env::var("OMP_SIMULATIONS").map_or(150, |runs| runs.parse().unwrap());
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..runs {
        let run = std::panic::catch_unwind(|| {
            let mut world = World::new(seed);
            (0..STEPS).for_each(|_| world.step());
            world.settle();
            laws::a_crash_at_any_event_is_recovered_from(&world.log);
            world.log
        });
        let log = run.unwrap_or_else(|_| panic!("seed {seed} broke a law"));
        seen.extend(
            log.iter().map(|record| serde_json::to_value(record).unwrap()["type"].to_string()),
        );
    }
    // A simulation that never reaches an event proves nothing about it.
    let schema = schemars::schema_for!(crate::Event).to_value();
    let all = schema["oneOf"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event["properties"]["type"]["const"].to_string());
    assert_eq!(
        all.filter(|name| !seen.contains(name)).collect::<Vec<_>>(),
        [""; 0],
        "never simulated"
    );
}
