//! Speed and peak memory of importing a folder of other agents' sessions, of doing so again, and of exporting them.
//!
//! `cargo bench -- import [FOLDER]`. Without a folder, it takes 1,000 copies of a small session of Claude Code.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use omp_test_support::Scenario;

const OMP: &str = env!("CARGO_BIN_EXE_omp");
const SESSION: &str = include_str!("../fixtures/sessions/claude.jsonl");

pub fn run() {
    let omp = Scenario::new(OMP, []);
    let folder =
        crate::words().nth(1).map_or_else(|| made_up(&omp), |it| fs::canonicalize(it).unwrap());
    let megabytes = bytes_in(&folder) as f64 / 1e6;
    println!("{megabytes:.0} MB of session files");
    let import = ["import", folder.to_str().unwrap()];
    for (name, arguments) in [
        ("import", &import[..]),
        ("import again", &import),
        ("export, hindsight", &["export", "--all", "-o", "body.json"]),
        ("export, html", &["export", "--all", "--format", "html", "-o", "pages/"]),
    ] {
        let mut command = omp.program("python3");
        command.args(["-c", crate::export::MEASURE, OMP]).args(arguments);
        let run = omp.start(&mut command).wait_up_to(Duration::from_secs(3600)).ok();
        let (seconds, kib) = run.stdout.lines().last().unwrap().split_once(' ').unwrap();
        let (seconds, kib) = (seconds.parse::<f64>().unwrap(), kib.parse::<u64>().unwrap());
        let speed = megabytes / seconds;
        println!("{name:18} {seconds:6.2} s, {speed:4.0} MB/s, {} MiB at the peak", kib >> 10);
    }
}

fn made_up(omp: &Scenario) -> PathBuf {
    for number in 0..1_000 {
        omp.write(format!("in/{number}.jsonl"), SESSION.replace("c1a0de", &number.to_string()));
    }
    omp.path("in")
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
        Err(_) if path.extension().is_some_and(|it| it == "jsonl") => {
            path.metadata().unwrap().len()
        }
        Err(_) => 0,
    }
}
