//! `omp sessions search`.

use std::io::{self, BufWriter, Write};

use omp_host::Workspace;
use omp_replay::search::{Hit, Passage, search};
use serde::Serialize;

use super::{Row, Table};
use crate::cli::{CliResult, print_json, say};
use omp_text::sanitize;

#[derive(Serialize)]
struct HitRow<'a> {
    #[serde(flatten)]
    session: Row<'a>,
    matches: usize,
    excerpt: &'a Option<Passage>,
}

pub fn run(workspace: &Workspace, phrase: &str, json: bool) -> CliResult {
    let found = search(&workspace.store(), phrase)?;
    found.damage.iter().for_each(|damage| say("warning", &damage.to_string()));
    let mut out = BufWriter::new(io::stdout().lock());
    if json {
        let rows = found.hits.iter().map(|Hit { listing, matches, excerpt }| HitRow {
            session: Row::of(listing),
            matches: *matches,
            excerpt,
        });
        print_json(&rows.collect::<Vec<_>>(), &mut out)?;
    } else if found.hits.is_empty() {
        say("note", &format!("no session has `{phrase}`"));
    } else {
        let table = Table::for_listings(found.hits.iter().map(|hit| &hit.listing));
        for Hit { listing, matches, excerpt } in &found.hits {
            let is_elsewhere = !listing.meta.is_in(&workspace.cwd);
            writeln!(out, "{}", table.row(listing, is_elsewhere))?;
            if let Some(Passage { seq, text, .. }) = excerpt {
                let more =
                    if *matches > 1 { format!("  (+{})", matches - 1) } else { String::new() };
                writeln!(out, "  [{seq}] {}{more}", sanitize(text))?;
            }
        }
    }
    Ok(out.flush()?)
}
