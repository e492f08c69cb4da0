//! Listing and searching many sessions, from exec to exit: `cargo bench -- catalog [SESSIONS]`.

use std::time::{Duration, Instant};

use omp_engine::{Event, Record};
use omp_store::Store;
use omp_test_support::{Scenario, calls, json, says};

const TURNS: usize = 10;
const ROUNDS: usize = 15;
const PHRASE: &str = "flux capacitor";

pub fn run() {
    let sessions: usize = crate::size().unwrap_or(1000);
    let source: String =
        (0..100).map(|line| format!("let value_{line} = compute({line});\n")).collect();
    let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), []).with_file("a.rs", source);
    for turn in 0..TURNS {
        omp.model.then([
            calls("read", json!({"path": "a.rs"})),
            says(&"It computes values. ".repeat(50)),
        ]);
        let goes_on = (turn > 0).then_some("--continue");
        omp.run(["-p", "what does it do?"].into_iter().chain(goes_on)).ok();
    }
    let store = Store::new(omp.home.join(".omp/sessions"));
    let first = store.folder(&store.list()[0].id);
    let records: Vec<Record> = first.records(1).map(Result::unwrap).collect();
    for number in 1..sessions {
        let mut draft = store.draft(&format!("{number:08}")).unwrap();
        for mut record in records.iter().cloned() {
            if let Event::PartExtended { text, .. } = &mut record.event
                && number % 10 == 1
            {
                *text = text.replace("values", PHRASE);
            }
            draft.push(record).unwrap();
        }
        store.publish(&draft.finish().unwrap()).unwrap();
    }

    let time = |arguments: &[&str], rows: usize| {
        let start = Instant::now();
        let output = omp.command(arguments.iter().copied()).output().unwrap();
        let took = start.elapsed();
        let listed: Vec<serde_json::Value> = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(listed.len(), rows);
        took
    };
    let median = |arguments: &[&str], rows| {
        let mut times: Vec<Duration> = (0..ROUNDS).map(|_| time(arguments, rows)).collect();
        times.sort();
        times[ROUNDS / 2]
    };
    let (search, hits) = (["sessions", "search", PHRASE, "--json"], (sessions - 1).div_ceil(10));
    println!("{sessions} sessions of {TURNS} turns");
    println!("list: {:.1?} (goal: 30 ms)", median(&["sessions", "--json"], sessions));
    println!("first search: {:.1?}", time(&search, hits));
    let cache = std::fs::metadata(first.path().join("transcript")).unwrap().len() / 1000;
    println!("search, {cache} KB of text each: {:.1?} (goal: 300 ms)", median(&search, hits));
}
