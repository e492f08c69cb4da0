//! Time and memory a turn over 2,000 turns in a 32,000-token window, and `omp stats` over as many sessions.
//!
//! `cargo bench -- long_run [COUNT]`

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use omp_test_support::{Scenario, calls, json, says};

const WINDOW: u64 = 32_000;
const STRETCHES: usize = 10;

pub fn run() {
    let count = crate::size().unwrap_or(2_000);
    turns(count);
    stats(count);
}

/// The time includes the scripted model's, which parses and checks each request.
fn turns(count: usize) {
    let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), [])
        .with_models(json!({"contextWindow": WINDOW}))
        .with_file("code.rs", "let x = \"some text\";\n".repeat(400));
    let steps = AtomicUsize::new(0);
    omp.model.respond_with(move |request| {
        let input = request.raw().len() as u64 * 10 / 32;
        let reply = match steps.fetch_add(1, Ordering::Relaxed) % 4 {
            _ if request.tool_names().is_empty() => says(&"notes ".repeat(400)),
            0 => calls("read", json!({"path": "code.rs"})),
            _ => says(&"words ".repeat(50)),
        };
        Some(reply.in_deltas_of(100).tokens(input, 100))
    });
    let mut command = omp.command(["--mode", "rpc"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);

    let length = count.div_ceil(STRETCHES);
    for stretch in 1..=STRETCHES {
        let start = Instant::now();
        for _ in 0..length {
            input.write_all(b"{\"type\": \"prompt\", \"text\": \"go on\"}\n").unwrap();
            let end = lines.find(|line| line.contains(r#""type":"turn_ended""#)).unwrap();
            assert!(end.contains(r#""outcome":"done""#), "{end}");
        }
        let (each, memory) = (start.elapsed() / length as u32, resident_kib(child.id()) >> 10);
        println!("to turn {:5}: {each:>8.2?} a turn, {memory} MiB", stretch * length);
    }
    drop(input);
    lines.for_each(drop);
    assert!(child.wait().unwrap().success());
    let largest = omp.requests().iter().map(|request| request.raw().len() as u64 * 10 / 32).max();
    println!("the largest request: {} of {WINDOW} tokens", largest.unwrap());
    assert!(largest < Some(WINDOW));
}

fn resident_kib(process: u32) -> u64 {
    let ps = Command::new("ps").args(["-o", "rss=", "-p", &process.to_string()]).output().unwrap();
    String::from_utf8(ps.stdout).unwrap().trim().parse().unwrap()
}

fn stats(sessions: usize) {
    let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), (0..sessions).map(|_| says("ok")));
    (0..sessions).for_each(|_| drop(omp.prompt("hello")));
    for run in ["the first time", "again"] {
        let start = Instant::now();
        omp.run(["stats"]).ok();
        println!("omp stats over {sessions} sessions, {run}: {:.2?}", start.elapsed());
    }
}
