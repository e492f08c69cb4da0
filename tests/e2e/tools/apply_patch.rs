//! The `apply_patch` tool.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use omp_test_support::{Protocol, Reply, Scenario, Value, calls, json, says};

use crate::helpers::calls::{Calling, assert_says, read};
use crate::{OMP, scenario};

fn patch(body: &str) -> (&'static str, Value) {
    ("apply_patch", json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch")}))
}

fn patching() -> Scenario {
    scenario([]).with_config("edit.mode: apply_patch")
}

#[test]
fn it_takes_the_place_of_edit_by_the_setting_or_for_openais_models() {
    let editors = |config, id| {
        let model = json!({"id": id, "api": Protocol::Responses.api(), "compat": {"supportsGrammarTools": true}});
        let omp = scenario([says("ok")]).with_config(config);
        let provider =
            json!({"baseUrl": omp.model.url() + "/v1", "apiKey": "none", "models": [model]});
        omp.write_home(".omp/models.yml", json!({"providers": {"scripted": provider}}).to_string());
        omp.run(["--model", &format!("scripted/{id}"), "-p", "hi"]).ok();
        let request = omp.last_request();
        assert_eq!(
            request.raw().contains("start: \\\"*** Begin Patch"),
            request.tool("apply_patch").is_some()
        );
        ["edit", "apply_patch"].map(|name| request.tool(name).is_some())
    };
    assert_eq!(editors("", "other"), [true, false]);
    assert_eq!(editors("", "gpt-5"), [false, true]);
    assert_eq!(editors("edit.mode: replace", "gpt-5"), [true, false]);
    assert_eq!(editors("edit.mode: apply_patch", "other"), [false, true]);
}

#[test]
fn one_patch_changes_adds_moves_and_deletes_and_each_file_keeps_its_form() {
    let omp = patching()
        .with_file("a", "\u{feff}foo\r\nbar")
        .with_file("run", "old\n")
        .with_file("gone", "x\n");
    fs::set_permissions(omp.path("run"), Permissions::from_mode(0o700)).unwrap();
    let body = "*** Update File: a\n@@\n-foo\n+FOO\n*** Add File: new/b\n+b\n\
                *** Update File: run\n*** Move to: bin/run\n@@\n-old\n+new\n*** Delete File: gone";
    let [_, result] = omp.results([read("gone"), patch(body)]);
    assert_eq!(
        result,
        "Changed `a` (+1 -1) at line 1.\nCreated `new/b` (+1 -0).\nMoved `run` to `bin/run` (+1 -1).\nDeleted `gone` (+0 -1)."
    );
    assert_eq!(
        ["a", "new/b", "bin/run"].map(|path| omp.read(path)),
        ["\u{feff}FOO\r\nbar", "b\n", "new\n"]
    );
    assert_eq!(omp.path("bin/run").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(fs::read_dir(&omp.project).unwrap().count(), 3);
}

#[test]
fn a_patch_with_one_bad_part_changes_no_file() {
    let omp = patching()
        .with_file("a", "a\n")
        .with_file("b", "b\n")
        .with_file("stale", "1\n")
        .with_file("locked", "l\n");
    fs::set_permissions(omp.path("locked"), Permissions::from_mode(0o444)).unwrap();
    symlink("b", omp.path("link")).unwrap();
    omp.results([read("stale")]);
    omp.write("stale", "1\n2\n");
    let faults = [
        ("*** Update File: b\n-c\n+d", "hunk 1 are not in the file"),
        ("*** Update File: stale\n-1\n+3", "has changed since you last saw it"),
        ("*** Update File: locked\n-l\n+m", "read-only"),
        ("*** Update File: ./a\n-a\n+z", "names it twice"),
        ("*** Update File: b\n*** Move to: stale", "it exists"),
        ("*** Update File: none\n+a", "no such file"),
        ("*** Add File: b\n+new", "you have not read it"),
        ("*** Delete File: b", "you have not read it"),
        ("*** Delete File: link", "it is a link"),
        ("*** Update File: b\nb", "Line 8 of the patch"),
    ];
    let good = "*** Add File: new/c\n+c\n*** Update File: a\n-a\n+A";
    let results = omp.results(faults.map(|(fault, _)| patch(&format!("{good}\n{fault}"))));
    results.iter().zip(faults).for_each(|(result, (_, wanted))| assert_says(result, wanted));
    assert_eq!(["a", "b", "stale"].map(|path| omp.read(path)), ["a\n", "b\n", "1\n2\n"]);
    assert_eq!(fs::read_dir(&omp.project).unwrap().count(), 5);
}

#[test]
fn the_gate_judges_every_path_and_heeds_what_is_said_of_edit() {
    let (tool, moved_out) = patch("*** Add File: b\n+b\n*** Update File: a\n*** Move to: ../a");
    let omp = scenario([calls(tool, moved_out), says("ok")]).with_file("a", "a\n");
    omp.run(["--approval-mode", "write", "-p", "go"]).exits(3);
    let omp = omp.with_config("tools.approval: {edit: deny}");
    assert_says(&omp.results([patch("*** Add File: b\n+b")])[0], "settings deny");
    assert!(omp.path("a").exists() && !omp.path("b").exists());
}

#[test]
fn a_patch_held_back_by_the_policy_for_edit_names_that_setting() {
    let (tool, arguments) = patch("*** Add File: b\n+b");
    let omp = scenario([calls(tool, arguments), says("ok")])
        .with_config("tools.approval: {edit: prompt}");
    omp.run(["-p", "go"]).exits(3);
    let result = &omp.last_request().tool_results()[0];
    assert_says(result, "`tools.approval.edit` says so");
    assert_says(result, "set `tools.approval.edit: allow`");
}

#[test]
fn a_variables_secret_goes_back_into_its_own_file_alone() {
    let secret = "s3cret-0123456789";
    let omp =
        patching().with_variable("SHOP_TOKEN", secret).with_file("a", format!("x={secret}\n"));
    let [shown] = omp.results([read("a")]);
    let masked = shown.trim().strip_prefix("x=").unwrap();
    assert_ne!(masked, secret);
    omp.results([
        patch(&format!("*** Update File: a\n-x={masked}\n+y={masked}")),
        patch(&format!("*** Add File: b\n+{masked}")),
    ]);
    assert_eq!(omp.read("a"), format!("y={secret}\n"));
    assert!(!omp.path("b").exists());
}

#[test]
fn a_miss_shows_no_line_of_a_private_key() {
    let (line, boundary) = ("aB3dE6gH".repeat(8), |side| format!("-----{side} PRIVATE KEY-----\n"));
    let key = [boundary("BEGIN"), format!("{line}\n").repeat(4), boundary("END")].concat();
    let omp = patching().with_file("a", key + "port = 1\n");
    let [missed] = omp.results([patch("*** Update File: a\n@@\n-port = 2\n+port = 3")]);
    assert_says(&missed, "[masked:private-key");
    assert!(!missed.contains(&line), "{missed}");
}

/// Goes on with the session until it writes a large file.
fn crash(omp: &Scenario) {
    let limited = r#"ulimit -c 0; ulimit -f 500; exec "$0" -c -p change"#;
    let run = omp.start(omp.program("sh").args(["-c", limited, OMP])).wait();
    assert!(run.code > 128, "{run}");
}

/// Leaves a session that died after its patch had changed `a` and deleted `gone`, and before the other two files.
fn half_patched(before: Option<Reply>) -> Scenario {
    let linked = "x\n".repeat(300_000) + "last\n";
    let omp = patching().with_file("a", "a\n").with_file("gone", "").with_file("linked", linked);
    // A file with a second name is written in place, which a limit on the size of files turns into a crash.
    fs::hard_link(omp.path("linked"), omp.home.join("second")).unwrap();
    omp.results([("bash", json!({"command": "true"}))]);
    let (tool, arguments) = patch(
        "*** Update File: a\n-a\n+A\n*** Delete File: gone\n\
         *** Update File: linked\n-last\n+LAST\n*** Add File: new\n+new",
    );
    omp.model.then(before.into_iter().chain([calls(tool, arguments)]));
    crash(&omp);
    assert!(omp.read("a") == "A\n" && !omp.path("new").exists());
    omp
}

#[test]
fn after_a_crash_between_two_files_the_model_and_the_user_are_told_which_were_changed() {
    let omp = half_patched(None);
    omp.model.then([says("I see.")]);
    let account = "Done: change `a`, delete `gone`. Not done: change `linked`, create `new`.";
    assert_says(&omp.run(["-c", "-p", "go on"]).ok().stderr, account);
    assert_says(omp.last_request().tool_results().last().unwrap(), account);
    assert_eq!(fs::read_dir(&omp.project).unwrap().count(), 2);
}

#[test]
fn undo_takes_back_a_patch_that_a_crash_cut_off() {
    for before in [None, Some(calls("task", json!({"tasks": [{"assignment": "Patch it."}]})))] {
        let omp = half_patched(before);
        let undone = omp.run(["undo", "--yes"]).ok();
        assert!(!undone.stdout.contains("unsure"), "{undone}");
        assert_eq!([omp.read("a"), omp.read("gone")], ["a\n", ""]);
        assert_eq!(fs::read_dir(&omp.project).unwrap().count(), 3);
    }
}

#[test]
fn a_resume_removes_what_a_crash_left_of_a_change_to_one_file() {
    let edit = json!({"path": "a", "edits": [{"old_text": "last", "new_text": "LAST"}]});
    for (tool, arguments) in [("edit", edit), patch("*** Update File: a\n-last\n+LAST")] {
        let omp = patching().with_file("a", "x\n".repeat(300_000) + "last\n");
        let files = || fs::read_dir(&omp.project).unwrap().count();
        omp.results([("bash", json!({"command": "true"}))]);
        omp.model.then([calls(tool, arguments), says("I see.")]);
        crash(&omp);
        assert_eq!(files(), 2);
        omp.prompt_again("go on");
        assert!(files() == 1 && omp.read("a").ends_with("last\n"));
    }
}

#[test]
fn a_patch_may_have_more_files_than_can_be_open_at_once() {
    let files: Vec<_> = (0..100).map(|number| format!("*** Add File: {number}\n+x")).collect();
    let (tool, arguments) = patch(&files.join("\n"));
    let omp = scenario([calls(tool, arguments), says("ok")]);
    let limited = r#"ulimit -n 64; exec "$0" -p go"#;
    omp.start(omp.program("sh").args(["-c", limited, OMP])).wait().ok();
    assert_eq!(fs::read_dir(&omp.project).unwrap().count(), 100);
}
