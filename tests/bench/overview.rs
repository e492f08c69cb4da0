//! The overview of 50 live sessions: from exec to its first frame, and from a model's reply to the frame that shows it.
//!
//! `cargo bench -- overview [SESSIONS]`

use std::time::{Duration, Instant};

use omp_test_support::{Gate, Scenario, Terminal, says};

const ROUNDS: usize = 20;
const OPENING_GOAL: Duration = Duration::from_millis(100);
const CHANGE_GOAL: Duration = Duration::from_millis(200);

pub fn run() {
    let sessions = super::size().unwrap_or(50);
    let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), []);
    let gates: Vec<_> = (0..sessions).map(|_| Gate::new()).collect();
    for (number, gate) in gates.iter().enumerate() {
        let folder = format!("project{}", number % 10);
        omp.write(format!("{folder}/file"), "");
        omp.model.then([says("Reply").waits(gate).says(&format!(" {number}."))]);
        omp.run(["--cwd", &folder, "--background", &format!("task {number}")]).ok();
        gate.wait_until_reached();
    }

    let open = || {
        let start = Instant::now();
        let terminal = Terminal::start(omp.command(["overview"]), 120, sessions + 20);
        let wait = until(&terminal, &format!("{sessions} working"), start);
        (terminal, wait)
    };
    report("opening", (0..ROUNDS).map(|_| open().1).collect(), OPENING_GOAL);

    let (terminal, _) = open();
    let change = |(number, gate): (u64, &Gate)| {
        // The changes fall on all moments between two of the overview's polls.
        std::thread::sleep(Duration::from_millis(100 + number * 7));
        let start = Instant::now();
        gate.open();
        until(&terminal, &format!("done: Reply {number}."), start)
    };
    report("a change", (0..).zip(&gates).take(ROUNDS).map(change).collect(), CHANGE_GOAL);
}

/// The time from `start` until the screen has this text.
fn until(terminal: &Terminal, text: &str, start: Instant) -> Duration {
    while !terminal.screen().contains(text) {
        assert!(start.elapsed() < Duration::from_secs(60), "no `{text}`:\n{}", terminal.screen());
        // Spinning would take a core from the program that is being timed.
        std::thread::sleep(Duration::from_millis(1));
    }
    start.elapsed()
}

fn report(name: &str, mut waits: Vec<Duration>, goal: Duration) {
    waits.sort();
    let (median, longest) = (waits[waits.len() / 2], waits[waits.len() - 1]);
    println!("{name}: median {median:.1?}, longest {longest:.1?}; the goal is {goal:?}");
}
