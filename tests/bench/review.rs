//! `/diff` of many files, and `omp blame` across twice as many sessions: `cargo bench -- review [FILES]`.

use std::time::{Duration, Instant};

use omp_test_support::{Reply, Scenario, calls, json, says};

const ROUNDS: usize = 9;
const LINES: usize = 200;
/// The sessions of the blame take turns at so many files.
const BLAMED_FILES: usize = 10;

pub fn run() {
    let files: usize = crate::size().unwrap_or(500);
    let command = calls("bash", json!({"command": "sed -i 's/compute(.*0)/changed()/' src/*/*"}));
    diff("one command", files, command);
    let edit = |reply: Reply, file| {
        let edits = json!([{"old_text": "compute(10)", "new_text": "changed()"}]);
        let reply = reply.calls("read", json!({"path": path(file), "limit": 12}));
        reply.calls("edit", json!({"path": path(file), "edits": edits}))
    };
    diff("an edit each", files, (0..files).fold(Reply::default().in_deltas_of(1 << 16), edit));
    blame(2 * files);
}

fn path(file: usize) -> String {
    format!("src/{}/file_{file}.rs", file % 20)
}

fn project(files: usize) -> Scenario {
    let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), []);
    for file in 0..files {
        let line = |line| format!("let value_{file}_{line} = compute({line});\n");
        omp.write(path(file), (0..LINES).map(line).collect::<String>());
    }
    omp.in_repository()
}

/// From Enter to the viewer's first frame.
fn diff(how: &str, files: usize, changes: Reply) {
    let omp = project(files)
        .with_models(json!({"contextWindow": 2_000_000}))
        .with_config("compaction: {thresholdPercent: 85}");
    omp.model.then([changes, says("All changed.")]);
    omp.spawn(["--yolo", "-p", "change them"]).wait_up_to(Duration::from_secs(600)).ok();
    let (terminal, heading) = (omp.terminal(["--continue"]), format!("file 1/{files}"));
    let time = median(|| {
        terminal.until("? keys").send("/diff ").until("> /diff");
        let began = Instant::now();
        terminal.send("\r");
        while !terminal.screen().contains(&heading) {
            assert!(began.elapsed() < Duration::from_secs(60), "{}", terminal.screen());
            std::thread::sleep(Duration::from_micros(500));
        }
        let took = began.elapsed();
        terminal.send("q").until_gone(&heading);
        took
    });
    println!("/diff of {files} files, changed by {how}: {time:.1?} (goal: 200 ms)");
}

/// From exec to exit, for a line that the oldest session wrote and for a whole file.
fn blame(sessions: usize) {
    let omp = project(BLAMED_FILES);
    for session in 0..sessions {
        let command =
            format!("sed -i '1i let added_{session} = 0;' {}", path(session % BLAMED_FILES));
        omp.model.then([calls("bash", json!({ "command": command })), says("Added.")]);
        omp.run(["--yolo", "-p", &format!("add number {session}")]).ok();
    }
    let line = sessions.div_ceil(BLAMED_FILES);
    let time = |place: &str, row: usize| {
        let began = Instant::now();
        let output = omp.command(["blame", place, "--json"]).output().unwrap();
        let took = began.elapsed();
        let rows: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(rows[row]["origin"]["prompt"], "add number 0");
        took
    };
    let place = format!("{}:{line}", path(0));
    println!(
        "first blame across {sessions} sessions, which reads every log: {:.1?}",
        time(&place, 0)
    );
    println!(
        "blame of a line, {line} versions back: {:.1?} (goal: 200 ms)",
        median(|| time(&place, 0))
    );
    println!("blame of its whole file: {:.1?}", median(|| time(&path(0), line - 1)));
}

fn median(time: impl Fn() -> Duration) -> Duration {
    let mut times: Vec<_> = (0..ROUNDS).map(|_| time()).collect();
    times.sort();
    times[ROUNDS / 2]
}
