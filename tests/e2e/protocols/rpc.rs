//! `--mode rpc`, and the same protocol on a live session's socket.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use omp_engine::{Record, State};
use omp_test_support::{Gate, Running, Scenario, Value, calls, json, says, thinks};

use crate::{OMP, scenario};

pub const RPC: [&str; 2] = ["--mode", "rpc"];

/// Sends a command, and waits for its response.
pub fn ask(omp: &mut Running, mut command: Value) -> Value {
    let id = omp.events().iter().filter(|line| line["type"] == "response").count();
    command["id"] = id.into();
    omp.send(command);
    omp.until_event(|line| line["type"] == "response" && line["id"] == id)
}

/// Sends a prompt, waits for the end of its turn, and returns the seq of its message.
pub fn turn(omp: &mut Running, text: &str) -> u64 {
    assert_eq!(ask(omp, json!({"type": "prompt", "text": text}))["ok"], true);
    let seq = omp.until_event(|line| line["message"]["text"] == text)["seq"].as_u64();
    omp.until_event(|line| line["type"] == "turn_ended" && line["seq"].as_u64() > seq);
    seq.unwrap()
}

pub fn folder_of(omp: &Scenario, running: &Running) -> PathBuf {
    let id = running.until("ready")["state"]["id"].take();
    omp.home.join(".omp/sessions").join(id.as_str().unwrap())
}

/// A client of the socket that folds what it reads.
pub struct Client {
    stream: BufReader<UnixStream>,
    pub state: State,
}

impl Client {
    pub fn connect(folder: &Path) -> Self {
        let short = tempfile::tempdir_in("/tmp").unwrap();
        std::os::unix::fs::symlink(folder, short.path().join("s")).unwrap();
        let stream = UnixStream::connect(short.path().join("s/socket")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut client = Self { stream: BufReader::new(stream), state: State::default() };
        client.state = serde_json::from_value(client.next()["state"].take()).unwrap();
        client
    }

    pub fn send(&mut self, command: Value) {
        writeln!(self.stream.get_mut(), "{command}").unwrap();
    }

    pub fn next(&mut self) -> Value {
        let mut line = String::new();
        self.stream.read_line(&mut line).unwrap();
        if let Ok(record) = serde_json::from_str::<Record>(&line) {
            assert_eq!(record.seq, self.state.seq + 1, "a gap");
            self.state.apply(&record);
        }
        serde_json::from_str(&line).unwrap()
    }

    pub fn until(&mut self, kind: &str) -> Value {
        std::iter::repeat_with(|| self.next()).find(|line| line["type"] == kind).unwrap()
    }
}

fn replayed(omp: &Scenario) -> State {
    serde_json::from_value(omp.run(["replay", "last", "--state"]).ok().json()).unwrap()
}

#[test]
fn a_piped_prompt_is_answered_and_its_lines_are_those_of_the_log() {
    let omp = scenario([thinks("Hm.").says("Hello.")]);
    let run = omp.run_with_input(RPC, r#"{"id":"a","type":"prompt","text":"hi"}"#).ok();
    let (records, controls): (Vec<_>, Vec<_>) =
        run.events().into_iter().partition(|line| line["seq"].is_u64());
    assert_eq!(controls[0]["type"], "ready");
    assert_eq!(
        controls[1..],
        [json!({"type": "response", "id": "a", "ok": true}), json!({"type": "closed"})]
    );
    let known = controls[0]["state"]["seq"].as_u64().unwrap() as usize;
    assert_eq!(records, omp.events()[known..]);
    assert_eq!(records.last().unwrap()["end"]["outcome"], "done");
}

#[test]
fn each_bad_line_gets_an_error_and_the_session_goes_on() {
    let omp = scenario([says("Still here.")]);
    let mut input = b"nonsense\n\n[1]\n\xff\xfe\n{\"id\":4,\"type\":\"dance\"}\r\n".to_vec();
    input.extend(
        b"{\"id\":5,\"type\":\"prompt\"}\n{\"id\":6,\"type\":\"withdraw\",\"message\":1}\n",
    );
    input.extend(vec![b'x'; 67 << 20]);
    input.extend(b"\n{\"id\":8,\"type\":\"prompt\",\"text\":\"hi\"}\n");
    let run = omp.run_with_input(RPC, input).ok();

    let responses = run.events().into_iter().filter(|line| line["type"] == "response");
    let brief = |line: Value| {
        let message = line["error"]["message"].as_str().unwrap_or("ok").to_owned();
        format!("{} {}\n", line["id"], message.split(", expected").next().unwrap())
    };
    insta::assert_snapshot!(responses.map(brief).collect::<String>(), @r"
    null the line is not JSON: expected ident at line 1 column 2
    null the line is not a JSON object
    null the line is not JSON: expected value at line 1 column 1
    4 that is no command: unknown variant `dance`
    5 that is no command: missing field `text`
    6 that message is no longer waiting
    null the line is over the limit of 64 MiB
    8 ok
    ");
    assert_eq!(replayed(&omp).last_reply().unwrap().text(), "Still here.");
}

#[test]
fn nothing_is_written_or_bound_before_the_first_prompt() {
    let omp = scenario([]);
    let running = omp.converse(RPC);
    running.until("ready");
    assert!(!omp.home.join(".omp/sessions").exists());
    running.wait().ok();
}

#[test]
fn a_signal_stops_the_turn_and_the_client_hears_of_it() {
    let omp = scenario([says("Half").stalls()]);
    let mut running = omp.converse(RPC);
    running.send(json!({"type": "prompt", "text": "hi"}));
    running.until("part_extended");
    let lines = running.interrupt().exits(130).events();
    let [.., ended, closed] = lines.as_slice() else { panic!("too few lines") };
    assert_eq!([&ended["end"]["outcome"], &closed["type"]], ["cancelled", "closed"]);
}

#[test]
fn a_late_joiner_of_a_print_run_gets_the_state_can_steer_and_is_told_of_the_end() {
    let gate = Gate::new();
    let omp = scenario([thinks("So far").waits(&gate).says("First."), says("Second.")]);
    let running = omp.spawn(["--mode", "json", "go"]);
    running.until("part_extended");
    let id = running.until("session_started")["id"].take();
    let folder = omp.home.join(".omp/sessions").join(id.as_str().unwrap());
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&folder), mode(&folder.join("socket"))), (0o700, 0o600));

    let mut client = Client::connect(&folder);
    assert!(client.state.live_request().is_some());
    client.send(json!({"type": "prompt", "text": "and then?"}));
    assert_eq!(client.until("response")["ok"], true);
    gate.open();
    assert_eq!(client.until("closed"), json!({"type": "closed"}));
    assert_eq!(client.state.last_reply().unwrap().text(), "Second.");
    running.wait().ok();
    assert_eq!(client.state, replayed(&omp));
    assert!(!folder.join("socket").exists());
}

#[test]
fn the_socket_of_a_killed_owner_is_replaced_even_under_a_path_too_long_for_an_address() {
    let omp = scenario([says("One."), says("Two.")]);
    let home = omp.home.join("deep/".repeat(30));
    std::fs::create_dir_all(home.parent().unwrap()).unwrap();
    std::fs::rename(omp.home.join(".omp"), home.components().as_path()).unwrap();
    let omp = omp.with_variable("OMP_HOME", &home);
    let mut first = omp.converse(RPC);
    turn(&mut first, "one");
    let folder = home.join("sessions").join(folder_of(&omp, &first).file_name().unwrap());
    first.kill();
    assert!(folder.join("socket").exists());

    let second = omp.converse(["--mode", "rpc", "--continue"]);
    second.until("ready");
    let mut client = Client::connect(&folder);
    client.send(json!({"type": "prompt", "text": "two"}));
    client.until("turn_ended");
    assert_eq!(client.state.last_reply().unwrap().text(), "Two.");
}

#[test]
fn a_stalled_client_holds_nothing_up_and_then_catches_up_from_the_log() {
    let more_than_a_socket_holds = says(&"word ".repeat(200_000)).in_deltas_of(50_000);
    let omp = scenario([says("Hello."), more_than_a_socket_holds])
        .with_models(json!({"contextWindow": 10_000_000}))
        .with_config("compaction: {thresholdPercent: 85}");
    let mut running = omp.converse(RPC);
    turn(&mut running, "hello");
    let [mut stalled, mut busy] = [(); 2].map(|()| Client::connect(&folder_of(&omp, &running)));
    busy.send(json!({"type": "prompt", "text": "go"}));
    busy.until("turn_ended");
    // Each is a batch, and the session keeps fewer than this for its feeds.
    for number in 0..300 {
        busy.send(json!({"type": "rename", "title": number.to_string()}));
        busy.until("renamed");
    }

    while stalled.state.seq < busy.state.seq {
        stalled.next();
    }
    assert_eq!(stalled.state, busy.state);
}

#[test]
fn a_stalled_client_does_not_keep_the_owner_from_exiting() {
    let omp = scenario([says("Hello."), says(&"word ".repeat(200_000)).in_deltas_of(50_000)]);
    let mut running = omp.converse(RPC);
    turn(&mut running, "hello");
    let _stalled = Client::connect(&folder_of(&omp, &running));
    running.send(json!({"type": "prompt", "text": "go"}));
    running.wait().ok();
}

#[test]
fn the_example_in_the_manual_streams_the_reply_and_answers_approvals() {
    let manual = include_str!("../../../docs/rpc.md");
    let example = manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap();
    let bash = |command| json!({"command": command});
    let both = thinks("Hm.").calls("bash", bash("ls")).calls("bash", bash("touch made"));
    let omp = scenario([both, says("There is one file.")]).with_file("client.py", example);
    let omp = omp.with_programs_in(Path::new(OMP).parent().unwrap());
    let mut python = omp.program("python3");
    let run = omp.start(python.args(["client.py", "what is here?"])).wait().ok();

    assert_eq!(run.stdout, "There is one file.");
    let results = omp.last_request().tool_results();
    assert!(results[0].contains("client.py") && results[1].contains("only ls"), "{results:?}");
    assert!(!omp.path("made").exists());
}

#[test]
fn the_manual_lists_every_command() {
    let schema = schemars::schema_for!(omp_engine::Command).to_value();
    for command in schema["oneOf"].as_array().unwrap() {
        let row = format!("\n| `{}` |", command["properties"]["type"]["const"].as_str().unwrap());
        assert!(include_str!("../../../docs/rpc.md").contains(&row), "docs/rpc.md lacks {row}");
    }
}

#[test]
fn an_approval_that_is_asked_after_the_input_has_ended_stops_the_run() {
    let omp = scenario([calls("bash", json!({"command": "touch made"}))]);
    let arguments = ["--mode", "rpc", "--approval-mode", "always-ask"];
    let run = omp.run_with_input(arguments, r#"{"type":"prompt","text":"go"}"#).exits(3);
    assert_eq!(run.events().pop().unwrap()["error"]["kind"], "unapproved");
    assert!(!omp.path("made").exists() && replayed(&omp).is_idle());
}

#[test]
fn a_client_too_many_is_told_so() {
    let omp = scenario([says("Hello.")]);
    let mut running = omp.converse(RPC);
    turn(&mut running, "hello");
    let folder = folder_of(&omp, &running);
    let _clients: Vec<_> = (0..64).map(|_| Client::connect(&folder)).collect();
    let mut terminal = omp_test_support::Terminal::start(omp.command(["attach"]), 120, 24);
    assert!(terminal.wait() == 1 && terminal.screen().contains("64 clients are attached"));
}
