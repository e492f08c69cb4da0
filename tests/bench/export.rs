//! Time and peak memory of `omp export --all` over 1,000 sessions of 20 turns, and over a tenth of them.
//!
//! `cargo bench -- export [SESSIONS]`

use omp_engine::{Event, Record, State};
use omp_store::{Store, Writer};
use omp_test_support::{Scenario, Value, calls, json, says};

const TURNS: usize = 20;
/// Runs a program, and prints its seconds and its peak of resident KiB.
pub const MEASURE: &str = "import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

pub fn run() {
    let count: usize = crate::size().unwrap_or(1_000);
    let turn = |_| [calls("read", json!({"path": "code.rs"})), says(&"words ".repeat(100))];
    let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), (0..TURNS).flat_map(turn))
        .with_file("code.rs", "let x = \"some text\";\n".repeat(50));
    let mut session = omp.converse(["--mode", "rpc"]);
    for turn in 0..TURNS {
        session.send(
            json!({"type": "prompt", "text": format!("question {turn}"), "delivery": "follow_up"}),
        );
    }
    session.wait().ok();
    let store = Store::new(omp.home.join(".omp/sessions"));
    let mut records: Vec<Record> =
        store.folder(&store.list()[0].id).records(1).map(Result::unwrap).collect();
    assert_eq!(State::fold(&records).turns, TURNS as u64);

    let mut sessions = 1;
    for wanted in [count.div_ceil(10), count] {
        while sessions < wanted {
            copy(&store, &mut records, format!("copy-{sessions:06}"));
            sessions += 1;
        }
        let export = [env!("CARGO_BIN_EXE_omp"), "export", "--all", "-o", "body.json"];
        let measured =
            omp.start(omp.program("python3").args(["-c", MEASURE]).args(export)).wait().ok();
        let (seconds, kib) = measured.stdout.trim().split_once(' ').unwrap();
        let (seconds, kib) = (seconds.parse::<f64>().unwrap(), kib.parse::<u64>().unwrap());
        let body: Value = serde_json::from_str(&omp.read("body.json")).unwrap();
        assert_eq!(body["items"].as_array().unwrap().len(), sessions);
        println!("{sessions:5} sessions: {seconds:.2} s, {} MiB at the peak", kib >> 10);
    }
}

/// A turn at a time, as a session commits them.
fn copy(store: &Store, records: &mut [Record], name: String) {
    let writer = Writer::start(store.folder(&name).lock().unwrap(), |done| assert!(done.is_ok()));
    if let Event::SessionStarted { id, .. } = &mut records[0].event {
        *id = name;
    }
    for turn in records.split_inclusive(|record| matches!(record.event, Event::TurnEnded { .. })) {
        writer.append(turn.into(), None);
    }
    writer.close(State::fold(&*records));
}
