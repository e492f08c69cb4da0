//! `grep` and `glob` beside ripgrep on a real tree: `cargo bench -- searching FOLDER [RUNS]`.
//!
//! omp's time is that of a whole call in an open session, from the command to the logged result. ripgrep's is that of
//! its process. Both cover hidden and ignored files, run in turns on a warm cache, and must list the same number.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use omp_actors::session::Services;
use omp_actors::session::{Opening, Options, Session};
use omp_engine::state::Call;
use omp_engine::{Command, Outcome, State};
use serde_json::{Value, json};

type Fallible<T> = Result<T, Box<dyn Error>>;

fn newest_call(state: &State) -> Option<(u64, &Call)> {
    state.entries.iter().rev().find_map(|entry| Some((entry.seq, entry.block.as_call()?)))
}

/// Makes a call as the user, and returns it once it has ended.
pub async fn call(session: &Session, tool: &str, arguments: &Value) -> Fallible<(Duration, Call)> {
    let mut feed = session.follow().await?;
    let (before, start) = (feed.state().seq, Instant::now());
    session
        .send(Command::Run { name: tool.into(), arguments: arguments.clone(), shared: false })
        .await?;
    feed.until(|state| {
        newest_call(state).is_some_and(|(seq, call)| seq > before && call.outcome().is_some())
    })
    .await?;
    Ok((start.elapsed(), newest_call(feed.state()).ok_or("no call")?.1.clone()))
}

/// The time, and the number of lines.
async fn omp(session: &Session, tool: &str, arguments: &Value) -> Fallible<(Duration, usize)> {
    let (time, call) = call(session, tool, arguments).await?;
    if call.outcome() != Some(Outcome::Succeeded) {
        return Err(call.output.into());
    }
    let is_result = |line: &&str| !line.starts_with('[') && !line.starts_with("No ");
    Ok((time, call.output.lines().filter(is_result).count()))
}

fn ripgrep(tree: &Path, arguments: &[&str]) -> Fallible<(Duration, usize)> {
    let start = Instant::now();
    let output = std::process::Command::new("rg")
        .args(["--no-config", "--hidden", "--no-ignore", "--glob=!.git"])
        .args(arguments)
        .arg(".")
        .current_dir(tree)
        .output()?;
    Ok((start.elapsed(), String::from_utf8_lossy(&output.stdout).lines().count()))
}

#[actix::main]
pub async fn run() -> Fallible<()> {
    let mut arguments = crate::words().skip(1);
    let Some(tree) = arguments.next() else {
        println!(
            "searching: name a folder of 50,000 files or more after `cargo bench -- searching`"
        );
        return Ok(());
    };
    let runs = arguments.next().map_or(Ok(9), |runs| runs.parse::<usize>())?.max(1);
    let (tree, home) = (Path::new(&tree), tempfile::tempdir()?);
    let variables = BTreeMap::from([("HOME".into(), home.path().into())]);
    let session = Session::open(
        Services::load(tree, variables, Options::default(), omp::SETTINGS)?.into(),
        Opening::Unsaved,
    )?;
    println!("{} files, median of {runs}", ripgrep(tree, &["--files"])?.1);

    let grep = |pattern, ignore_case| json!({"pattern": pattern, "ignore_case": ignore_case, "files_only": true, "ignored": true, "limit": 10_000});
    let cases = [
        ("grep, no match", "grep", grep("zqxjkvbwpy", false), vec!["-l", "zqxjkvbwpy"]),
        ("grep, a word", "grep", grep("EPIPE", false), vec!["-l", "EPIPE"]),
        (
            "grep, a regex",
            "grep",
            grep(r"class \w+timeouterror", true),
            vec!["-il", r"class \w+timeouterror"],
        ),
        (
            "glob",
            "glob",
            json!({"pattern": "*.{toml,yml}", "ignored": true, "limit": 10_000}),
            vec!["--files", "--glob=*.{toml,yml}"],
        ),
    ];
    for (name, tool, arguments, flags) in cases {
        let mut times = [Vec::new(), Vec::new()];
        let found = ripgrep(tree, &flags)?.1;
        for _ in 0..runs {
            let (ours, theirs) = (omp(&session, tool, &arguments).await?, ripgrep(tree, &flags)?);
            if ours.1 != theirs.1 {
                return Err(format!(
                    "{name}: omp lists {} files, and ripgrep {}",
                    ours.1, theirs.1
                )
                .into());
            }
            times[0].push(ours.0);
            times[1].push(theirs.0);
        }
        for times in times.iter_mut() {
            times.sort();
        }
        let [ours, theirs] = times.map(|times| times[runs / 2]);
        let ratio = ours.div_duration_f64(theirs);
        println!(
            "{name:15} {found:5} files  omp {ours:8.1?}  ripgrep {theirs:8.1?}  {ratio:.2}x (goal: 1.2x at most)"
        );
    }
    Ok(session.close().await?)
}
