//! Undo of files where snapshots are hard to take or to keep: failures, crashes, a second omp and huge folders.

use std::fs;
use std::os::unix::fs::MetadataExt;

use omp_test_support::{Gate, says, wait_until};

use super::steps::{fingerprint, project, store, turn, undo, writes};
use crate::helpers::calls::bash;

#[test]
fn a_snapshot_that_failed_was_off_or_is_gone_is_never_replaced_by_an_older_one() {
    let omp = project();
    let refuses = |cause: &str| {
        let before = fingerprint(&omp, ".");
        for arguments in [&["undo", "--yes"][..], &["undo", "--yes", "--at", "1"]] {
            let refused = omp.run(arguments.iter().copied()).exits(1);
            assert!(
                refused.stderr.contains("cannot undo") && refused.stderr.contains(cause),
                "{refused}"
            );
        }
        assert_eq!(fingerprint(&omp, "."), before);
    };
    turn(&omp, "covered", "echo 1 > a.txt");
    fs::remove_dir_all(store(&omp).join("objects")).unwrap();
    fs::create_dir_all(store(&omp).join("objects/pack")).unwrap();
    refuses("its snapshot is gone");

    // The store heals, though what it last knew of the files still holds.
    turn(&omp, "healed", "echo 2 > b.txt");
    undo(&omp);
    assert_eq!(omp.read("b.txt"), "two\n");

    fs::remove_dir_all(omp.home.join(".omp/snapshots")).unwrap();
    omp.write_home(".omp/snapshots", "in the way");
    assert!(turn(&omp, "failed", "touch c.txt").stderr.contains("cannot be undone"));
    refuses("cannot be written");
    omp.model.then([bash("rm a.txt"), says("done")]);
    let unsaved = omp.run(["--yolo", "-c", "-p", "unsaved"]);
    assert!(omp.path("a.txt").exists(), "{unsaved}");
    assert!(omp.last_request().tool_results().last().unwrap().contains("could not be saved"));

    omp.write_home(".omp/config.yml", "undo:\n  enabled: false\n");
    assert_eq!(turn(&omp, "off", "echo 4 > a.txt").stderr, "");
    refuses("snapshots were off");
}

#[test]
fn a_huge_folder_that_is_no_repository_is_not_copied() {
    let omp = project();
    for number in 0..15 {
        fs::File::create(omp.path(format!("video{number}"))).unwrap().set_len(9 << 20).unwrap();
    }
    let first = turn(&omp, "first", "touch c.txt");
    assert!(first.stderr.contains("has more than 128 MiB to copy"), "{first}");
    omp.model.then([bash("touch d.txt"), writes("e.txt", "new"), says("done")]);
    assert_eq!(omp.run(["--yolo", "-c", "-p", "second"]).ok().stderr, "");
    assert!(undo(&omp).stdout.contains("may be missing") && !omp.path("e.txt").exists());
    let packs = fs::read_dir(store(&omp).join("objects/pack")).unwrap();
    assert!(packs.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 10_000);
}

#[test]
fn a_turn_cut_by_a_crash_is_undone_as_far_as_its_changes_are_known() {
    let omp = project();
    omp.model.then([bash("echo x > a.txt; echo x > made; echo ready; sleep 60")]);
    let running = omp.spawn(["--yolo", "--mode", "json", "-p", "go"]);
    let last = running.until_event(|event| {
        event["text"].as_str().is_some_and(|text| text.contains("ready\n") || text == "ready")
    });
    running.kill();
    wait_until("the file clock to pass the crash", || {
        omp.write("b.txt", "mine\n");
        let written = fs::metadata(omp.path("b.txt")).unwrap();
        written.ctime() > last["at"].as_i64().unwrap() / 1000 + 1
    });
    let undone = undo(&omp);
    assert!(undone.stdout.contains("unsure       b.txt"), "{undone}");
    assert_eq!([omp.read("a.txt"), omp.read("b.txt")], ["one\n", "mine\n"]);
    assert!(!omp.path("made").exists());
}

#[test]
fn a_second_omp_in_the_folder_costs_the_first_nothing_and_a_live_session_is_refused() {
    let (omp, gate) = (project().in_repository(), Gate::new());
    omp.model.then([bash("echo first > a.txt"), says("done").waits(&gate)]);
    let first = omp.spawn(["--yolo", "--mode", "json", "-p", "first"]);
    let id = first.until("session_started")["id"].as_str().unwrap().to_owned();
    gate.wait_until_reached();
    assert!(omp.run(["undo", &id, "--yes"]).exits(1).stderr.contains("`/undo`"));

    omp.model.then([bash("echo second > b.txt"), says("done")]);
    omp.run(["--yolo", "-p", "second"]).ok();
    undo(&omp);
    assert_eq!([omp.read("a.txt"), omp.read("b.txt")], ["first\n", "two\n"]);
    gate.open();
    first.wait().ok();
    omp.run(["undo", &id, "--yes"]).ok();
    assert_eq!(omp.read("a.txt"), "one\n");
}

#[test]
fn a_large_repository_lends_only_raw_objects_and_they_outlast_it() {
    let omp = project().with_file(".gitattributes", "*.txt text\n").with_file("crlf.txt", "a\r\n");
    (0..3).for_each(|number| omp.write(format!("big{number}"), vec![number; 6 << 20]));
    let omp = omp.in_repository();
    // An index tells nothing of files that are as young as itself.
    wait_until("the index to be the youngest", || {
        omp.git(["update-index", "--force-write-index"]);
        let time = |path: &str| fs::metadata(omp.path(path)).unwrap().modified().unwrap();
        time(".git/index") > time("big2")
    });
    omp.write("a.txt", "ONE\n");
    let blob = omp.git(["rev-parse", "HEAD:big0"]);
    let object = format!("objects/{}/{}", &blob[..2], blob[2..].trim());
    let inode = fs::metadata(omp.path(".git").join(&object)).unwrap().ino();

    turn(&omp, "clear", "rm big* *.txt");
    assert_eq!(fs::metadata(store(&omp).join(&object)).unwrap().ino(), inode);
    fs::remove_dir_all(omp.path(".git")).unwrap();
    undo(&omp);
    assert_eq!(
        ["a.txt", "b.txt", "crlf.txt"].map(|path| omp.read(path)),
        ["ONE\n", "two\n", "a\r\n"]
    );
    assert!(fs::read(omp.path("big1")).unwrap() == vec![1; 6 << 20]);
}

#[test]
fn git_discards_nothing_unasked_once_the_workspace_has_no_snapshot() {
    let omp = project();
    let commit = "git -c user.name=t -c user.email=t@example.com commit -qm start";
    turn(&omp, "start", &format!("git init -q && git add . && {commit} && git branch other"));
    omp.write("a.txt", "mine\n");
    for number in 0..130 {
        fs::File::create(omp.path(format!("video{number}"))).unwrap().set_len(9 << 20).unwrap();
    }
    for command in [
        "git reset --hard",
        "git checkout .",
        "git restore $(git diff --name-only)",
        "rm b.txt; git restore a.txt",
    ] {
        omp.model.then([bash(command), says("done")]);
        let run = omp.run(["--yolo", "-c", "-p", "discard"]);
        assert_eq!(omp.read("a.txt"), "mine\n", "{run}");
        assert!(omp.last_request().tool_results().last().unwrap().contains("could not be saved"));
    }
    turn(&omp, "switch", "git checkout other");
    assert!(omp.read(".git/HEAD").contains("other"));
}
