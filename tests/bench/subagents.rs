//! What each of 32 subagents adds to omp's resident memory, while all of them are in their second request.
//!
//! `cargo bench -- subagents`

use std::time::Instant;

use omp_test_support::{Gate, Scenario, calls, json, says, wait_until};

const SUBAGENTS: usize = 32;

pub fn run() {
    let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), [])
        .with_file("a.txt", "A line of text.\n".repeat(200));
    let (alone, together) = (Gate::new(), Gate::new());
    let gates = (alone.clone(), together.clone());
    omp.model.respond_with(move |request| {
        let tasks = vec![json!({"assignment": "look"}); SUBAGENTS];
        Some(match (request.user_messages()[0].as_str(), request.tool_results().len()) {
            (_, 0) => calls("read", json!({"path": "a.txt"})),
            ("look", _) => says("It has text.").waits(&gates.1),
            (_, 1) => says("I will ask.").waits(&gates.0).calls("task", json!({"tasks": tasks})),
            _ => says("Done."),
        })
    });

    let running = omp.spawn(["-p", "go"]);
    let resident_mib = || {
        let listed =
            omp.start(omp.program("ps").args(["-o", "rss=", "-p", &running.id().to_string()]));
        listed.wait().ok().stdout.trim().parse::<f64>().unwrap() / 1024.0
    };
    alone.wait_until_reached();
    let (before, start) = (resident_mib(), Instant::now());
    alone.open();
    wait_until("every subagent's second request", || omp.requests().len() == 2 + 2 * SUBAGENTS);
    let (took, after) = (start.elapsed(), resident_mib());
    together.open();
    running.wait().ok();
    println!(
        "{SUBAGENTS} subagents: {before:.1} MiB before, {after:.1} MiB with them, {:.2} MiB each; under way in {took:.0?}",
        (after - before) / SUBAGENTS as f64
    );
}
