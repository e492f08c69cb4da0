//! The log as users meet it: listed, replayed, shared between processes, and damaged.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use omp_test_support::{Gate, Scenario, Value, calls, json, says, thinks};
use rustix::process::Signal;

use crate::scenario;

fn listed(omp: &Scenario) -> Vec<Value> {
    omp.run(["sessions", "--json"]).ok().json().as_array().unwrap().clone()
}

fn last_id(omp: &Scenario) -> String {
    listed(omp)[0]["id"].as_str().unwrap().to_owned()
}

fn first_chunk(omp: &Scenario) -> PathBuf {
    omp.home.join(".omp/sessions").join(last_id(omp)).join("log/000000000001/db")
}

/// sled may hold a value more than once.
fn places(bytes: &[u8], text: &str) -> Vec<usize> {
    (0..bytes.len()).filter(|&place| bytes[place..].starts_with(text.as_bytes())).collect()
}

#[test]
fn a_last_record_cut_in_half_costs_one_notice_and_nothing_else() {
    let omp = scenario([says("one"), says("two"), says("three")]);
    omp.prompt("first");
    let (whole, chunk) = (omp.events(), first_chunk(&omp));
    let mut stump = fs::read(&chunk).unwrap();
    stump.truncate(places(&stump, "turn_ended")[0]);
    fs::write(&chunk, &stump).unwrap();

    let replay = omp.run(["replay", "last", "--events"]).ok();
    assert!(replay.stderr.contains("is cut short"), "{replay}");
    assert!(whole.starts_with(&replay.events()) && replay.stdout.contains("first"), "{replay}");
    omp.run(["replay", "last", "--verify"]).exits(1);

    let second = omp.run(["--continue", "-p", "second"]).ok();
    assert_eq!(second.stderr.matches("log was cut off").count(), 1, "{second}");
    assert_eq!(omp.run(["--continue", "-p", "third"]).ok().to_string(), "three\n[exit 0]");
    let prompts = omp.last_request().user_messages().concat();
    assert!(["first", "second", "third"].iter().all(|text| prompts.contains(text)), "{prompts}");
    omp.run(["replay", "last", "--verify"]).ok();
    assert!(fs::read(&chunk).unwrap() == stump);
}

#[test]
fn garbage_in_mid_log_is_named_by_position_and_left_as_it_is() {
    let step = |text: &str| says(text).calls("bash", json!({"command": "true"}));
    let omp = scenario([step("early"), step("spoiled"), step("late"), says("done")]);
    omp.prompt("go");
    let (whole, chunk, id) = (omp.events(), first_chunk(&omp), last_id(&omp));
    let mut bytes = fs::read(&chunk).unwrap();
    for place in places(&bytes, "spoiled") {
        bytes[place] = b'#';
    }
    fs::write(&chunk, &bytes).unwrap();

    let readable = omp.run(["replay", "last", "--events"]).exits(1).events();
    assert!(whole.starts_with(&readable));
    let last = readable.len();
    let message = format!(
        "error: the log of session {id} stops before event {}: log/000000000001/db is damaged\n\
         hint: `omp fork {id} --at {last}` goes on from there in a new session\n",
        last + 1
    );
    let transcript = omp.run(["replay", "last"]).exits(1);
    assert!(transcript.stdout.contains("early"), "{transcript}");
    assert_eq!(transcript.stderr, message);
    assert_eq!(omp.run(["replay", "last", "--verify"]).exits(1).stderr, message);
    assert_eq!(omp.run(["--continue", "-p", "more"]).exits(1).stderr, message);
    omp.run(["replay", "last", "--at", &last.to_string()]).ok();
    assert!(fs::read(&chunk).unwrap() == bytes);
}

#[test]
fn a_second_writer_is_refused_by_name_and_a_dead_one_holds_no_lock() {
    let omp = scenario([says("wor").stalls(), says("taken over")]);
    let owner = omp.spawn(["--mode", "json", "go"]);
    owner.until("part_extended");
    assert_eq!(listed(&omp)[0]["live"], true);
    let refusal = omp.run(["--continue", "-p", "me too"]).exits(1).stderr;
    let named = format!("session {} is open in another omp (pid {})", last_id(&omp), owner.id());
    assert!(refusal.contains(&named), "{refusal}");

    owner.kill();
    assert_eq!(listed(&omp)[0]["live"], false);
    assert_eq!(omp.prompt_again("now"), "taken over\n");
}

#[test]
fn a_session_that_ends_in_its_first_turn_is_listed_with_all_that_happened() {
    for signal in [Signal::HUP, Signal::KILL] {
        let omp = scenario([calls("bash", json!({"command": "echo hi"})), says("so f").stalls()]);
        let running = omp.spawn(["--mode", "json", "my first prompt"]);
        running.until_event(|event| event["text"] == "so f");
        let shown = running.events();
        running.signal(signal);
        running.wait();

        assert_eq!(listed(&omp)[0]["title"], "my first prompt");
        assert!(omp.events().starts_with(&shown));
        let transcript = omp.run(["replay"]).ok().stdout;
        assert!(transcript.contains("so f\n") && transcript.contains("partial: "), "{transcript}");
    }
}

#[test]
fn a_session_that_does_not_exist_is_an_error_and_none_is_made() {
    let omp = scenario([]);
    let expected = "error: there is no session `nope`\n\
                    hint: run `omp sessions --all` to list them\n[exit 1]";
    assert_eq!(omp.run(["replay", "nope"]).to_string(), expected);
    assert_eq!(omp.run(["--resume", "nope", "-p", "hi"]).to_string(), expected);
    assert!(omp.run(["replay", "last"]).exits(1).stderr.contains("there is no session in"));
    assert_eq!(omp.run(["sessions", "--all", "--json"]).ok().stdout, "[]\n");
    assert!(!omp.home.join(".omp/sessions").exists());
}

#[test]
fn sessions_lists_this_folder_newest_first_under_ids_that_find_them() {
    let omp = scenario([says("a"), says("b"), says("c")]).with_file("other/file", "");
    omp.prompt("older");
    omp.prompt("newer \x1b[2J");
    omp.run(["--cwd", "other", "-p", "elsewhere"]).ok();

    let table = omp.run(["sessions"]).ok().stdout;
    assert_eq!(table.lines().count(), 2, "{table}");
    for (row, title) in table.lines().zip(["newer ␛[2J", "older"]) {
        assert!(row.ends_with(title), "{table}");
        let short_id = row.split(' ').next().unwrap();
        assert!(omp.run(["replay", short_id]).ok().stdout.contains(title));
    }
    let all = omp.run(["sessions", "--all"]).ok().to_string();
    assert!(all.lines().next().unwrap().ends_with("elsewhere  ([scratch]/project/other)"), "{all}");
}

#[test]
fn replay_stops_at_an_event_and_gives_the_state_of_that_moment() {
    let omp = scenario([thinks("hm").says("the answer")]);
    omp.prompt("the question");
    let at = omp.events_of("part_extended")[0]["seq"].to_string();

    let transcript = omp.run(["replay", "last", "--at", &at]).ok().stdout;
    assert!(transcript.ends_with("thinking\n  hm\n(partial: the reply had not ended)\n"));
    let state = omp.run(["replay", "last", "--at", &at, "--state"]).ok().json();
    assert_eq!(state["seq"].to_string(), at);
    assert_eq!(state["turn"]["phase"]["name"], "streaming");

    let beyond = omp.run(["replay", "last", "--at", "999", "--state"]).exits(1);
    assert!(beyond.stdout.is_empty() && beyond.stderr.contains("has no event 999"), "{beyond}");
    omp.run(["replay", "last", "--request", "2"]).exits(1);
    omp.run(["replay", "last", "--events", "--verify"]).exits(2);
}

#[test]
fn following_shows_a_reply_as_it_streams_and_ends_with_the_session() {
    let gate = Gate::new();
    let omp = scenario([says("so far").waits(&gate).says(" and the rest")]);
    let owner = omp.spawn(["-p", "go"]);
    gate.wait_until_reached();
    let [text, events] = [&[][..], &["--events"]]
        .map(|view| omp.spawn(["replay", "--follow"].into_iter().chain(view.iter().copied())));
    text.until_output("so far");
    events.until("part_extended");

    gate.open();
    owner.wait().ok();
    assert_eq!(text.wait().ok().stdout, omp.run(["replay"]).ok().stdout);
    assert_eq!(events.wait().ok().events(), omp.events());
}

#[test]
fn replay_into_a_closed_pipe_exits_quietly() {
    let omp = scenario([says("hello")]);
    omp.prompt("go");
    for arguments in [&["replay"][..], &["replay", "--events"], &["sessions", "--json"]] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = omp.command(arguments.iter().copied());
        let output = command.stdout(closed).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn the_page_on_the_log_format_describes_every_event() {
    let page = include_str!("../../../docs/log-format.md");
    let schema = schemars::schema_for!(omp_engine::Event).to_value();
    for event in schema["oneOf"].as_array().unwrap() {
        let name = event["properties"]["type"]["const"].as_str().unwrap();
        assert!(page.contains(&format!("| `{name}` |")), "add `{name}` to docs/log-format.md");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_threads_that_write_the_log_are_scheduled_like_all_the_others() {
    let settings = "for t in /proc/$PPID/task/*; do \
        echo $(cut -c 1-4 $t/comm) $(grep Cpus_allowed: $t/status) $(cut -d ' ' -f 41 $t/stat); done";
    let omp = scenario([calls("bash", json!({"command": settings})), says("done")]);
    omp.prompt("go");
    let threads = omp.last_request().tool_results().concat();
    let lasting =
        threads.lines().filter(|line| line.starts_with("sled") || line.starts_with("omp"));
    let mut settings: Vec<_> = lasting.filter_map(|line| Some(line.split_once(' ')?.1)).collect();
    assert!(settings.len() > 7, "{threads}");
    settings.dedup();
    assert_eq!(settings.len(), 1, "{threads}");
}
