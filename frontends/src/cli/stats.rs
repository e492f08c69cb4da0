//! `omp stats`: tokens and cost across sessions.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use jiff::civil::Date;
use jiff::{Span, ZonedDateTime};
use omp_engine::state::Spent;
use serde_json::{Value, json};

use super::{CliResult, Globals, print_json, say};
use crate::terminal::app::look;
use omp_text::figures;
use omp_text::sanitize;

const BAR_CELLS: usize = 24;

/// Sum the tokens and the cost of all sessions, by day, model and project
#[derive(clap::Args)]
pub struct Stats {
    /// Count this many days, ending today
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    days: u32,
    /// Count every day
    #[arg(long, conflicts_with = "days")]
    all: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

type Rows = Vec<(String, Spent)>;

impl Stats {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        let now = ZonedDateTime::now();
        let back = Span::new().try_days(self.days - 1).ok().filter(|_| !self.all);
        let since = back.map_or(Date::MIN, |back| now.date().saturating_sub(back));
        let stats =
            omp_replay::Stats::gather(&services.host.workspace.store(), now.time_zone(), since)?;
        for error in &stats.unreadable {
            say("warning", &format!("a session is left out: {}", error.message));
        }
        let days: Rows = stats.days.iter().map(|(day, spent)| (day.to_string(), *spent)).collect();
        let (models, projects) = (costliest_first(stats.models), costliest_first(stats.projects));

        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            let all = json!({
                "total": figures_json(json!({}), &stats.total),
                "days": rows_json("day", &days),
                "models": rows_json("model", &models),
                "projects": rows_json("project", &projects),
            });
            print_json(&all, &mut out)?;
        } else if days.is_empty() && self.all {
            say("note", "no session has made a request yet");
        } else if days.is_empty() {
            say("note", &format!("no session has made a request since {since}; try `--all`"));
        } else {
            let mut lines = chart(days, stats.total, look(&services.host, 0).theme.symbols.bar);
            for (title, rows) in [("Model", models), ("Project", projects)] {
                lines.push(String::new());
                lines.extend(figures::spending(title, &rows));
            }
            lines.iter().try_for_each(|line| writeln!(out, "{}", sanitize(line.trim_end())))?;
        }
        Ok(out.flush()?)
    }
}

/// The bars show cost, or tokens where nothing had a price.
fn chart(days: Rows, total: Spent, symbol: &str) -> Vec<String> {
    let size =
        |spent: &Spent| if total.dollars > 0.0 { spent.dollars } else { spent.all_tokens() as f64 };
    let largest = days.iter().map(|(_, spent)| size(spent)).fold(0.0, f64::max);
    let mut lines = figures::spending("Day", &[&days[..], &[("Total".into(), total)]].concat());
    for (line, (_, spent)) in lines[1..].iter_mut().zip(&days) {
        line.extend(["  ", &figures::bar(symbol, size(spent) / largest, BAR_CELLS)]);
    }
    lines
}

fn costliest_first(sums: BTreeMap<String, Spent>) -> Rows {
    let mut rows: Rows = sums.into_iter().collect();
    rows.sort_by(|(_, a), (_, b)| {
        b.dollars.total_cmp(&a.dollars).then(b.all_tokens().cmp(&a.all_tokens()))
    });
    rows
}

fn rows_json(key: &str, rows: &Rows) -> Value {
    rows.iter().map(|(name, spent)| figures_json(json!({ key: name }), spent)).collect()
}

fn figures_json(mut row: Value, spent: &Spent) -> Value {
    row["tokens"] = json!(spent.tokens);
    row["cache_hit_rate"] = spent.cache_hit_rate().into();
    row["dollars"] = spent.dollars.into();
    row["unpriced_replies"] = spent.unpriced_replies.into();
    row
}
