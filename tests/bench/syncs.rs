//! What a slow drive adds to a step and to streamed text. On Linux, each sync that would be a full one on macOS is made
//! 10 ms longer.
//!
//! `cargo bench -- syncs`

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use omp_test_support::{Gate, Reply, Scenario, calls, json, says};

const STEPS: u32 = 40;
const WORDS: usize = 100;

pub fn run() {
    for millis in ["0", "10"] {
        let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), []).with_file("a", "a").in_repository();
        let omp = omp.watching_syncs().with_variable("SYNC_MILLIS", millis);
        let command = step(&omp, |n| calls("bash", json!({"command": format!("echo {n} > a")})));
        let write =
            step(&omp, |n| calls("write", json!({"path": format!("{n}.txt"), "content": "text"})));
        let lag = lag(&omp);
        println!(
            "{millis} ms a sync: a shell step {command:.1?}, a write {write:.1?}, text is shown after {lag:.1?}"
        );
    }
}

/// The median time from one request to the next.
fn step(omp: &Scenario, reply: fn(u32) -> Reply) -> Duration {
    omp.model.then((0..STEPS).map(reply).chain([says("Done.")]));
    let run = omp.run(["--mode", "json", "go"]).ok();
    let requests = run.events().into_iter().filter(|event| event["type"] == "request_started");
    let times: Vec<_> = requests.filter_map(|event| event["at"].as_u64()).collect();
    median(times.windows(2).map(|pair| Duration::from_millis(pair[1] - pair[0])).collect())
}

/// The median time from the server's release of a word to its line on stdout.
fn lag(omp: &Scenario) -> Duration {
    let gates: Vec<_> = (0..WORDS).map(|_| Gate::new()).collect();
    let add = |reply: Reply, gate| reply.waits(gate).says("word ");
    omp.model.then([gates.iter().fold(Reply::default().in_deltas_of(100), add)]);
    let mut command = omp.command(["--mode", "json", "go"]);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut words = lines.map(Result::unwrap).filter(|line| line.contains("part_extended"));
    let lag_of = |gate: &Gate| {
        gate.wait_until_reached();
        let start = Instant::now();
        gate.open();
        words.next().unwrap();
        start.elapsed()
    };
    let lags = gates.iter().map(lag_of).collect();
    assert!(words.next().is_none() && child.wait().unwrap().success());
    median(lags)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
