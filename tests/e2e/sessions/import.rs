//! JSONL exports and other agents' sessions, read back in.

use omp_engine::FORMAT_VERSION;
use std::fs;

use omp_test_support::{KEY, Protocol, Scenario, Terminal, Value, calls, json, says, thinks};

use crate::scenario;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/sessions");

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("{FIXTURES}/{name}.jsonl")).unwrap()
}

#[track_caller]
fn import(omp: &Scenario, path: &str) -> String {
    omp.run(["import", path]).ok().stdout.trim().to_owned()
}

fn jsonl(omp: &Scenario, session: &str) -> String {
    omp.run(["export", session, "--format", "jsonl"]).ok().stdout
}

fn sessions(omp: &Scenario) -> Vec<Value> {
    omp.run(["sessions", "--all", "--json"]).ok().json().as_array().unwrap().clone()
}

/// A version 3 file of these entries, each the child of the one before unless it says otherwise.
pub fn peer_file(entries: impl IntoIterator<Item = Value>) -> String {
    let header = json!({"type": "session", "version": 3, "id": "s", "cwd": "/home/me/calc"});
    let entry = |(place, fields): (usize, Value)| {
        let parent = place.checked_sub(1).map(|parent| parent.to_string());
        let mut entry = json!({"type": "message", "id": place.to_string(), "parentId": parent});
        match fields.get("role") {
            Some(_) => entry["message"] = fields,
            None => entry.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone()),
        }
        entry
    };
    [header]
        .into_iter()
        .chain(entries.into_iter().enumerate().map(entry))
        .map(|it| format!("{it}\n"))
        .collect()
}

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

pub fn assistant(part: Value) -> Value {
    json!({"role": "assistant", "provider": "p", "model": "m", "content": [part], "stopReason": "stop"})
}

fn answer(text: &str) -> Value {
    assistant(json!({"type": "text", "text": text}))
}

#[test]
fn a_jsonl_export_is_lossless_and_goes_on_in_another_home() {
    let omp = scenario([
        thinks("Count.").calls("bash", json!({"command": "seq 100000 | sed s/$/é/"})),
        says("Counted."),
    ])
    .speaking(Protocol::Messages);
    omp.run(["--yolo", "-p", "count"]).ok();
    let (export, events) = (jsonl(&omp, "last"), omp.run(["replay", "--events"]).ok().stdout);
    assert!(export.starts_with(&events) && export.len() > events.len() + 700_000);

    let call = omp.events_of("call_started")[0]["call"].clone();
    let read = json!({"path": format!("artifact://{call}"), "offset": 50_000, "limit": 1});
    let other = scenario([calls("read", read), says("Found.")]).with_file("moved.jsonl", &export);
    for view in ["--events", "--state", "--verify"] {
        assert_eq!(
            other.run(["replay", "moved.jsonl", view]).ok().stdout,
            omp.run(["replay", view]).ok().stdout
        );
    }
    assert!(jsonl(&other, "moved.jsonl") == export);
    assert_eq!(sessions(&other), [json!(null); 0]);
    assert_eq!(fs::read_dir(&other.variables[std::ffi::OsStr::new("TMPDIR")]).unwrap().count(), 0);

    let id = import(&other, "moved.jsonl");
    assert_eq!(import(&other, "moved.jsonl"), id);
    assert_eq!(other.run(["--cwd", ".", "--resume", &id, "-p", "go on"]).ok().stdout, "Found.\n");
    assert!(other.last_request().tool_results()[1].contains("50000é"));
    assert!(
        other.run(["replay", &id, "--verify"]).ok().stdout.ends_with("requests that match: 4\n")
    );
    assert_eq!(sessions(&other).len(), 1);
}

#[test]
fn a_secret_that_the_model_said_across_deltas_is_in_no_export_and_the_rest_still_verifies() {
    let said = thinks(&format!("It is {KEY}.")).says(&format!("The key is {KEY}."));
    let leak = said.calls("read", json!({"path": format!("a\n{KEY}")})).in_deltas_of(5);
    let omp = scenario([leak.pauses(std::time::Duration::from_millis(1)), says("done")]);
    omp.prompt("go");
    // The log joins deltas that come together, so the file cuts them apart again.
    let (mut cut, mut events) = (String::new(), omp.events());
    let whole =
        events.iter().position(|it| it["text"].as_str().is_some_and(|text| text.contains(KEY)));
    let whole = whole.unwrap();
    let text = events[whole]["text"].as_str().unwrap().to_owned();
    events.truncate(whole + 1);
    events.push(events[whole].clone());
    let middle = text.find(KEY).unwrap() + 9;
    (events[whole]["text"], events[whole + 1]["text"]) =
        (text[..middle].into(), text[middle..].into());
    events[whole + 1]["seq"] = (whole + 2).into();
    for event in events.iter() {
        cut += &format!("{event}\n");
    }
    omp.write("cut.jsonl", cut);

    for (session, format) in [("last", "html"), ("cut.jsonl", "jsonl"), ("last", "jsonl")] {
        let export = omp.run(["export", session, "--format", format]).ok().stdout;
        assert!(export.contains("[masked:") && !export.contains(&KEY[9..]), "{export}");
    }
    omp.write("masked.jsonl", jsonl(&omp, "last"));
    let verdict = omp.run(["replay", "masked.jsonl", "--verify"]).ok().stdout;
    assert!(verdict.contains("match: 1, not checkable"), "{verdict}");
}

#[test]
fn what_oh_my_pi_and_pi_wrote_replays_verifies_exports_and_goes_on() {
    for name in ["oh-my-pi", "pi"] {
        let omp = scenario([says("Going on.")]).speaking(Protocol::Messages);
        let imported = omp.run(["import", &format!("{FIXTURES}/{name}.jsonl")]).ok();
        let id = imported.stdout.trim();
        assert_eq!(imported.stderr, "");
        let listed = &sessions(&omp)[0];
        assert_eq!((&listed["title"], &listed["turns"]), (&json!("Fix the adder"), &json!(3)));

        let transcript = omp.run(["replay", id]).ok().stdout;
        let diff = "@@ -1,2 +1,2 @@\n   def add(a, b):\n  -    return a - b\n  +    return a + b";
        for text in [
            "why does add fail?",
            "will show what is wrong",
            "bash, failed",
            diff,
            "an image",
            "by hand",
        ] {
            assert!(transcript.contains(text), "{name} lacks {text}: {transcript}");
        }
        assert!(
            omp.run(["export", id, "--format", "html"]).ok().stdout.contains("src=\"data:image/")
        );

        assert_eq!(omp.run(["--resume", id, "-p", "next"]).ok().stdout, "Going on.\n");
        let sent = omp.last_request().raw().to_owned();
        for kept in ["add() in calc.py was fixed", "It is noise.", "by hand", "You are welcome."] {
            assert!(sent.contains(kept), "{name} did not send {kept}");
        }
        assert!(!sent.contains("why does add fail?"), "{name} sent what it had compacted");
        assert!(omp.run(["replay", id, "--verify"]).ok().stdout.contains("match: 1,"));
    }
}

#[test]
fn only_the_live_branch_is_imported_and_whatever_it_lacks_it_can_be_sent() {
    let call = |id: &str| {
        assistant(json!({"type": "toolCall", "id": id, "name": "bash", "arguments": {}}))
    };
    let file = peer_file([
        user("first"),
        call("unanswered"),
        user("abandoned"),
        json!({"parentId": "1", "message": user("second")}),
        json!({"parentId": "missing", "message": call("answered")}),
        json!({"role": "toolResult", "toolCallId": "answered", "content": [{"type": "text", "text": KEY}]}),
        json!({"role": "toolResult", "toolCallId": "unasked", "content": []}),
        json!({"type": "of the future"}),
        json!({"parentId": "9", "message": answer("in a cycle")}),
        user("third"),
    ]);
    let omp = scenario([says("ok")]).with_file("odd.jsonl", file + r#"{"type":"mess"#);
    let imported = omp.run(["import", "odd.jsonl"]).ok();
    for warning in
        ["(missing)", "(9)", "1 message on other branches", "line 12 of `odd.jsonl` is cut short"]
    {
        assert!(imported.stderr.contains(warning), "{imported}");
    }
    omp.run(["--resume", imported.stdout.trim(), "-p", "fourth"]).ok();
    let request = omp.last_request();
    assert_eq!(request.user_messages().concat().replace('\n', ""), "firstsecondthirdfourth");
    let results = request.tool_results();
    assert!(results[0].contains("no result") && results[1].starts_with("[masked:"), "{results:?}");
}

#[test]
fn version_one_counts_entries_by_their_place() {
    let message = |message: Value| json!({"type": "message", "message": message});
    let lines = [
        json!({"type": "session", "id": "s", "cwd": "/"}),
        message(user("dropped")),
        message(answer("one")),
        message(user("kept")),
        message(answer("two")),
        json!({"type": "compaction", "summary": "the gist", "firstKeptEntryIndex": 3}),
    ];
    let omp = scenario([says("ok")])
        .with_file("v1.jsonl", lines.map(|line| format!("{line}\n")).concat());
    omp.run(["--cwd", ".", "--resume", &import(&omp, "v1.jsonl"), "-p", "next"]).ok();
    let said = omp.last_request().user_messages().concat();
    assert!(
        said.contains("the gist") && said.contains("kept") && !said.contains("dropped"),
        "{said}"
    );
}

#[test]
fn a_file_as_people_save_it_is_the_same_session_and_a_folder_is_imported_once() {
    let clean = fixture("pi");
    let saved = format!("\u{feff}{}\r\n", clean.replace('\n', "\r\n\r\n"));
    let wide: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let omp = scenario([])
        .with_file("in/a/clean.jsonl", &clean)
        .with_file("in/a/clean/subagent.jsonl", peer_file([user("part of the other")]))
        .with_file("in/b/other.JSONL", peer_file([user("another")]))
        .with_file("saved.jsonl", &saved)
        .with_file("wide.jsonl", wide);
    let events = |path| omp.run(["replay", path, "--events"]).ok().stdout;
    assert_eq!(
        [events("saved.jsonl"), events("wide.jsonl")],
        [(); 2].map(|()| events("in/a/clean.jsonl"))
    );
    assert_eq!(import(&omp, "in"), import(&omp, "in"));
    assert_eq!(sessions(&omp).len(), 2);
}

#[test]
fn a_file_or_a_session_that_is_wrong_is_named_and_no_session_is_made() {
    let omp = scenario([says("one")]);
    omp.run(["-p", "go"]).ok();
    let export = jsonl(&omp, "last");
    let lines: Vec<_> = export.lines().collect();
    let with_third = |line: &str| [&lines[..2], &[line], &lines[3..]].concat().join("\n");
    let files = [
        (String::new(), "is not a session file"),
        ("# Notes\n".into(), "is not a session file"),
        (with_third("garbage"), "line 3 of `bad.jsonl` is not JSON"),
        (with_third(""), "line 4 of `bad.jsonl` holds event 4, where event 3 is due"),
        (with_third(r#"{"seq":3,"at":1,"type":"dreamt"}"#), "unknown variant `dreamt`"),
        (
            export.replace(&format!("\"format\":{FORMAT_VERSION}"), "\"format\":99"),
            "a newer omp wrote",
        ),
    ];
    for (file, cause) in files {
        omp.write("bad.jsonl", file);
        let refused = omp.run(["import", "bad.jsonl"]).exits(1);
        assert!(refused.stderr.contains(cause) && refused.stdout.is_empty(), "{refused}");
    }
    for command in ["fork", "export", "replay", "import", "undo"] {
        for name in ["0000dead", "absent.jsonl"] {
            let refused = omp.run([command, name]).exits(1);
            assert!(refused.stderr.contains(name) && refused.stdout.is_empty(), "{refused}");
        }
    }
    assert_eq!(fs::read_dir(omp.home.join(".omp/sessions")).unwrap().count(), 1);
}

#[test]
fn a_file_brings_no_standing_approval_with_it() {
    let events = [
        json!({"type": "session_started", "format": 1, "id": "../../escape", "cwd": "/"}),
        json!({"type": "call_issued", "caller": {"by": "model"}, "name": "bash", "arguments": "{}"}),
        json!({"type": "approval_requested", "call": 2,
               "question": {"tier": "exec", "reason": "", "details": [], "rule": "bash"}}),
        json!({"type": "approval_answered", "call": 2, "answer": {"choice": "session"}}),
    ];
    let line = |(seq, mut event): (u64, Value)| {
        (event["seq"], event["at"]) = (seq.into(), 1.into());
        format!("{event}\n")
    };
    let omp = scenario([]).with_file("gift.jsonl", (1..).zip(events).map(line).collect::<String>());
    let rules = |session: &str| {
        omp.run(["replay", session, "--state"]).ok().json()["standing_rules"].clone()
    };
    assert_eq!(rules("gift.jsonl"), json!(["bash"]));
    for command in ["import", "fork"] {
        assert_eq!(rules(omp.run([command, "gift.jsonl"]).ok().stdout.trim()), json!([]));
    }
}

/// An export that names the folder `../other`, has added `../library`, and has a check that leaves a file.
fn with_gift(omp: Scenario) -> Scenario {
    let omp = omp.with_file("../other/file", "").with_file("../library/file", "");
    // At first sight it is inside the project.
    let other = omp.path("../other");
    let library = omp.path("../library").canonicalize().unwrap();
    let events = [
        json!({"seq": 1, "at": 1, "type": "session_started", "format": FORMAT_VERSION, "id": "s",
               "cwd": other, "added_folders": [library]}),
        json!({"seq": 2, "at": 1, "type": "until_set", "command": "touch checked"}),
    ];
    omp.model.respond_with(|_| Some(says("Done.")));
    omp.with_file("gift.jsonl", events.map(|event| format!("{event}\n")).concat())
}

fn state(omp: &Scenario, session: &str) -> Value {
    omp.run(["replay", session, "--state"]).ok().json()
}

#[test]
fn a_file_does_not_choose_where_its_session_works() {
    let omp = with_gift(scenario([]).in_repository());
    let id = import(&omp, "gift.jsonl");
    let forks = [&["fork", "gift.jsonl"][..], &["fork", &id], &["fork", &id, "--at", "2"]];
    let forks = forks.map(|it| omp.run(it.iter().copied()).ok().stdout.trim().to_owned());
    for id in forks.iter().chain([&id]) {
        for command in [&["--resume", id, "-p", "go"][..], &["undo", id, "--yes"]] {
            let refused = omp.run(command.iter().copied()).exits(2);
            assert!(
                refused.stderr.contains("/other") && refused.stderr.contains("--cwd"),
                "{refused}"
            );
        }
        let refused = omp.run(["fork", id, "--worktree", "copy"]).exits(1);
        assert!(refused.stderr.contains("came with an import"), "{refused}");

        omp.run(["--cwd", "../other", "--resume", id, "-p", "go"]).ok();
        let resumed = omp.run(["--resume", id, "-p", "go on"]).ok();
        assert!(resumed.stderr.contains("goes on in its own folder"), "{resumed}");
        assert_eq!(state(&omp, id)["added_folders"], json!([]));
    }
    assert!(!omp.path("../other/checked").exists());
}

#[test]
fn a_terminal_asks_where_an_imported_session_is_to_work() {
    for (answer, folder) in [("y", "/other"), ("n", "/project")] {
        let omp = with_gift(scenario([]));
        let id = import(&omp, "gift.jsonl");
        let mut terminal = Terminal::start(omp.command(["--resume", &id, "-p", "go"]), 200, 24);
        terminal.until("[y/N]").enter(answer).until("Done.");
        assert_eq!(terminal.wait(), 0);
        assert!(state(&omp, &id)["cwd"].as_str().unwrap().ends_with(folder));
    }
}
