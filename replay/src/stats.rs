//! What was spent across sessions.
//!
//! Invariant: each request counts once. A fork's log repeats its parent's, and a parent's log sums its subagents', so
//! of the copies of one session's account only the best is taken.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use omp_engine::UserError;
use omp_engine::memory::text::timestamp;
use omp_engine::state::{Period, Spent};
use omp_store::{Listing, Meta, Store};

/// What was spent, in all and by day, model and project.
#[derive(Debug, Default)]
pub struct Stats {
    pub total: Spent,
    pub days: BTreeMap<Date, Spent>,
    pub models: BTreeMap<String, Spent>,
    pub projects: BTreeMap<String, Spent>,
    /// Why some sessions are not counted.
    pub unreadable: Vec<UserError>,
}

struct Account<'a> {
    holder: &'a Listing,
    periods: Vec<Period>,
}

impl Stats {
    /// Sums what all sessions have spent from the day `since` on.
    pub fn gather(store: &Store, zone: &TimeZone, since: Date) -> Result<Self, UserError> {
        let (listings, mut stats) = (store.try_list()?, Self::default());
        let mut best = BTreeMap::<String, Account>::new();
        for holder in &listings {
            let accounts = store.accounts(holder).map_err(|error| stats.unreadable.push(error));
            for (session, periods) in accounts.unwrap_or_default() {
                let account = Account { holder, periods };
                let worth = |account: &Account| {
                    let spent: Spent = account.periods.iter().map(|period| period.spent).sum();
                    (account.holder.id == session, spent.all_tokens())
                };
                if best.get(&session).is_none_or(|other| worth(&account) > worth(other)) {
                    best.insert(session, account);
                }
            }
        }
        let mut projects = HashMap::new();
        for Account { holder, periods } in best.into_values() {
            let project = projects
                .entry(&holder.meta.cwd)
                .or_insert_with(|| project(&holder.meta, &listings));
            for Period { from, model, spent } in periods {
                let day = zone.to_datetime(timestamp(from)).date();
                if day >= since {
                    stats.total += spent;
                    *stats.days.entry(day).or_default() += spent;
                    *stats.models.entry(model).or_default() += spent;
                    *stats.projects.entry(project.clone()).or_default() += spent;
                }
            }
        }
        Ok(stats)
    }
}

/// The checkout that a session ran in, or else its folder. A worktree, which may be gone by now, counts towards the main
/// checkout in which other sessions of its project ran.
fn project(meta: &Meta, listings: &[Listing]) -> String {
    let id = meta.projects.last().filter(|id| !id.is_empty());
    let others =
        listings.iter().map(|it| &it.meta).filter(|it| id.is_some() && it.projects.last() == id);
    let main = [meta].into_iter().chain(others).find_map(|meta| {
        checkout(&meta.cwd)
            .filter(|root| root.join(".git").is_dir() && Path::new(&meta.cwd).exists())
    });
    main.or_else(|| checkout(&meta.cwd))
        .map_or_else(|| meta.cwd.clone(), |it| it.display().to_string())
}

fn checkout(cwd: &str) -> Option<&Path> {
    Path::new(cwd).ancestors().find(|folder| folder.join(".git").exists())
}
