//! Undo of files, against real git and a real shell.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;

use omp_test_support::{Gate, Reply, Run, Scenario, calls, json, says, wait_until};

use crate::calling::bash;
use crate::scenario;

fn writes(path: &str, content: &str) -> Reply {
    calls("write", json!({"path": path, "content": content}))
}

fn project() -> Scenario {
    scenario([]).with_file("a.txt", "one\n").with_file("b.txt", "two\n")
}

#[track_caller]
fn turn(omp: &Scenario, prompt: &str, command: &str) -> Run {
    omp.model.then([bash(command), says("done")]);
    let goes_on = omp.home.join(".omp/sessions").exists().then_some("--continue");
    omp.run(["--yolo", "-p", prompt].into_iter().chain(goes_on)).ok()
}

#[track_caller]
fn undo(omp: &Scenario) -> Run {
    omp.run(["undo", "--yes"]).ok()
}

fn vault(omp: &Scenario) -> PathBuf {
    fs::read_dir(omp.home.join(".omp/snapshots")).unwrap().next().unwrap().unwrap().path()
}

/// Every file's name, mode and bytes.
fn fingerprint(omp: &Scenario, folder: &str) -> String {
    let script = format!(
        "cd {folder} && find . \\( -type f -o -type l \\) -exec ls -ldn {{}} + | cut -c1-10 | sort; \
         find . | sort; find . -type f -exec cksum {{}} + | sort"
    );
    let run = omp.start(omp.program("sh").args(["-c", &script])).wait().ok();
    assert_eq!(run.stderr, "");
    run.stdout
}

#[test]
fn undo_previews_reverts_only_the_turn_and_leaves_a_conflict_alone() {
    let omp = project().with_file("sub/c.txt", "three\n").with_file("d.txt", "4\n").in_repository();
    omp.write("d.txt", "staged\n");
    omp.git(["add", "d.txt"]);
    omp.write("a.txt", "uncommitted\n");
    let repository = fingerprint(&omp, ".git");
    let command = "echo x >> ../a.txt; echo x > ../b.txt; rm c.txt; mkdir new; echo x > new/e.txt";
    omp.model.then([bash(command), says("done")]);
    omp.run(["--cwd", "sub", "--yolo", "-p", "change things"]).ok();
    omp.write("b.txt", "mine\n");
    omp.write("d.txt", "mine too\n");

    let preview = omp.run(["--cwd", "sub", "undo"]).exits(1);
    let rows: Vec<_> = preview.stdout.lines().skip(1).collect();
    assert_eq!(
        rows,
        [
            "  restore      a.txt  +0 -1",
            "  bring back   sub/c.txt  +1 -0",
            "  delete       sub/new/e.txt  +0 -1",
            "  conflict     b.txt  changed since, so it is left alone",
        ]
    );
    assert!(preview.stderr.contains("--yes") && omp.path("sub/new/e.txt").exists(), "{preview}");

    omp.run(["--cwd", "sub", "undo", "--yes"]).ok();
    assert_eq!(
        ["a.txt", "b.txt", "sub/c.txt", "d.txt"].map(|path| omp.read(path)),
        ["uncommitted\n", "mine\n", "three\n", "mine too\n"]
    );
    assert!(!omp.path("sub/new").exists());
    assert_eq!(fingerprint(&omp, ".git"), repository);
}

#[test]
fn an_undo_is_told_to_the_model_and_can_be_undone_even_when_forced() {
    let omp = project();
    turn(&omp, "change", "echo new > a.txt");
    omp.write("a.txt", "mine\n");
    assert!(omp.run(["undo", "--yes"]).exits(1).stderr.contains("--force"));
    omp.run(["undo", "--yes", "--force"]).ok();
    assert_eq!(omp.read("a.txt"), "one\n");
    undo(&omp);
    assert_eq!(omp.read("a.txt"), "mine\n");

    omp.model.then([says("noted")]);
    omp.prompt_again("go on");
    assert!(
        omp.last_request()
            .user_messages()
            .concat()
            .contains("undid the changes to these files: a.txt")
    );
    omp.run(["replay", "last", "--verify"]).ok();
}

#[test]
fn a_turn_that_only_reads_takes_no_snapshot_and_any_other_takes_two() {
    let omp = project().in_repository();
    omp.model.then([calls("read", json!({"path": "a.txt"})), says("read")]);
    omp.prompt("look");
    assert!(!omp.home.join(".omp/snapshots").exists());
    assert!(undo(&omp).stderr.contains("nothing to undo"));

    omp.model.then([writes("x", "1"), writes("y", "2"), bash("rm x"), says("done")]);
    omp.run(["--yolo", "-c", "-p", "write"]).ok();
    let kinds = omp.events().into_iter().map(|event| event["type"].as_str().unwrap().to_owned());
    let kinds: Vec<_> =
        kinds.filter(|kind| kind == "snapshot_taken" || kind == "call_started").collect();
    let (call, snapshot) = ("call_started", "snapshot_taken");
    assert_eq!(kinds, [call, snapshot, call, call, call, snapshot]);
}

#[test]
fn at_goes_back_over_several_turns_and_plain_undo_passes_over_those_that_changed_nothing() {
    let omp = project();
    turn(&omp, "first", "echo 1 > a.txt");
    turn(&omp, "second", "echo 2 > a.txt; echo 2 > b.txt");
    turn(&omp, "third", "echo 3 > a.txt");
    turn(&omp, "look", "cat a.txt");
    assert!(undo(&omp).stdout.contains("\"third\""));
    assert_eq!(omp.read("a.txt"), "2\n");

    let end_of_first = omp.events_of("turn_ended")[0]["seq"].to_string();
    omp.run(["undo", "last", "--at", &end_of_first, "--yes"]).ok();
    assert_eq!([omp.read("a.txt"), omp.read("b.txt")], ["1\n", "two\n"]);
    assert!(omp.run(["undo", "--at", "9999"]).exits(1).stderr.contains("no event 9999"));
}

#[test]
fn bytes_modes_links_and_odd_names_come_back_exactly_and_no_git_setting_runs() {
    let omp = scenario([])
        .with_file("crlf.txt", "a\r\nb\n")
        .with_file("binary", [0, 255, 13, 10])
        .with_file("odd \"name\"\\\né", "odd")
        .with_file("turns/into/file", "deep")
        .with_file("turns-into-folder", "flat")
        .with_file("secret", "s")
        .with_file("run.sh", "true")
        .in_repository();
    let spy = format!("touch {}; cat", omp.home.join("ran").display());
    for (key, value) in [
        ("filter.spy.clean", &*spy),
        ("filter.spy.smudge", &spy),
        ("core.fsmonitor", &spy),
        ("core.autocrlf", "true"),
    ] {
        omp.git(["config", key, value]);
        omp.git(["config", "--global", key, value]);
    }
    omp.write(".gitattributes", "* text=auto eol=lf filter=spy\n");
    fs::set_permissions(omp.path("secret"), PermissionsExt::from_mode(0o600)).unwrap();
    fs::set_permissions(omp.path("run.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    symlink("crlf.txt", omp.path("link")).unwrap();
    fs::create_dir(omp.path("empty")).unwrap();
    let before = fingerprint(&omp, ".");

    let command = "echo > crlf.txt; rm -r binary odd* secret link turns turns-into-folder; chmod -x run.sh; \
                   echo > link; echo > turns; mkdir turns-into-folder; echo > turns-into-folder/x; echo > empty/x";
    turn(&omp, "wreck it", command);
    undo(&omp);
    assert_eq!(fingerprint(&omp, "."), before);
    assert!(!omp.home.join("ran").exists());
}

#[test]
fn ignored_and_oversized_files_are_reported_and_never_deleted() {
    let omp = project()
        .with_file(".gitignore", ".env\nout/\ncache/\n")
        .with_file(".env", "A=1\n")
        .with_file("out/kept", "kept")
        .with_file("cache/deep/old", "old")
        .with_file("huge", vec![0; 11 << 20]);
    omp.model.then([
        writes("cache/deep/new", "new"),
        writes("cache/notes of 2024 at last", "new"),
        bash("echo cache/ > .gitignore; echo B=2 >> .env; echo small > huge"),
        says("done"),
    ]);
    omp.run(["--yolo", "-p", "go"]).ok();
    let undone = undo(&omp);
    for line in [
        "not covered  .env  ignored",
        "not covered  huge  over 10 MiB",
        "cache/deep/new is ignored",
        "cache/notes of 2024 at last is ignored",
    ] {
        assert!(undone.stdout.contains(line), "{undone}");
    }
    assert_eq!(
        [".gitignore", ".env", "out/kept", "huge"].map(|path| omp.read(path)),
        [".env\nout/\ncache/\n", "A=1\nB=2\n", "kept", "small\n"]
    );
}

#[test]
fn files_of_a_nested_repository_are_covered_even_if_it_has_no_commit() {
    let omp = project().in_repository().with_file("inner/c.txt", "three\n");
    omp.git(["init", "--quiet", "inner"]);
    turn(&omp, "go", "echo x > inner/c.txt; echo x > a.txt");
    undo(&omp);
    assert_eq!([omp.read("inner/c.txt"), omp.read("a.txt")], ["three\n", "one\n"]);
}

#[test]
fn a_file_hundreds_of_folders_deep_is_covered() {
    let path = format!("{}c.txt", "d/".repeat(400));
    let omp = project().in_repository().with_file(&path, "three\n");
    turn(&omp, "go", &format!("echo x > {path}"));
    undo(&omp);
    assert_eq!(omp.read(&path), "three\n");
}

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
    fs::remove_dir_all(vault(&omp).join("objects")).unwrap();
    fs::create_dir_all(vault(&omp).join("objects/pack")).unwrap();
    refuses("its snapshot is gone");

    // The store heals, though what it last knew of the files still holds.
    turn(&omp, "healed", "echo 2 > b.txt");
    undo(&omp);
    assert_eq!(omp.read("b.txt"), "two\n");

    fs::remove_dir_all(omp.home.join(".omp/snapshots")).unwrap();
    omp.write_home(".omp/snapshots", "in the way");
    assert!(turn(&omp, "failed", "echo 3 > a.txt").stderr.contains("cannot be undone"));
    refuses("cannot be written");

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
    let first = turn(&omp, "first", "echo 1 > a.txt");
    assert!(first.stderr.contains("has more than 128 MiB to copy"), "{first}");
    assert_eq!(turn(&omp, "second", "echo 2 > a.txt").stderr, "");
    assert_eq!(fs::read_dir(vault(&omp).join("objects/pack")).unwrap().count(), 0);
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
    assert_eq!(fs::metadata(vault(&omp).join(&object)).unwrap().ino(), inode);
    fs::remove_dir_all(omp.path(".git")).unwrap();
    undo(&omp);
    assert_eq!(
        ["a.txt", "b.txt", "crlf.txt"].map(|path| omp.read(path)),
        ["ONE\n", "two\n", "a\r\n"]
    );
    assert!(fs::read(omp.path("big1")).unwrap() == vec![1; 6 << 20]);
}

#[test]
fn slash_undo_asks_first_and_checks_each_file_again() {
    let omp = project();
    omp.model.then([bash("echo x > a.txt; echo x > b.txt"), says("All changed.")]);
    let terminal = omp.terminal(["--yolo", "change"]);
    terminal.until("All changed.");
    wait_until("the turn's end", || !omp.events_of("turn_ended").is_empty());
    terminal.until_gone("esc stop").enter("/undo").until("Put back 2 files");
    omp.write("b.txt", "mine\n");
    terminal
        .send("\r")
        .until("b.txt: it has changed since the preview")
        .until("Undid the changes to a.txt");
    assert_eq!([omp.read("a.txt"), omp.read("b.txt")], ["one\n", "mine\n"]);
}
