//! What omp makes of the tool calls in recorded Claude Code sessions: `cargo bench -- calls FOLDER [CHECKOUT]`, where the
//! folder holds the sessions' `.jsonl` files, and the checkout is of the repository that they worked on.
//!
//! It counts the calls that omp would refuse for their form. With a checkout, it also makes their searches that have
//! context, beside `rg -n`. No other call is run.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs;
use std::path::{Component, Path};
use std::process::{Command, Stdio};
use std::sync::Arc;

use omp_actors::session::{Opening, Options, Services, Session, toolbox};
use omp_engine::profile::tool_named;
use omp_engine::{Caller, Outcome};
use omp_tools::Toolbox;
use omp_tools::shell::Jobs;
use serde_json::Value;

type Fallible<T> = Result<T, Box<dyn Error>>;
/// A file, a line's number, and its text, unless that is so long that omp cuts it.
type Lines = BTreeSet<(String, u64, String)>;

/// Each option of the recorded tool, with ripgrep's for it.
const OPTIONS: [(&str, &str); 6] =
    [("-A", "-A"), ("-B", "-B"), ("-C", "-C"), ("context", "-C"), ("glob", "-g"), ("type", "-t")];
const LONG_LINE: usize = 400;

struct Recorded {
    tool: String,
    arguments: Value,
    cwd: String,
}

#[actix::main]
pub async fn run() -> Fallible<()> {
    let mut words = crate::words().skip(1);
    let Some(folder) = words.next() else {
        println!("calls: name a folder of Claude Code's sessions after `cargo bench -- calls`");
        return Ok(());
    };
    let (calls, checkout, home) =
        (recorded(Path::new(&folder))?, words.next(), tempfile::tempdir()?);
    let cwd = checkout.as_ref().map_or(home.path(), Path::new);
    let variables = BTreeMap::from([("HOME".into(), home.path().into())]);
    let services = Arc::new(Services::load(cwd, variables, Options::default(), omp::SETTINGS)?);
    count_refusals(&calls, &toolbox(&services, &Arc::new(Jobs::new(false)))?);
    if checkout.is_some() {
        compare_searches(&calls, &Session::open(services, Opening::Unsaved)?, cwd).await?;
    }
    Ok(())
}

/// Each call once, though a resumed session repeats those before it.
fn recorded(folder: &Path) -> Fallible<Vec<Recorded>> {
    let mut calls = BTreeMap::new();
    for file in fs::read_dir(folder)? {
        let text = String::from_utf8_lossy(&fs::read(file?.path())?).into_owned();
        let lines = text.lines().filter(|line| line.contains(r#""tool_use""#));
        for record in lines.filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            let parts = record["message"]["content"].as_array().into_iter().flatten();
            for part in parts.filter(|part| part["type"] == "tool_use") {
                let [tool, cwd] = [&part["name"], &record["cwd"]]
                    .map(|it| it.as_str().unwrap_or_default().into());
                calls.insert(
                    part["id"].to_string(),
                    Recorded { tool, arguments: part["input"].clone(), cwd },
                );
            }
        }
    }
    Ok(calls.into_values().collect())
}

fn count_refusals(calls: &[Recorded], toolbox: &Toolbox) {
    let profiles = toolbox.profiles();
    let (mut lacking, mut refused) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
    for call in calls {
        let name = tool_named(&call.tool, &profiles);
        let Some(tool) = name.and_then(|it| toolbox.find(it, Caller::User { shared: false }).ok())
        else {
            *lacking.entry(call.tool.split("__").next().unwrap_or_default()).or_default() += 1;
            continue;
        };
        let mut arguments = call.arguments.clone();
        // A command's text is no part of its form, and judging it would look at this machine.
        if let Some(Value::String(command)) = arguments.get_mut("command") {
            *command = "true".into();
        }
        if let Err(error) = tool.decide(&arguments) {
            *refused.entry(error.text).or_default() += 1;
        }
    }
    let (others, count) = (lacking.values().sum::<usize>(), refused.values().sum::<usize>());
    let ours = calls.len() - others;
    println!("{} calls; {others} are to tools that omp does not have: {lacking:?}", calls.len());
    println!(
        "{count} of the other {ours} are refused for their form ({:.2}%)",
        percent(count, ours)
    );
    for (why, count) in refused {
        println!("{count:>5} {why}");
    }
}

async fn compare_searches(calls: &[Recorded], session: &Session, checkout: &Path) -> Fallible<()> {
    let has_context = |call: &&Recorded| {
        let is_given = |(name, _): &(&str, &str)| call.arguments[name].as_u64() > Some(0);
        call.tool == "Grep"
            && call.arguments["output_mode"] == "content"
            && OPTIONS.iter().any(is_given)
    };
    // For searches of a file and of a folder: how many, and omp's, `rg -n`'s and `rg -n -H`'s bytes.
    let (mut totals, mut left_out, mut different) = ([[0; 4]; 2], 0, 0);
    for call in calls.iter().filter(has_context) {
        let given = Path::new(call.arguments["path"].as_str().unwrap_or_default());
        let path = given.strip_prefix(&call.cwd).unwrap_or(given);
        let is_within = path.components().all(|part| matches!(part, Component::Normal(_)));
        let (Some(path), true) = (path.to_str(), is_within && checkout.join(path).exists()) else {
            left_out += 1;
            continue;
        };
        let mut arguments = call.arguments.clone();
        arguments["path"] = path.into();
        // As `rg` has no limit.
        arguments["head_limit"] = 10_000.into();
        let (_, ours) = crate::searching::call(session, "grep", &arguments).await?;
        let rg = |flags| ripgrep(&arguments, flags, checkout);
        let (plain, named) = (rg("-n")?, rg("-nH0")?);
        if ours.facts.is_cut || (plain.is_empty() && ours.outcome() != Some(Outcome::Succeeded)) {
            left_out += 1;
            continue;
        }
        if our_lines(&ours.output, path) != ripgreps_lines(&named) {
            different += 1;
            println!("differs: {arguments}");
        }
        let sums = &mut totals[usize::from(checkout.join(path).is_dir())];
        for (sum, more) in sums.iter_mut().zip([1, ours.output.len(), plain.len(), named.len()]) {
            *sum += more;
        }
    }
    let both = std::array::from_fn(|place| totals[0][place] + totals[1][place]);
    for (what, [count, ours, plain, named]) in
        [("a file", totals[0]), ("a folder", totals[1]), ("either", both)]
    {
        let (of_plain, of_named) = (percent(ours, plain), percent(ours, named));
        println!(
            "{count} searches of {what}: {ours} bytes, {of_plain:.0}% of `rg -n`, {of_named:.0}% of `rg -n -H`"
        );
    }
    println!("{different} give other lines than `rg`");
    println!(
        "{left_out} are left out: their path is not in the checkout, both refuse them, or they fill a whole output"
    );
    Ok(())
}

fn ripgrep(arguments: &Value, flags: &str, checkout: &Path) -> Fallible<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let mut rg = Command::new("rg");
    rg.args([flags, "--no-config", "--hidden", "--no-require-git", "--glob=!.git"]);
    // `-C` goes first, as it would override the other two.
    for (name, flag) in OPTIONS.iter().rev().filter(|(name, _)| !arguments[name].is_null()) {
        rg.arg(flag).arg(text(&arguments[name]));
    }
    rg.args((arguments["-i"] == true).then_some("-i"));
    rg.args((arguments["multiline"] == true).then_some("-U"));
    rg.arg("-e").arg(text(&arguments["pattern"])).arg("--");
    rg.args(Some(text(&arguments["path"])).filter(|path| !path.is_empty()));
    Ok(String::from_utf8_lossy(&rg.current_dir(checkout).stdin(Stdio::null()).output()?.stdout)
        .into())
}

fn ripgreps_lines(output: &str) -> Lines {
    let line = |line: &str| {
        let (file, rest) = line.split_once('\0')?;
        let (number, text) = rest.split_once([':', '-'])?;
        Some(entry(file, number.parse().ok()?, text))
    };
    output.lines().filter_map(line).collect()
}

/// Reads omp's output as the model must: a line without a number is the next of its stretch.
fn our_lines<'a>(output: &'a str, mut file: &'a str) -> Lines {
    let (mut lines, mut stretch) = (Lines::new(), 0..0);
    for line in output.lines() {
        let numbered = line
            .split_once(':')
            .and_then(|(number, text)| Some((number.parse::<u64>().ok()?, text)));
        if let Some(number) = stretch.next() {
            let text = numbered.filter(|it| it.0 == number).map_or(line, |it| it.1);
            lines.insert(entry(file, number, text));
        } else if let Some(name) = line.strip_prefix("== ") {
            file = name;
        } else if let Some((first, last)) =
            line.strip_prefix("@@ ").and_then(|it| it.split_once('-'))
        {
            stretch = first.parse().unwrap()..last.parse::<u64>().unwrap() + 1;
        } else {
            lines.extend(numbered.map(|(number, text)| entry(file, number, text)));
        }
    }
    lines
}

fn entry(file: &str, number: u64, text: &str) -> (String, u64, String) {
    let is_long = text.len() > LONG_LINE - 10;
    (file.into(), number, if is_long { String::new() } else { text.into() })
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
