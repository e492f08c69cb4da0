//! The store of snapshots: shared by many processes, packed as it grows, and cleared up safely.

use std::fs;
use std::path::Path;

use omp_actors::archive::chores;
use omp_actors::undo::Vault;
use omp_actors::{Environment, Options};
use omp_test_support::{Scenario, says};

use crate::calling::bash;
use crate::scenario;

fn environment(omp: &Scenario) -> Environment {
    Environment::load(&omp.project, omp.variables.clone(), Options::default()).unwrap()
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
    let environment = environment(&omp);
    for _ in 0..5 {
        let take = || Vault::open(&environment, &omp.project).unwrap().snapshot().unwrap();
        let snapshots = std::thread::scope(|scope| {
            [(); 12].map(|()| scope.spawn(take)).map(|thread| thread.join().unwrap())
        });
        assert!(snapshots.iter().all(|snapshot| *snapshot == snapshots[0]));
        fs::remove_dir_all(Vault::shelf(&environment)).unwrap();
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
    let environment = environment(&omp);
    let planned = chores(&environment, None).unwrap();
    omp.write("a.txt", "mine");
    turn(&omp, "echo three > a.txt");

    let refusal = planned[0].run(&environment).unwrap_err();
    assert!(refusal.message.ends_with("another omp is using it"), "{refusal}");
    omp.run(["gc", "--yes"]).ok();
    omp.run(["undo", "--yes"]).ok();
    assert_eq!(omp.read("a.txt"), "mine");
}
