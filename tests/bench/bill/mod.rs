//! What the input of recorded sessions would have cost under omp's rules: `cargo bench -- bill FOLDER`, where the folder
//! is the `sessions` of a home that they were imported into. `docs/performance.md` states what it assumes.
//!
//! Nothing in the sessions is run. Their events go through the engine's fold, and its rules add their own.

mod replay;

use std::error::Error;

use omp_engine::cache::CachePolicy;
use omp_engine::{Event, Record, Usage};
use omp_store::Store;
use omp_test_support::{Scenario, says};

use replay::{Cost, PRICES, Rules, Sizes};

/// A step with this much text says how many bytes a token of output has.
const LARGE_OUTPUT_BYTES: usize = 8_000;

pub fn run() -> Result<(), Box<dyn Error>> {
    let Some(folder) = crate::words().nth(1) else {
        println!("needs a folder of imported sessions: cargo bench -- bill FOLDER");
        return Ok(());
    };
    let sessions = read_sessions(&folder)?;
    let counts = || sessions.iter().flat_map(|records| counts(records));
    let recorded: f64 = counts().filter_map(|usage| usage.cost(Some(PRICES))).sum();
    let sizes = measure(&sessions);
    println!("{} sessions, {} requests, ${recorded:.0} of input", sessions.len(), counts().count());
    println!("{sizes:.2?}");

    let row = |name: &str, rules: Rules| {
        let mut cost = Cost::default();
        for records in &sessions {
            replay::run(records, rules, sizes, &mut cost);
        }
        let Cost { dollars, clearings, refreshes, rereads } = cost;
        let share = 100.0 * dollars / recorded;
        println!(
            "{name:48} {share:5.1}%  {clearings:4} clearings, {refreshes:4} refreshes, {rereads:4} rereads"
        );
    };
    let mut rules = Rules {
        own_prompt: true,
        plain_reads: true,
        leaves_out_duplicates: true,
        ..Rules::default()
    };
    row("omp's defaults", rules);
    row("… if each edit of a cleared file needs a read", Rules { rereads: true, ..rules });
    row("… if omp also had every unexplained miss", Rules { same_misses: true, ..rules });
    let policy = CachePolicy { keep_warm_idle_ms: 30 * 60_000, ..rules.policy };
    row("… with `cache.keepWarmIdleMinutes: 30`", Rules { policy, ..rules });
    rules.policy.keeps_warm = false;
    row("Without a warm cache during turns", rules);
    rules.policy.clears_output = false;
    row("… and without clearing", rules);
    rules.leaves_out_duplicates = false;
    row("… and with the lines that the model holds", rules);
    rules.plain_reads = false;
    row("… and with line numbers in reads", rules);
    rules.own_prompt = false;
    row("… and with the other agent's prompt and tools", rules);
    Ok(())
}

fn read_sessions(folder: &str) -> Result<Vec<Vec<Record>>, Box<dyn Error>> {
    let store = Store::new(folder.into());
    let mut sessions = Vec::new();
    for listing in store.list().iter().filter(|listing| listing.meta.parent.is_none()) {
        let records = store.folder(&listing.id).records(1).collect::<Result<Vec<_>, _>>();
        sessions.push(records.map_err(|error| error.to_string())?);
    }
    sessions.retain(|records| counts(records).next().is_some());
    if sessions.is_empty() {
        return Err(format!("{folder} has no session with token counts").into());
    }
    Ok(sessions)
}

/// The input tokens of each request that has a count.
fn counts(records: &[Record]) -> impl Iterator<Item = Usage> {
    records.iter().filter_map(|record| match record.event {
        Event::ReplyEnded { usage, .. } if usage.prompt() > 0 => {
            Some(Usage { output: 0, charged: None, ..usage })
        }
        _ => None,
    })
}

fn measure(sessions: &[Vec<Record>]) -> Sizes {
    let firsts: Vec<_> = sessions.iter().filter_map(|records| counts(records).next()).collect();
    let quantile = |mut values: Vec<u64>, parts: usize| {
        values.sort_unstable();
        values.get(values.len() / parts).copied().unwrap_or(0)
    };
    // What a first request finds in the cache is what all sessions share: the agent's own prompt and tools. In some
    // sessions it includes the tools of MCP servers, so a low value is taken.
    let shared = firsts.iter().map(|usage| usage.cache_read).filter(|tokens| *tokens > 0);
    let bytes_a_token = bytes_a_token(sessions);
    let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), [says("ok")]).in_repository();
    omp.prompt("hello");
    let own_prompt = (omp.last_request().raw().len() as f64 / bytes_a_token) as u64;
    Sizes {
        bytes_a_token,
        own_prompt,
        peers_prompt: quantile(shared.collect(), 4).max(own_prompt),
        usual_first_prompt: quantile(firsts.iter().map(Usage::prompt).collect(), 2),
    }
}

/// From the steps with much text, and how much the next prompt grew.
fn bytes_a_token(sessions: &[Vec<Record>]) -> f64 {
    let (mut all_bytes, mut all_tokens) = (0, 0);
    for records in sessions {
        let (mut bytes, mut reply_bytes, mut context) = (0, 0, u64::MAX);
        for record in records {
            match &record.event {
                Event::RequestStarted { .. } => reply_bytes = 0,
                Event::PartExtended { text, .. } => reply_bytes += text.len(),
                Event::CallFinished { text, .. } | Event::CallPrinted { text, .. } => {
                    bytes += text.len()
                }
                Event::ReplyEnded { usage, .. } if usage.prompt() > 0 => {
                    let grown = usage.prompt().saturating_sub(context);
                    if bytes >= LARGE_OUTPUT_BYTES && grown > 0 {
                        all_bytes += bytes;
                        all_tokens += grown;
                    }
                    (bytes, context) = (reply_bytes, usage.prompt());
                }
                _ => {}
            }
        }
    }
    if all_tokens == 0 { 4.0 } else { all_bytes as f64 / all_tokens as f64 }
}
