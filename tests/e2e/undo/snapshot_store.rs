//! The store of snapshots: shared by many processes, packed as it grows, and cleared up safely.

use std::fs;
use std::path::Path;

use omp::archive::cleanups;
use omp_host::Workspace;
use omp_test_support::{Scenario, says};
use omp_tools::snapshots::SnapshotRepo;

use crate::helpers::calls::bash;
use crate::scenario;

fn workspace(omp: &Scenario) -> Workspace {
    Workspace::locate(&omp.project, omp.variables.clone()).unwrap()
}

fn turn(omp: &Scenario, command: &str) {
    omp.model.then([bash(command), says("done")]);
    let goes_on = omp.home.join(".omp/sessions").exists().then_some("--continue");
    assert_eq!(omp.run(["-p", "go"].into_iter().chain(goes_on)).ok().stderr, "");
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
        Err(_) => fs::metadata(path).unwrap().len(),
    }
}

#[test]
fn first_snapshots_that_are_taken_at_once_all_succeed() {
    let omp = scenario([]);
    // Git writes so many as one pack, which has the same name for every writer.
    for number in 0..150 {
        omp.write(format!("{number}.txt"), number.to_string());
    }
    let workspace = workspace(&omp);
    for _ in 0..5 {
        let take = || SnapshotRepo::open(&workspace, &omp.project).unwrap().snapshot().unwrap();
        let snapshots = std::thread::scope(|scope| {
            [(); 12].map(|()| scope.spawn(take)).map(|thread| thread.join().unwrap())
        });
        assert!(snapshots.iter().all(|snapshot| *snapshot == snapshots[0]));
        fs::remove_dir_all(SnapshotRepo::shelf(&workspace)).unwrap();
    }
}

#[test]
fn a_file_that_changes_a_little_in_every_turn_is_not_stored_whole_each_time() {
    let mut random = fastrand::Rng::with_seed(1);
    let database: Vec<u8> = (0..7 << 20).map(|_| random.u8(..)).collect();
    let omp = scenario([]).with_file("dev.db", &database);
    for _ in 0..8 {
        turn(&omp, "echo row >> dev.db");
    }
    assert!(bytes_in(&omp.home.join(".omp/snapshots")) < 3 * database.len() as u64);
    omp.run(["undo", "--at", "1", "--yes"]).ok();
    assert!(fs::read(omp.path("dev.db")).unwrap() == database);
}

#[test]
fn gc_spares_a_store_that_was_used_after_it_read_the_sessions() {
    let omp = scenario([]).with_file("a.txt", "one");
    turn(&omp, "echo two > a.txt");
    let workspace = workspace(&omp);
    let planned = cleanups(&workspace, None).unwrap();
    omp.write("a.txt", "mine");
    turn(&omp, "echo three > a.txt");

    let refusal = planned[0].run(&workspace).unwrap_err();
    assert!(refusal.message.ends_with("another omp is using it"), "{refusal}");
    omp.run(["gc", "--yes"]).ok();
    omp.run(["undo", "--yes"]).ok();
    assert_eq!(omp.read("a.txt"), "mine");
}
