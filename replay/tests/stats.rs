//! Sums over sessions, on logs written by hand.

#![allow(clippy::unwrap_used)]

use jiff::civil::{Date, date};
use jiff::tz::{Offset, TimeZone};
use omp_engine::state::{SideCost, Spent};
use omp_engine::{Event, FORMAT_VERSION, Millis, Record, State};
use omp_replay::Stats;
use omp_store::{Store, Writer};

const MINUTE: Millis = 60_000;

/// Each cost is its time, the session that it names, and its dollars.
fn save(store: &Store, id: &str, costs: &[(Millis, Option<&str>, f64)]) {
    save_in(store, id, "/p", costs);
}

fn save_in(store: &Store, id: &str, cwd: &str, costs: &[(Millis, Option<&str>, f64)]) {
    let folder = store.folder(id);
    let mut state = folder.load().map_or_else(|_| State::default(), |loaded| loaded.state);
    let start = Event::SessionStarted {
        format: FORMAT_VERSION,
        id: id.into(),
        cwd: cwd.into(),
        project: "p".into(),
        added_folders: Vec::new(),
    };
    let costs = costs.iter().map(|&(at, session, dollars)| {
        let (spent, session) = (Spent { dollars, ..Spent::default() }, session.map(Into::into));
        let cost = SideCost { purpose: "any".into(), model: "a/b".into(), spent, session };
        (at, Event::CostAdded { cost })
    });
    let events = (state.seq == 0).then_some((0, start)).into_iter().chain(costs);
    let numbered = events.zip(state.seq + 1..).map(|((at, event), seq)| Record { seq, at, event });
    let records: Vec<_> = numbered.collect();
    for record in records.iter() {
        state.apply(record);
    }
    let writer = Writer::start(folder.lock().unwrap(), |_| {});
    writer.append(records.into(), None);
    writer.close(state);
}

#[test]
fn a_subagent_counts_once_with_or_without_its_own_log_and_no_cache_goes_stale() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::new(home.path().into());
    let total = || Stats::gather(&store, &TimeZone::UTC, Date::MIN).unwrap().total.dollars;
    save(&store, "parent", &[(0, None, 1.0), (20 * MINUTE, Some("child"), 2.0)]);
    assert_eq!(store.folder("parent").load().unwrap().state.spent.dollars, 3.0);
    assert_eq!(total(), 3.0);
    save(&store, "child", &[(0, None, 2.0)]);
    assert_eq!(total(), 3.0);
    save(&store, "child", &[(30 * MINUTE, None, 4.0)]);
    assert_eq!(total(), 7.0);
}

#[test]
fn a_session_that_runs_past_local_midnight_is_split_there() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::new(home.path().into());
    let nepal = TimeZone::fixed(Offset::from_seconds(345 * 60).unwrap());
    let midnight = (24 * 60 - 345) * MINUTE;
    save(&store, "one", &[(midnight - 1, None, 1.0), (midnight, None, 2.0)]);
    let days = |since| {
        let days = Stats::gather(&store, &nepal, since).unwrap().days;
        days.into_iter().map(|(day, spent)| (day.day(), spent.dollars)).collect::<Vec<_>>()
    };
    assert_eq!(days(Date::MIN), [(1, 1.0), (2, 2.0)]);
    assert_eq!(days(date(1970, 1, 2)), [(2, 2.0)]);
}

#[test]
fn a_worktree_counts_towards_its_main_checkout_even_once_it_is_gone() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::new(home.path().join("sessions"));
    let place = |name: &str| home.path().join(name).display().to_string();
    for folder in ["main/.git", "live"] {
        std::fs::create_dir_all(place(folder)).unwrap();
    }
    std::fs::write(place("live/.git"), "gitdir: ../main/.git/worktrees/live").unwrap();
    for name in ["main", "live", "gone"] {
        save_in(&store, name, &place(name), &[(0, None, 1.0)]);
    }
    let projects = Stats::gather(&store, &TimeZone::UTC, Date::MIN).unwrap().projects;
    let dollars = projects.into_iter().map(|(project, spent)| (project, spent.dollars));
    assert_eq!(Vec::from_iter(dollars), [(place("main"), 3.0)]);
}
