//! The store of snapshots: shared by many processes, packed as it grows, and cleared up safely.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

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
    // The pack has the same name for every writer.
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

/// The files of the workspace's store that have this extension.
fn pack_files(omp: &Scenario, extension: &str) -> Vec<PathBuf> {
    let store = SnapshotRepo::folder_for(&workspace(omp), &omp.project);
    let files = fs::read_dir(store.join("objects/pack")).unwrap().map(|it| it.unwrap().path());
    files.filter(|file| file.extension().unwrap() == extension).collect()
}

#[test]
fn git_finds_no_fault_in_the_packs_and_trees_that_omp_writes() {
    let omp = scenario([]).with_file("a/b", "same").with_file("a.b", "same").with_file("a0", "");
    turn(&omp, "rm -r a a0; echo file > a; mkdir a0; seq 9999 > a0/c; echo new > a0.c");
    let packs = pack_files(&omp, "pack");
    assert!(packs.len() >= 2);
    for pack in packs {
        let store = pack.ancestors().nth(3).unwrap();
        let mut git = Command::new("git");
        git.env("GIT_DIR", store).args(["index-pack", "--verify", "--strict"]).arg(&pack);
        let output = git.output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    omp.run(["undo", "--yes"]).ok();
    assert_eq!(omp.read("a/b"), "same");
}

#[test]
fn undo_works_after_a_power_cut_has_emptied_the_indexes() {
    let omp = scenario([]).with_file("a.txt", "one");
    turn(&omp, "echo two > a.txt");
    let indexes = pack_files(&omp, "idx");
    assert!(!indexes.is_empty());
    for index in indexes {
        fs::write(index, "").unwrap();
    }
    omp.run(["undo", "--yes"]).ok();
    assert_eq!(omp.read("a.txt"), "one");
}
