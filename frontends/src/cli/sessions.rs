//! `omp sessions`: the sessions that can be resumed or replayed.

mod remove;
mod search;

use std::io::{self, BufWriter, Write};

use jiff::tz::TimeZone;
use omp_engine::Status;
use omp_host::{Host, WorktreeHome};
use omp_store::{Listing, Meta};
use serde::Serialize;

use super::{CliResult, Globals, print_json, say};
use omp_text::figures::local_time;
use omp_text::sanitize;

/// List this folder's sessions, newest first
#[derive(clap::Args)]
pub struct Sessions {
    /// List the sessions of every folder
    #[arg(long, global = true)]
    all: bool,
    /// List subagents too
    #[arg(long)]
    subagents: bool,
    /// Print a JSON array
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Search the prompts, replies and tool calls of every folder's sessions
    Search {
        /// A plain phrase, in any letter case
        #[arg(required = true, value_name = "TEXT")]
        words: Vec<String>,
    },
    /// Delete sessions for good
    Rm {
        /// An id, the start of one, or `last` for the newest in this folder
        #[arg(required = true, value_name = "SESSION")]
        sessions: Vec<String>,
        /// Do it without asking
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    live: bool,
    status: Status,
    #[serde(flatten)]
    meta: &'a Meta,
}

impl<'a> Row<'a> {
    fn of(Listing { id, live, status, meta, .. }: &'a Listing) -> Self {
        Self { id, live: *live, status: *status, meta }
    }
}

impl Sessions {
    pub async fn run(self, globals: Globals) -> CliResult {
        let host = globals.host()?;
        match &self.action {
            Some(Action::Search { words }) => {
                search::run(&host.workspace, &words.join(" "), self.json)
            }
            Some(Action::Rm { sessions, yes }) => {
                remove::run(&host.workspace, sessions, *yes).await
            }
            None => self.list(&host),
        }
    }

    fn list(&self, host: &Host) -> CliResult {
        let worktrees = WorktreeHome::of(&host.workspace);
        let is_here = host.workspace.is_here_or_in_worktree();
        let (shown, elsewhere): (Vec<_>, Vec<_>) = (host.workspace.store().try_list()?.into_iter())
            .filter(|listing| self.subagents || listing.meta.parent.is_none())
            .partition(|listing| self.all || is_here(&listing.meta));
        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            print_json(&shown.iter().map(Row::of).collect::<Vec<_>>(), &mut out)?;
        } else if !shown.is_empty() {
            let table = Table::for_listings(&shown);
            for listing in &shown {
                let worktree = worktrees.name_at(&listing.meta.cwd).filter(|_| !self.all);
                let worktree = worktree.map(|name| format!("  (worktree {})", sanitize(name)));
                writeln!(out, "{}{}", table.row(listing, self.all), worktree.unwrap_or_default())?;
            }
        } else if elsewhere.is_empty() {
            say("note", "there are no sessions yet; run `omp` to start one");
        } else {
            say("note", "there are no sessions in this folder; `--all` lists those of the others");
        }
        Ok(out.flush()?)
    }
}

struct Table {
    zone: TimeZone,
    id_width: usize,
}

impl Table {
    fn for_listings<'a>(listings: impl IntoIterator<Item = &'a Listing>) -> Self {
        let id_width = listings.into_iter().map(|listing| listing.short_id.len()).max();
        Self { zone: TimeZone::system(), id_width: id_width.unwrap_or(0) }
    }

    fn row(
        &self,
        Listing { short_id, live, status, meta, .. }: &Listing,
        with_folder: bool,
    ) -> String {
        let when = if meta.seq == 0 && !live {
            "unreadable".to_owned()
        } else {
            local_time(meta.updated_at, &self.zone).strftime("%Y-%m-%d %H:%M").to_string()
        };
        let status = status.name();
        let title = if meta.title.is_empty() { "(no title)" } else { &meta.title };
        let place = if with_folder { format!("  ({})", meta.cwd) } else { String::new() };
        let kind = if meta.parent.is_some() { "subagent: " } else { "" };
        let id_width = self.id_width;
        sanitize(&format!("{short_id:id_width$}  {when:16}  {status:7}  {kind}{title}{place}"))
            .to_string()
    }
}
