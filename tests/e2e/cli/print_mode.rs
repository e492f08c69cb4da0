//! One prompt, from the command line to the reply.

use omp_test_support::{Protocol, calls, json, says, thinks};

use crate::scenario;

#[test]
fn a_failing_test_is_found_fixed_and_run_on_every_protocol() {
    for protocol in Protocol::ALL {
        let run_tests = || calls("bash", json!({"command": "python3 -B test_calc.py"}));
        let fix = json!({"path": "calc.py", "edits": [{"old_text": "a - b", "new_text": "a + b"}]});
        let omp = scenario([
            run_tests(),
            thinks("Where is it?")
                .calls("grep", json!({"pattern": "def add"}))
                .calls("glob", json!({"pattern": "*.py"})),
            calls("read", json!({"path": "calc.py"})),
            says("It subtracts.").calls("edit", fix),
            run_tests(),
            says("Fixed: `calc.py:2` subtracted."),
        ])
        .speaking(protocol)
        .with_file("calc.py", "def add(a, b):\n    return a - b\n")
        .with_file(
            "test_calc.py",
            "from calc import add\nassert add(2, 2) == 4\nprint('all passed')\n",
        )
        .in_repository();

        assert_eq!(omp.prompt("make the test pass"), "Fixed: `calc.py:2` subtracted.\n");

        assert_eq!(omp.read("calc.py"), "def add(a, b):\n    return a + b\n");
        let results = omp.last_request().tool_results();
        let expected =
            ["AssertionError", "def add", "test_calc.py", "return a - b", "calc.py", "all passed"];
        assert_eq!(results.len(), expected.len());
        for (result, expected) in results.iter().zip(expected) {
            assert!(result.contains(expected), "{protocol:?}: {expected:?} is not in {result:?}");
        }
    }
}

#[test]
fn the_first_request_stays_under_6_kb() {
    for protocol in Protocol::ALL {
        let omp = scenario([says("hello")]).speaking(protocol).in_repository();
        omp.prompt("hi");
        assert!(omp.last_request().raw().len() < 6000, "{}", omp.last_request().raw().len());
    }
}

#[test]
fn instructions_come_from_the_user_then_from_the_root_down() {
    let omp = scenario([says("ok")])
        .with_file("AGENTS.md", "\u{feff}root rule\r\nsecond line\r\n")
        .with_file("CLAUDE.md", "# Copied rule\n@AGENTS.md\nsecond line")
        .with_file(".claude/CLAUDE.md", "own rule")
        .with_file("app/claude.md", "app rule")
        .with_file("app/deeper/AGENTS.md", "deeper rule")
        .in_repository();
    omp.write_home(".omp/AGENTS.md", "user rule");
    omp.write("../AGENTS.md", "outside rule");
    omp.run(["--cwd", "app", "--append-system-prompt", "last rule", "-p", "hi"]).ok();

    let system = omp.last_request().system();
    let rules: Vec<_> = system.lines().filter(|line| line.ends_with(" rule")).collect();
    assert_eq!(rules, ["user rule", "root rule", "own rule", "app rule", "last rule"]);
    assert!(system.contains(">\nroot rule\nsecond line\n<"));
}

#[test]
fn changed_instructions_start_an_epoch_that_does_not_repeat_the_tools() {
    let omp = scenario([says("one"), says("two")]);
    omp.prompt("first");
    omp.write("AGENTS.md", "new rule");
    omp.prompt_again("second");
    assert!(omp.last_request().system().contains("new rule"));
    assert_eq!(omp.events_of("epoch_started")[1].get("tools"), None);
}

#[test]
fn words_files_and_piped_input_make_one_message() {
    let omp = scenario([says("ok")]).with_file("notes.txt", "from the file");
    omp.run_with_input(["@notes.txt", "explain", "this"], "from the pipe\n").ok();
    assert_eq!(
        omp.last_request().user_messages(),
        ["explain this\n\nfrom the pipe\n\n\n<file path=\"notes.txt\">\nfrom the file\n</file>"]
    );
}

#[test]
fn json_mode_prints_exactly_the_log_and_warnings_go_elsewhere() {
    let omp = scenario([
        calls("bash", json!({"command": "echo hi"})),
        says("cut").cut_by_limit(),
        says("whole"),
    ])
    .with_config("retry:\n  maxRetrys: 3\n");
    let run = omp.run(["--mode", "json", "go"]).ok();
    assert_eq!(run.events(), omp.events());
    assert!(
        run.stderr.contains("retry.maxRetries") && run.stderr.contains("output limit"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_bad_call_is_an_error_for_the_model_and_the_turn_goes_on() {
    let bad = calls("no such tool", json!({}))
        .calls_as("b", "read", "{oops")
        .calls("read", json!({"file": 1}));
    let omp = scenario([bad, says("sorry")]);
    assert_eq!(omp.run(["--tools", "read", "-p", "go"]).ok().stdout, "sorry\n");
    let results = omp.last_request().tool_results();
    assert!(
        results[0].contains("There is no tool `no such tool`. The tools are: read."),
        "{results:?}"
    );
    assert!(results[1].contains("not valid JSON") && results[2].contains("`paths`"), "{results:?}");
}

#[test]
fn a_bad_command_line_says_what_to_do_and_leaves_no_session() {
    let omp = scenario([]);
    let bad: [&[&str]; 5] = [
        &["-p"],
        &["-p", "@missing.txt"],
        &["-p", "--tools", "reed", "hi"],
        &["-c", "-p", "hi"],
        &["-p", "--cwd", "nowhere", "hi"],
    ];
    for arguments in bad {
        let run = omp.run(arguments.iter().copied());
        assert!(run.stderr.starts_with("error: ") && run.stderr.contains("\nhint: "), "{run}");
        assert!(run.stdout.is_empty() && matches!(run.code, 1 | 2), "{run}");
    }
    assert_eq!(omp.run(["sessions", "--all", "--json"]).json(), json!([]));
}

#[test]
fn no_session_leaves_nothing_behind() {
    let omp = scenario([says("ok")]);
    omp.run(["--no-session", "-p", "hi"]).ok();
    assert!(!omp.home.join(".omp/sessions").exists());
    assert_eq!(omp.path("../tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn a_session_of_another_folder_is_resumed_in_that_folder() {
    let omp = scenario([says("one"), calls("bash", json!({"command": "pwd"})), says("two")])
        .with_file("app/a", "");
    omp.run(["--cwd", "app", "-p", "first"]).ok();
    let id = omp.run(["sessions", "--all", "--json"]).json()[0]["id"].clone();
    let resumed = omp.run(["--resume", id.as_str().unwrap(), "-p", "second"]).ok();
    assert!(resumed.to_string().contains("its own folder, [scratch]/project/app"), "{resumed}");
    assert!(omp.last_request().tool_results()[0].trim_end().ends_with("/project/app"));
}
