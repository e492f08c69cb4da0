//! The cost of judging a command, and the rate of masking: `cargo bench -- approval`.

use std::collections::BTreeMap;
use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use omp_actors::session::Options;
use omp_actors::session::Services;
use omp_engine::approval::{Mode, resolve};
use omp_engine::mask::MaskStream;
use omp_tools::approval::judge_command;

const COMMANDS: &[&str] = &[
    "cargo test",
    "git status --short && git diff --stat",
    "rm -rf target/debug",
    "cd src && grep -rn 'fn main' . | head -20",
    "python3 -m pytest -q tests/ > test.log 2>&1",
];
const PATTERNS: &str =
    "bash.patterns: [{ match: git push *, approval: prompt }, { match: git *, approval: allow }]";

fn median(runs: usize, mut work: impl FnMut()) -> Duration {
    let mut times: Vec<_> = (0..runs)
        .map(|_| {
            let start = Instant::now();
            work();
            start.elapsed()
        })
        .collect();
    times.sort();
    times[runs / 2]
}

pub fn run() -> Result<(), Box<dyn Error>> {
    let root = tempfile::tempdir()?;
    let (home, project) = (root.path().join("home"), root.path().join("project"));
    std::fs::create_dir_all(home.join(".omp"))?;
    std::fs::create_dir(&project)?;
    std::fs::write(home.join(".omp/config.yml"), PATTERNS)?;
    let secret = |number| {
        (format!("SERVICE{number}_TOKEN").into(), format!("{:x}", fastrand::u128(..)).into())
    };
    let variables: BTreeMap<_, _> =
        (0..10).map(secret).chain([("HOME".into(), home.into())]).collect();
    let services = Services::load(&project, variables, Options::default(), omp::SETTINGS)?;

    let decide = |line| {
        _ = black_box(resolve(
            &judge_command(line, &services.host.workspace.cwd, &services.host.config),
            None,
            Mode::Yolo,
        ))
    };
    println!("{:>9.1?}  the first decision of a process", median(1, || decide(COMMANDS[0])));
    for line in COMMANDS {
        println!("{:>9.1?}  {line}", median(2001, || decide(line)));
    }

    println!(
        "{:>9.1?}  making the masker",
        median(1, || _ = black_box(services.host.secrets.masker()))
    );
    let source = include_str!("../../engine/src/state/apply.rs");
    let token = format!("token=ghp_{}\n", "aB3dE6gH9".repeat(4));
    let random: String = (0..1 << 16).map(|_| fastrand::alphanumeric()).collect();
    let samples = [
        ("source code", source.to_owned()),
        ("random letters", random),
        ("a token each kilobyte", token + &source[..1000]),
    ];
    for (name, sample) in samples {
        let chunk = sample.repeat((64 << 10) / sample.len());
        let time = median(11, || {
            let mut stream = MaskStream::new(services.host.secrets.masker());
            (0..256).for_each(|_| _ = black_box(stream.push(&chunk)));
        });
        println!(
            "{:>4.0} MB/s  masking {name}",
            (chunk.len() * 256) as f64 / time.as_secs_f64() / 1e6
        );
    }
    Ok(())
}
