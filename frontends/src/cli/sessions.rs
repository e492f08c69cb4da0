//! `omp sessions`: the sessions that can be resumed or replayed.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use omp_store::{Listing, Meta};
use serde::Serialize;

use super::replay::print_json;
use super::{CliResult, Globals, say};
use crate::terminal::text::harmless;

/// List this folder's sessions, newest first
#[derive(clap::Args)]
pub struct Sessions {
    /// List those of every folder
    #[arg(long)]
    all: bool,
    /// List subagents too
    #[arg(long)]
    subagents: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    live: bool,
    #[serde(flatten)]
    meta: &'a Meta,
}

impl Sessions {
    pub async fn run(self, globals: Globals) -> CliResult {
        let environment = globals.environment()?;
        let (shown, elsewhere): (Vec<_>, Vec<_>) = (environment.store().try_list()?.into_iter())
            .filter(|listing| self.subagents || listing.meta.parent.is_none())
            .partition(|listing| self.all || Path::new(&listing.meta.cwd) == environment.cwd);
        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            let rows =
                shown.iter().map(|Listing { id, live, meta, .. }| Row { id, live: *live, meta });
            print_json(&rows.collect::<Vec<_>>(), &mut out)?;
        } else if !shown.is_empty() {
            self.print_table(&shown, &mut out)?;
        } else if elsewhere.is_empty() {
            say("note", "there are no sessions yet; run `omp` to start one");
        } else {
            say("note", "there are no sessions in this folder; `--all` lists those of the others");
        }
        Ok(out.flush()?)
    }

    fn print_table(&self, listings: &[Listing], out: &mut impl Write) -> io::Result<()> {
        let zone = TimeZone::system();
        let id_width = listings.iter().map(|listing| listing.short_id.len()).max().unwrap_or(0);
        for Listing { short_id, live, meta, .. } in listings {
            let time =
                Timestamp::from_millisecond(meta.updated_at.cast_signed()).unwrap_or_default();
            let when = match (live, meta.seq) {
                (true, _) => "live".to_owned(),
                (false, 0) => "unreadable".to_owned(),
                (false, _) => zone.to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string(),
            };
            let title = if meta.title.is_empty() { "(no title)" } else { &meta.title };
            let place = if self.all { format!("  ({})", meta.cwd) } else { String::new() };
            let kind = if meta.parent.is_some() { "subagent: " } else { "" };
            let row = format!("{short_id:id_width$}  {when:16}  {kind}{title}{place}");
            writeln!(out, "{}", harmless(&row))?;
        }
        Ok(())
    }
}
