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
use omp_store::{Listing, Store};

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
            let project = projects.entry(&holder.meta.cwd).or_insert_with_key(|cwd| project(cwd));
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

/// The checkout that holds the folder, or else the folder itself.
fn project(cwd: &str) -> String {
    let checkout = Path::new(cwd).ancestors().find(|folder| folder.join(".git").exists());
    checkout.map_or_else(|| cwd.to_owned(), |checkout| checkout.display().to_string())
}
