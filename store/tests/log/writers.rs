use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use omp_engine::State;

use crate::support::{Run, home, note, read};

#[test]
fn a_second_writer_is_refused_by_name_until_the_first_lets_go() {
    let home = home();
    let run = Run::start(&home.folder);
    assert!(home.folder.is_live());
    let expected = format!("session one is open in another omp (pid {})", std::process::id());
    assert_eq!(home.folder.lock().unwrap_err().message, expected);

    run.close();
    assert!(!home.folder.is_live());
    home.folder.lock().unwrap();
}

#[test]
fn asking_whether_a_session_is_live_never_turns_a_writer_away() {
    let (home, done) = (home(), AtomicBool::new(false));
    let refusals = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                home.folder.is_live();
            }
        });
        let refusals = (0..2_000).filter(|_| home.folder.lock().is_err()).count();
        done.store(true, Ordering::Relaxed);
        refusals
    });
    assert_eq!(refusals, 0);
}

#[test]
fn a_writer_with_a_stale_state_cannot_overrule_the_log() {
    let home = home();
    let mut run = Run::start(&home.folder);
    let stale = run.state.clone();
    run.sync([note("kept")]);
    let all = run.close();

    let mut late = Run::from_state(&home.folder, stale);
    late.append([note("late")], true);
    assert!(late.committed().unwrap_err().message.contains("already has an event 2"));
    late.close();
    assert_eq!(read(&home.folder), (all.clone(), None));
    assert_eq!(home.folder.load().unwrap().state, State::fold(&all));
}

#[test]
fn a_failed_write_is_reported_and_made_good_at_the_next_sync() {
    let home = home();
    let mut run = Run::start(&home.folder);
    let obstacle = home.folder.path().join("blobs");
    fs::write(&obstacle, "").unwrap();
    run.append([note("x".repeat(100_000))], false);
    assert!(run.committed().unwrap_err().message.starts_with("cannot write the session's log"));

    fs::remove_file(obstacle).unwrap();
    run.sync([note("after")]);
    let all = run.close();
    assert_eq!(read(&home.folder), (all, None));
}
