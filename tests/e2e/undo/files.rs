//! Undo of files, against real git and a real shell.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use omp_test_support::{Gate, calls, json, says, wait_until};

use super::steps::{fingerprint, pass_a_file_time, project, turn, undo, unseen, writes};
use crate::helpers::calls::bash;
use crate::scenario;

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
fn only_a_call_that_changes_files_is_recorded_as_doing_so() {
    let omp = project().in_repository();
    omp.model.then([calls("read", json!({"path": "a.txt"})), says("read")]);
    omp.prompt("look");
    assert!(!omp.home.join(".omp/snapshots").exists());
    assert!(undo(&omp).stderr.contains("nothing to undo"));

    omp.model.then([writes("x", "1"), bash("sh -c :"), bash("ls"), bash("rm x"), says("done")]);
    omp.run(["--yolo", "-c", "-p", "write"]).ok();
    let calls = omp.events_of("call_started");
    let changing: Vec<_> =
        omp.events_of("files_changed").iter().map(|it| it["call"].clone()).collect();
    assert_eq!(changing, [calls[1]["call"].clone(), calls[4]["call"].clone()]);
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
        .with_file("notes", "n")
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
    fs::create_dir(omp.path("gone")).unwrap();
    let before = fingerprint(&omp, ".");

    let command = "echo > crlf.txt; chmod 600 notes; rmdir gone; mkdir made; rm -r binary odd* secret link turns turns-into-folder; chmod -x run.sh; \
                   echo > link; echo > turns; mkdir turns-into-folder; echo > turns-into-folder/x; echo > empty/x";
    turn(&omp, "wreck it", command);
    undo(&omp);
    assert_eq!(fingerprint(&omp, "."), before);
    assert!(!omp.home.join("ran").exists());
}

#[test]
fn tracked_files_and_small_ignored_ones_are_covered_whatever_changes_them() {
    let omp = project()
        .with_file("huge", vec![0; 11 << 20])
        .with_file("build/tracked", "t")
        .in_repository()
        .with_file(".gitignore", ".env\nbuild/\ndata/\n")
        .with_file(".env", "A=1\n")
        .with_file("data/dev.db", "rows");
    let before = fingerprint(&omp, ".");
    unseen(&omp, "echo x > huge; echo x > build/tracked; mv .env .env.bak; rm -r data");
    undo(&omp);
    assert_eq!(fingerprint(&omp, "."), before);
}

#[test]
fn build_output_and_large_untracked_files_are_reported_and_never_deleted() {
    let omp = project()
        .with_file(".gitignore", "dist/\n")
        .with_file("dist/kept", "kept")
        .with_file("huge", vec![0; 11 << 20]);
    unseen(&omp, "echo > .gitignore; echo small > huge");
    let undone = undo(&omp);
    for line in ["not covered  dist  ignored", "not covered  huge  over 10 MiB"] {
        assert!(undone.stdout.contains(line), "{undone}");
    }
    assert_eq!(
        [".gitignore", "dist/kept", "huge"].map(|path| omp.read(path)),
        ["dist/\n", "kept", "small\n"]
    );
}

#[test]
fn a_file_that_was_moved_out_of_what_no_snapshot_covers_is_not_deleted() {
    let omp = project().with_file("node_modules/patched.js", "the only copy");
    pass_a_file_time(&omp);
    unseen(&omp, "mv node_modules/patched.js patched.js; mv a.txt c.txt; echo more >> c.txt");
    assert!(undo(&omp).stdout.contains("last copy    patched.js"));
    assert_eq!([omp.read("patched.js"), omp.read("a.txt")], ["the only copy", "one\n"]);
    assert!(!omp.path("c.txt").exists());
}

#[test]
fn what_a_file_tool_changes_is_undone_wherever_it_lies() {
    let omp = project().with_file("node_modules/a/index.js", "old");
    omp.write_home(".config/notes", "mine\n");
    let reads = |path: &str| calls("read", json!({"path": path}));
    omp.model.then([
        reads("~/.config/notes"),
        writes("~/.config/notes", "lost"),
        writes("~/new/folder/file", "new"),
        reads("node_modules/a/index.js"),
        writes("node_modules/a/index.js", "new"),
        says("done"),
    ]);
    omp.run(["--yolo", "-p", "go"]).ok();
    undo(&omp);
    assert_eq!(fs::read_to_string(omp.home.join(".config/notes")).unwrap(), "mine\n");
    assert_eq!(omp.read("node_modules/a/index.js"), "old");
    assert!(!omp.home.join("new").exists());
}

#[test]
fn what_a_command_is_seen_to_destroy_comes_back_wherever_it_lies_and_whatever_its_size() {
    let omp = project()
        .with_file(".gitignore", "dump.sql\n")
        .in_repository()
        .with_file("dump.sql", vec![1; 11 << 20])
        .with_file("data.csv", vec![2; 11 << 20]);
    omp.write_home("own/.bashrc", "alias l=ls\n");
    omp.write_home("own/sibling/private/key", "k");
    let sibling = omp.home.join("own/sibling");
    fs::create_dir(sibling.join("empty")).unwrap();
    symlink("private/key", sibling.join("link")).unwrap();
    for (path, mode) in [("private/key", 0o400), ("private", 0o700)] {
        fs::set_permissions(sibling.join(path), PermissionsExt::from_mode(mode)).unwrap();
    }
    let state = || fingerprint(&omp, ".") + &fingerprint(&omp, "~/own");
    let before = state();
    turn(&omp, "slip", "echo > ~/own/.bashrc; rm -rf ~/own/sibling dump.sql; echo > data.csv");
    assert!(!sibling.exists());
    undo(&omp);
    assert_eq!(state(), before);
    assert_eq!(fs::metadata(sibling.join("private")).unwrap().mode() & 0o777, 0o700);
}

#[test]
fn what_the_user_saves_between_calls_is_spared_given_back_or_named() {
    let (omp, gate) = (project().with_file("c.txt", "three\n").in_repository(), Gate::new());
    omp.model.then([
        bash("sh -c 'echo model >> a.txt'"),
        bash("for file in a.txt b.txt; do echo model | dd status=none oflag=append conv=notrunc of=$file; done")
            .waits(&gate),
        says("done"),
    ]);
    let running = omp.spawn(["--yolo", "-p", "go"]);
    gate.wait_until_reached();
    for path in ["a.txt", "b.txt", "c.txt", "new/mine.md"] {
        omp.write(path, "user\n");
    }
    gate.open();
    running.wait().ok();
    assert!(undo(&omp).stdout.contains("conflict     a.txt"));
    assert_eq!(
        ["a.txt", "b.txt", "c.txt", "new/mine.md"].map(|path| omp.read(path)),
        ["user\nmodel\n", "user\n", "user\n", "user\n"]
    );
}

#[test]
fn what_the_user_saves_while_tests_run_is_left_alone_and_their_output_is_not() {
    let script = "echo 1 | tee Cargo.lock > a.snap; printf '\\0' > app; until [ -e ~/go ]; do sleep 0.02; done";
    let omp = project().with_file("test.sh", script).in_repository();
    omp.model.then([writes("c.txt", "model\n"), bash("sh test.sh 2>&1 | tail"), says("done")]);
    let running = omp.spawn(["--yolo", "-p", "go"]);
    wait_until("the tests", || omp.path("app").exists());
    omp.write("b.txt", "user\n");
    omp.write("new/mine.md", "user\n");
    omp.write_home("go", "");
    running.wait().ok();
    assert!(!omp.run(["diff"]).ok().stdout.contains("user"));
    assert!(undo(&omp).stdout.contains("unsure       b.txt"));
    assert_eq!([omp.read("b.txt"), omp.read("new/mine.md")], ["user\n", "user\n"]);
    assert_eq!(
        ["c.txt", "Cargo.lock", "a.snap", "app"].map(|path| omp.path(path).exists()),
        [false; 4]
    );
}

#[test]
fn what_a_lint_script_fixes_is_in_the_diff_and_is_undone() {
    let omp = project().with_file("lint.sh", "echo fixed | tee b.txt > c.txt").in_repository();
    omp.model.then([writes("c.txt", "model\n"), bash("sh lint.sh"), says("done")]);
    omp.run(["--yolo", "-p", "go"]).ok();
    assert_eq!(omp.run(["diff"]).ok().stdout.matches("+fixed").count(), 2);
    undo(&omp);
    assert_eq!(omp.read("b.txt"), "two\n");
    assert!(!omp.path("c.txt").exists());
}

#[test]
fn what_a_job_destroys_after_its_turn_is_named_and_can_be_put_back() {
    let omp = project();
    omp.write_home("job", "until [ -e ~/go ]; do sleep 0.02; done; echo job > a.txt; rm b.txt");
    let job = calls("bash", json!({"command": "sh ~/job", "background": true}));
    omp.model.then([job, says("Started."), says("It is over.")]);
    let mut terminal = omp.terminal(["--yolo", "go"]);
    terminal.until("Started.");
    wait_until("the turn's end", || !omp.events_of("turn_ended").is_empty());
    pass_a_file_time(&omp);
    omp.write_home("go", "");
    terminal.until("It is over.").until_gone("esc stop").enter("/quit");
    terminal.wait();
    pass_a_file_time(&omp);
    omp.write("mine", "later\n");

    assert!(omp.run(["undo", "--yes"]).exits(1).stdout.contains("unsure       a.txt"));
    omp.run(["undo", "--yes", "--force"]).ok();
    assert_eq!(
        ["a.txt", "b.txt", "mine"].map(|path| omp.read(path)),
        ["one\n", "two\n", "later\n"]
    );
}

#[test]
fn undo_reaches_the_other_names_of_a_file_only_if_the_change_did() {
    let omp = project().with_file("c.txt", "three\n").with_file("node_modules/x.js", "shared\n");
    omp.write_home("other", "other\n");
    let home = |name: &str| fs::read_to_string(omp.home.join(name)).unwrap();
    for (file, link) in [
        ("a.txt", omp.home.join("a")),
        ("b.txt", omp.path("b2.txt")),
        ("node_modules/x.js", omp.home.join("store")),
    ] {
        fs::hard_link(omp.path(file), link).unwrap();
    }
    pass_a_file_time(&omp);
    let reads = |path: &str| calls("read", json!({"path": path}));
    omp.model.then([
        reads("a.txt").calls("read", json!({"path": "node_modules/x.js"})),
        writes("a.txt", "new\n"),
        writes("node_modules/x.js", "new\n"),
        bash("echo new | tee b.txt > b2.txt; ln -f ~/other c.txt"),
        says("done"),
    ]);
    omp.run(["--yolo", "-p", "go"]).ok();
    assert_eq!([home("a"), home("store")], ["new\n", "shared\n"]);
    undo(&omp);
    assert_eq!([home("a"), home("other")], ["one\n", "other\n"]);
    assert_eq!(
        ["a.txt", "b2.txt", "c.txt"].map(|path| omp.read(path)),
        ["one\n", "two\n", "three\n"]
    );
    assert_eq!(fs::metadata(omp.path("b.txt")).unwrap().nlink(), 2);
    undo(&omp);
    assert_eq!(home("a"), "new\n");
}

#[test]
fn after_any_interleaving_undo_restores_the_models_files_or_names_the_conflict() {
    const FILES: [&str; 6] = ["a.txt", "b.txt", "new.txt", "sub/c.txt", "sub/d.txt", ".env"];
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let omp = project().with_file("sub/c.txt", "three\n").with_file(".gitignore", ".env\n");
        let omp = omp.with_file(".env", "PORT=1\n").in_repository();
        let read = |path: &str| fs::read_to_string(omp.path(path)).ok();
        // Each call of the model is followed by a pause, in which the user saves a file.
        let steps: Vec<_> = (0..4)
            .map(|_| (FILES[random.usize(..6)], FILES[random.usize(..6)], Gate::new()))
            .collect();
        let mut replies = steps.iter().enumerate().map(|(step, (path, ..))| match random.u8(..3) {
            0 => bash(&format!("echo model {step} >> {path}")),
            1 => bash(&format!("echo model {step} > draft && mv draft {path}")),
            _ => bash(&format!("eval \"$(echo 'rm -f {path}')\" # {step}")),
        });
        omp.model.then(replies.next());
        let later = replies.chain([says("done")]).zip(&steps);
        omp.model.then(later.map(|(reply, (.., gate))| reply.waits(gate)).collect::<Vec<_>>());

        let mut known = BTreeMap::from(FILES.map(|path| (path, read(path))));
        let (mut originals, mut contested) = (BTreeMap::new(), BTreeSet::new());
        let running = omp.spawn(["--yolo", "-p", "go"]);
        for (step, (models, users, gate)) in steps.iter().enumerate() {
            gate.wait_until_reached();
            let before = known.insert(models, read(models)).unwrap();
            if before != read(models) {
                originals.entry(*models).or_insert(before);
            }
            omp.write(users, format!("user {step}\n"));
            known.insert(users, read(users));
            if originals.contains_key(users) {
                contested.insert(*users);
            }
            gate.open();
        }
        running.wait().ok();

        let undone = omp.run(["undo", "--yes"]);
        for (path, last) in known {
            let original = originals.get(path).filter(|_| !contested.contains(path));
            assert_eq!(&read(path), original.unwrap_or(&last), "{path}, seed {seed}: {undone}");
            let is_named = undone.stdout.contains(&format!("conflict     {path}"));
            let is_conflict = contested.contains(path) && originals[path] != last;
            assert_eq!(is_named, is_conflict, "{path}, seed {seed}: {undone}");
        }
    }
}

#[test]
fn what_a_second_session_changes_during_a_command_is_spared() {
    let omp = project().in_repository();
    let waits = "echo first > a.txt; until [ -e ~/go ]; do sleep 0.02; done";
    omp.model.then([bash(waits)]);
    let first = omp.spawn(["--yolo", "--mode", "json", "-p", "first"]);
    let id = first.until("session_started")["id"].as_str().unwrap().to_owned();
    wait_until("the command", || omp.read("a.txt") == "first\n");
    omp.model.then([writes("written", "2"), bash("touch touched"), says("done"), says("done")]);
    omp.run(["--yolo", "-p", "second"]).ok();
    omp.write_home("go", "");
    first.wait().ok();

    let undone = omp.run(["undo", &id, "--yes"]).ok();
    assert!(!undone.stdout.contains("written"), "{undone}");
    assert_eq!(["a.txt", "written", "touched"].map(|path| omp.read(path)), ["one\n", "2", ""]);
}

#[test]
fn the_changes_of_subagents_and_cells_are_undone_with_the_turn() {
    let omp = project().in_repository();
    let before = fingerprint(&omp, ".");
    let cell = "*** Cell py\nopen('b.txt', 'a').write('x')\ntool.write(path='c.txt', content='x')\nopen('c.txt', 'a').write('y')";
    omp.model.then([
        calls("task", json!({"tasks": [{"assignment": "change"}]})),
        writes("new/x", "1"),
        bash("echo x >> a.txt"),
        says("changed"),
        calls("eval", json!({"input": cell})),
        says("done"),
    ]);
    omp.run(["--yolo", "-p", "go"]).ok();
    assert_eq!(["a.txt", "c.txt"].map(|path| omp.read(path)), ["one\nx\n", "xy"]);
    undo(&omp);
    assert_eq!(fingerprint(&omp, "."), before);
}

#[test]
fn yes_never_passes_over_a_turn_whose_commands_may_have_changed_what_omp_cannot_see() {
    let omp = project();
    turn(&omp, "good", "echo 1 > a.txt");
    unseen(&omp, "echo x > ~/elsewhere");
    let refused = omp.run(["undo", "--yes"]).exits(1);
    assert!(refused.stderr.contains("--at") && refused.stderr.contains("\"good\""), "{refused}");
    assert_eq!(omp.read("a.txt"), "1\n");
}

#[test]
fn a_workspace_that_a_command_removed_is_brought_back() {
    let omp = project();
    unseen(&omp, &format!("rm -r {}", omp.project.display()));
    let mut sessions = fs::read_dir(omp.home.join(".omp/sessions")).unwrap().flatten();
    let id = sessions.find(|it| it.path().join("log").exists()).unwrap().file_name();
    let undo = ["undo", id.to_str().unwrap(), "--yes"];
    omp.start(omp.command(undo).current_dir(&omp.home)).wait().ok();
    assert_eq!([omp.read("a.txt"), omp.read("b.txt")], ["one\n", "two\n"]);
}

#[test]
fn undo_follows_a_project_that_has_moved_and_acts_on_no_other_folder() {
    let omp = project().in_repository();
    turn(&omp, "go", "rm a.txt");
    let id = omp.events_of("session_started")[0]["id"].as_str().unwrap().to_owned();
    let moved = omp.project.with_file_name("moved");
    fs::rename(&omp.project, &moved).unwrap();
    let undo_in =
        |folder| omp.start(omp.command(["undo", &id, "--yes"]).current_dir(folder)).wait();
    assert!(undo_in(&omp.home).exits(1).stderr.contains("new place"));
    undo_in(&moved).ok();
    assert_eq!(fs::read_to_string(moved.join("a.txt")).unwrap(), "one\n");
    assert!(!omp.project.exists() && !omp.home.join("a.txt").exists());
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
