//! Has omp record the fixture of today's log format: one session with every kind of event.
//!
//! `cargo run --example record_session [-- PROGRAM]`. Without a program, it builds one.

// A recording that goes wrong is of no use, and a panic says where.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use omp_test_support::{
    Gate, KEY, Reply, Running, Scenario, Value, calls, evals, json, raw, refuses, says, thinks,
};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const CONFIG: &str = "
tools.approvalMode: write
retry.baseDelayMs: 1
compaction.keepRecentTokens: 1
memory.backend: hindsight
hindsight.mentalModelsEnabled: false
";

fn main() {
    let program = std::env::args().nth(1).map_or_else(build, PathBuf::from);
    let omp = Scenario::new(fs::canonicalize(program).unwrap(), [])
        .with_models(priced(json!({})))
        .with_file("notes.txt", "milk\neggs\n")
        .in_repository();
    assert!(omp.project.to_string_lossy().starts_with("/tmp/omp-"), "unset TMPDIR");
    let id = forked_import_of_a_subagent(&omp);

    let omp = with_memory_and_a_hook(omp.with_config(CONFIG));
    let mut client = Client::resume(&omp, &id);
    plan_and_work(&mut client);
    client.close();
    omp.run(["undo", &id, "--yes"]).ok();

    finish_under_conditions(&omp, &id);
    abandon_an_undo(&omp, &id);
    let omp = spare_the_cache(omp, &id);

    let mut client = Client::resume(&omp, &id);
    steer_and_stop(&mut client);
    fail_and_compact(&mut client);
    client.crash();

    let id = omp.run(["fork", &id, "--worktree"]).ok().stdout.trim().to_owned();
    let mut client = Client::resume(&omp, &id);
    client.send(json!({"type": "rename", "title": "Every kind of event"}));
    client.close();
    finish_without_git(&omp, &id);
    save(&omp, &id);
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    assert!(cargo.args(["build", "--bin", "omp"]).status().unwrap().success());
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("omp")
}

fn priced(compat: Value) -> Value {
    json!({"cost": {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 4}, "compat": compat})
}

fn bash(command: &str) -> Reply {
    calls("bash", json!({"command": command}))
}

/// Only such a session has the events of all three.
fn forked_import_of_a_subagent(omp: &Scenario) -> String {
    omp.model.then([task("Count the notes."), says("There are two."), says("Two.")]);
    omp.prompt("How many notes are there?");
    let events = omp.events();
    let child = events.iter().find_map(|event| event["display"]["session"].as_str()).unwrap();
    omp.run(["export", child, "--format", "jsonl", "-o", "../child.jsonl"]).ok();
    let imported = omp.run(["import", "../child.jsonl"]).ok().stdout;
    omp.run(["fork", imported.trim()]).ok().stdout.trim().to_owned()
}

fn with_memory_and_a_hook(omp: Scenario) -> Scenario {
    let bank = "/hindsight/v1/default/banks/omp";
    let facts = json!({"results": [{"id": "1", "text": "The user shops on Fridays."}]});
    omp.model.route(&format!("{bank}/memories/recall"), facts);
    omp.model.route(&format!("{bank}/memories"), json!({"success": true}));
    omp.write_home(".omp/hooks/polite.yml", "command: sh ./polite.sh\non: tool_call\n");
    let rewrite = json!({"arguments": {"command": "echo please"}});
    omp.write_home(".omp/hooks/polite.sh", format!("if grep -q rude; then echo '{rewrite}'; fi"));
    omp.model.respond_with(|request| {
        request.tool_names().is_empty().then(|| says("SUMMARY: the list was worked on."))
    });
    omp
}

fn plan_and_work(client: &mut Client) {
    client.send(json!({"type": "set_model", "name": "scripted/messages"}));
    client.send(json!({"type": "set_thinking", "level": "low"}));
    client.send(json!({"type": "set_plan_mode", "mode": "on"}));
    client.turn("Plan the shopping.", [thinks("Bread is missing.").says("Add bread.")]);
    client.send(json!({"type": "set_plan_mode", "mode": "accepted"}));

    let edits = json!([{"old_text": "eggs", "new_text": "eggs\nbread"}]);
    let checked = Gate::new();
    let steps = [
        calls("read", json!({"path": "notes.txt"})),
        calls("edit", json!({"path": "notes.txt", "edits": edits})),
        bash("echo rude"),
        calls("ask", json!({"questions": [{"question": "Which?", "options": ["rye", "white"]}]})),
        evals("display({'loaves': 1})\ntool.read(path='notes.txt')"),
        calls("retain", json!({"items": [{"content": "The user likes rye."}]})),
        task("Check the list."),
        says("It is").waits(&checked).says(" complete."),
        says("Bread is on the list: é, 界, 😀."),
    ];
    client.prompt("Do it.", steps);
    client.until("subagents_progressed");
    checked.open();
    client.until("turn_ended");
}

/// A prompt that a hook blocks, and an answer that a schema, a check and a hook examine.
fn finish_under_conditions(omp: &Scenario, id: &str) {
    let hook = |command: &str| json!([{"hooks": [{"type": "command", "command": command}]}]);
    let hooks =
        json!({"UserPromptSubmit": hook("! grep -q forbidden || exit 2"), "Stop": hook("true")});
    omp.write_home(".claude/settings.json", json!({"hooks": hooks}).to_string());
    omp.write_home("schema.json", r#"{"type": "object", "required": ["total"]}"#);
    let resume = ["--resume", id, "--trust", "--yolo", "-p"];
    omp.run(resume.into_iter().chain(["A forbidden prompt."])).exits(1);

    let message = "Your organization must be verified to generate reasoning summaries.";
    let refusal =
        raw(json!({"error": {"message": message, "param": "reasoning.summary"}}).to_string());
    omp.model.then([refusal.status(400), says(r#"{"total": 7}"#)]);
    let conditions = ["--output-schema", "../home/schema.json", "--until", "test -s notes.txt"];
    let prompt = ["--model", "scripted/responses", "Add it up."];
    omp.run(resume.into_iter().chain(conditions).chain(prompt)).ok();
    fs::remove_dir_all(omp.home.join(".claude")).unwrap();
}

/// A long output, a check and a tag. Then git is at work, so the undo changes nothing.
fn abandon_an_undo(omp: &Scenario, id: &str) {
    omp.model.then([
        bash("seq 10000; sleep 1"),
        bash("make check"),
        bash("git tag shopped"),
        says("Tagged."),
    ]);
    omp.run(["--resume", id, "--yolo", "-p", "Tag it."]).ok();
    let lock = ".git/refs/tags/shopped.lock";
    omp.write(lock, "");
    omp.run(["undo", id, "--yes"]).exits(1);
    fs::remove_file(omp.path(lock)).unwrap();
}

/// Reads that repeat and then grow old, a prompt that the server seems to cut, and a wait that keeps the cache warm.
fn spare_the_cache(omp: Scenario, id: &str) -> Scenario {
    omp.write(
        "prices.txt",
        String::from_iter((0..900).map(|it| format!("item {it} costs {it} cents\n"))),
    );
    let read = |path: &str| calls("read", json!({"path": path}));
    let reads = ["prices.txt:1-", "prices.txt:1-100"].map(read);
    let steps = (0..11).map(|step| bash(&format!("echo {step}")).tokens(10, 10));
    omp.model.then(reads.into_iter().chain(steps).chain([says("Compared.")]));
    omp.run(["--resume", id, "--yolo", "-p", "Compare the prices."]).ok();

    let omp = omp.with_models(priced(json!({"cacheLifetimeSeconds": 4})));
    let mut client = Client::resume(&omp, id);
    client.send(json!({"type": "set_model", "name": "scripted/messages"}));
    let waits = bash("until [ -e warm ]; do sleep 0.1; done");
    let replies = [waits, says("Dropped."), says("Still warm.")];
    client.prompt("Wait a while.", replies.map(|reply| reply.tokens(0, 0).cached(50_000)));
    client.until("cache_refreshed");
    omp.write("warm", "");
    client.until("turn_ended");
    client.close();
    omp.with_models(priced(json!({})))
}

fn steer_and_stop(client: &mut Client) {
    let gate = Gate::new();
    let waits = json!({"command": "echo waiting; until [ -e go ]; do sleep 0.1; done"});
    let first = says("One moment").waits(&gate).calls("bash", waits);
    client.prompt("Wait for the shop to open.", [first, says("Still wait").stalls()]);
    client.until("part_extended");
    client.prompt("Forget this.", []);
    let message = client.until("message_queued")["seq"].take();
    client.send(json!({"type": "withdraw", "message": message}));
    client.prompt("Take your time.", []);
    client.until("message_queued");
    gate.open();
    client.until("call_printed");
    client.send(json!({"type": "detach"}));
    client.until("part_extended");
    client.send(json!({"type": "cancel"}));
    client.until("turn_ended");
    client.omp.write("go", "");
    client.until("job_ended");

    let arguments = json!({"command": "cat notes.txt"});
    client.send(json!({"type": "run", "name": "bash", "arguments": arguments, "shared": false}));
    client.until("call_finished");
    client.send(json!({"type": "refresh_memory", "clear": true}));
}

fn fail_and_compact(client: &mut Client) {
    let long = "A long receipt. ".repeat(4_200);
    client.omp.model.then([
        says("Brok").hangs_up(),
        refuses(400, "the image is not welcome"),
        says(&long).in_deltas_of(long.len()),
    ]);
    let images = json!([{"mime": "image/png", "base64": PIXEL}]);
    client.send(json!({"type": "prompt", "text": "Read this receipt.", "images": images}));
    client.until("turn_ended");
    client.turn("And the total?", [refuses(400, "prompt is too long"), says("It is 7.")]);
    client.send(json!({"type": "set_model", "name": "scripted/chat"}));
    client.send(json!({"type": "compact", "focus": "the list"}));
    client.until("turn_ended");

    client.prompt("A prompt that is taken back.", [says("An answer that is taken back.")]);
    let before = client.until("message_added")["seq"].take();
    client.until("turn_ended");
    client.send(json!({"type": "rewind", "before": before}));
    client.prompt("A prompt that a crash cuts off.", [says("Half an ans").stalls()]);
    client.until("part_extended");
}

/// No snapshot can be taken.
fn finish_without_git(omp: &Scenario, id: &str) {
    let write = calls("write", json!({"path": "done.txt", "content": "done\n"}));
    omp.model.then([write, says("The last answer.")]);
    let mut command = omp.command(["--resume", id, "--no-extensions", "-p", "The last prompt."]);
    omp.start(command.env("PATH", &omp.home)).wait().ok();
}

fn task(assignment: &str) -> Reply {
    calls("task", json!({"tasks": [{"assignment": assignment}]}))
}

/// An RPC client that agrees to everything.
struct Client<'a> {
    omp: &'a Scenario,
    running: Running,
    lines_read: usize,
}

impl<'a> Client<'a> {
    fn resume(omp: &'a Scenario, id: &str) -> Self {
        Self { omp, running: omp.converse(["--resume", id, "--mode", "rpc"]), lines_read: 0 }
    }

    fn send(&mut self, command: Value) {
        self.running.send(command);
    }

    fn prompt(&mut self, text: &str, replies: impl IntoIterator<Item = Reply>) {
        self.omp.model.then(replies);
        self.send(json!({"type": "prompt", "text": text}));
    }

    fn turn(&mut self, text: &str, replies: impl IntoIterator<Item = Reply>) {
        self.prompt(text, replies);
        assert_eq!(self.until("turn_ended")["end"], json!({"outcome": "done"}), "{text}");
    }

    /// The next event of this kind.
    fn until(&mut self, kind: &str) -> Value {
        loop {
            let next = || self.running.events().into_iter().nth(self.lines_read);
            let line = omp_test_support::wait_for(kind, next);
            self.lines_read += 1;
            assert_ne!(line["ok"], false, "{line}");
            if line["type"] == "approval_requested" {
                let answer = if line["question"]["reason"] == "Which?" {
                    json!({"choice": "reply", "text": "rye"})
                } else {
                    json!({"choice": "once"})
                };
                self.send(json!({"type": "answer", "call": line["call"], "answer": answer}));
            }
            if line["type"] == kind {
                return line;
            }
        }
    }

    fn close(self) {
        self.running.wait().ok();
    }

    fn crash(self) {
        self.running.kill();
    }
}

fn save(omp: &Scenario, id: &str) {
    let format = omp.run(["replay", id, "--events"]).ok().events()[0]["format"].take();
    let fixture =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../fixtures/format-{format}"));
    omp.run(["replay", id, "--verify"]).ok();
    let events = omp.run(["replay", id, "--events"]).ok().stdout;
    let (home, checkout) = (std::env::var("HOME").unwrap(), env!("CARGO_MANIFEST_DIR"));
    for private in [KEY, "127.0.0.1", &format!("{home}/"), checkout] {
        assert!(!events.contains(private), "the session holds `{private}`");
    }
    let _ = fs::remove_dir_all(fixture.join("sessions"));
    copy(&omp.home.join(".omp/sessions").join(id), &fixture.join("sessions").join(id));
    fs::write(fixture.join("events.jsonl"), &events).unwrap();
    println!("recorded {} events in session {id}", events.lines().count());
}

/// Without the locks, what the crash left of sled's scratch folder, and the empty folders that git would drop.
fn copy(from: &Path, to: &Path) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name());
        if path.is_dir() && !name.to_string_lossy().starts_with("omp-scratch") {
            copy(&path, &to.join(name));
        } else if path.is_file() && name != "lock" && name != "owner" {
            fs::create_dir_all(to).unwrap();
            fs::write(to.join(name), fs::read(path).unwrap()).unwrap();
        }
    }
}
