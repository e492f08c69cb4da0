//! The `task` tool.

mod background;
mod defining;
mod rights;
mod worktrees;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use omp_test_support::{
    Gate, Protocol, Reply, Request, Scenario, Value, calls, evals, is_alive, json, refuses, says,
    wait_until,
};

use crate::helpers::calls::assert_says;
use crate::scenario;

pub fn tasks<'a>(assignments: impl IntoIterator<Item = &'a str>) -> Reply {
    let tasks: Vec<_> = assignments.into_iter().map(|text| json!({"assignment": text})).collect();
    calls("task", json!({"tasks": tasks}))
}

/// Gives each subagent a script of its own, by the first line of its assignment.
pub fn with_subagents<const N: usize>(
    omp: Scenario,
    scripts: [(&'static str, Vec<Reply>); N],
) -> Scenario {
    let scripts =
        Mutex::new(HashMap::from(scripts.map(|(name, replies)| (name, replies.into_iter()))));
    omp.model.respond_with(move |request| {
        scripts.lock().unwrap().get_mut(request.user_messages()[0].lines().next()?)?.next()
    });
    omp
}

#[track_caller]
fn last_request_of(omp: &Scenario, assignment: &str) -> Request {
    omp.requests()
        .into_iter()
        .rfind(|request| request.user_messages()[0].starts_with(assignment))
        .unwrap()
}

fn report(omp: &Scenario) -> String {
    omp.last_request().tool_results().pop().unwrap()
}

fn children(omp: &Scenario) -> Vec<String> {
    let started =
        omp.events().into_iter().filter(|event| event["display"]["kind"] == "subagent_started");
    started.map(|event| event["display"]["session"].as_str().unwrap().to_owned()).collect()
}

fn state(omp: &Scenario, session: &str) -> Value {
    omp.run(["replay", session, "--state"]).ok().json()
}

#[test]
fn subagents_work_at_once_each_in_a_session_that_is_linked_both_ways() {
    let gates = [Gate::new(), Gate::new()];
    let omp = with_subagents(
        scenario([tasks(["one", "two"]), says("Both done.")]).with_file("a.txt", "hello"),
        [
            (
                "one",
                vec![
                    calls("read", json!({"path": "a.txt"})),
                    says("It says hello.").waits(&gates[0]),
                ],
            ),
            ("two", vec![says("Nothing here.").waits(&gates[1])]),
        ],
    );
    let running = omp.spawn(["--mode", "json", "go"]);
    gates.iter().for_each(Gate::wait_until_reached);
    let thinking = |number, calls| json!({"number": number, "calls": calls, "doing": "thinking"});
    running.until_event(|event| event["activities"] == json!([thinking(1, 1), thinking(2, 0)]));
    gates.iter().for_each(Gate::open);
    running.wait().ok();
    assert_says(&report(&omp), "## 1. one (task): done\nIt says hello.\n");
    assert_says(&report(&omp), "## 2. two (task): done\nNothing here.\n");

    let listed = omp.run(["sessions", "--json"]).ok().json();
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!(omp.run(["sessions", "--subagents"]).ok().stdout.matches("subagent: ").count(), 2);
    for child in children(&omp) {
        assert_eq!(state(&omp, &child)["parent"]["session"], listed[0]["id"]);
        omp.run(["replay", &child, "--verify"]).ok();
        assert_says(&omp.run(["export", "last", "--format", "markdown"]).ok().stdout, &child);
    }
    let request = last_request_of(&omp, "one");
    assert!(request.offers("bash") && !request.offers("todo"));
}

#[test]
fn after_a_kill_the_parent_resumes_and_each_child_replays() {
    let working = |name| (name, vec![says("Half of").stalls()]);
    let omp = with_subagents(
        scenario([tasks(["a", "b", "c", "quick"]), says("Picked up.")]),
        [working("a"), working("b"), working("c"), ("quick", vec![says("Found it.")])],
    );
    let running = omp.spawn(["--mode", "json", "go"]);
    running.until("call_printed");
    let streamed = |child: &&String| omp.run(["replay", child]).stdout.contains("Half of");
    wait_until("three replies", || children(&omp).iter().filter(streamed).count() == 3);
    running.kill();

    assert_eq!(omp.prompt_again("go on"), "Picked up.\n");
    assert_says(&report(&omp), "Found it.");
    assert_says(&report(&omp), "outcome is unknown");
    assert_eq!(children(&omp).iter().filter(streamed).count(), 3);
    for child in children(&omp).iter() {
        omp.run(["replay", child, "--verify"]).ok();
    }
}

#[test]
fn an_interruption_stops_every_subagent_and_starts_no_more() {
    let omp = with_subagents(
        scenario([tasks(["outer", "never"])]).with_config("task.maxConcurrency: 1"),
        [
            ("outer", vec![tasks(["inner"])]),
            (
                "inner",
                vec![calls("bash", json!({"command": "echo $$ > new; mv new pids; sleep 600"}))],
            ),
        ],
    );
    let running = omp.spawn(["-p", "go"]);
    let pids = crate::tools::bash::pids(&omp);
    running.interrupt().exits(130);
    assert!(!is_alive(pids[0]));
    let [outer] = children(&omp).try_into().unwrap();
    assert_eq!(state(&omp, &outer)["last_end"]["outcome"], "cancelled");
    assert_says(&omp.run(["replay", "last"]).stdout, "## 2. never (task): not started");
    assert!(!last_request_of(&omp, "inner").offers("task"), "the depth has no bound");
}

#[test]
fn the_cost_covers_the_subagents_once_and_survives_a_resume() {
    let prices = json!({"cost": {"input": 1, "output": 0, "cacheRead": 0.5, "cacheWrite": 0}, "contextWindow": 9_000_000});
    let costing = |reply: Reply| reply.tokens(1_000_000, 0).cached(1_000_000);
    let omp = with_subagents(
        scenario([tasks(["outer"]), says("Done."), says("Again.")].map(costing))
            .with_models(prices)
            .with_config("compaction: {thresholdPercent: 85}"),
        [
            ("outer", [tasks(["inner"]), says("Passed on.")].map(costing).into()),
            ("inner", vec![costing(says("Found."))]),
        ],
    );
    omp.prompt("go");
    omp.prompt_again("more");
    let spent = state(&omp, "last")["spent"].take();
    assert_eq!(
        (&spent["dollars"], &spent["tokens"]["cache_read"]),
        (&json!(9.0), &json!(6_000_000))
    );
}

#[test]
fn the_cost_covers_what_was_counted_of_a_subagents_failed_reply() {
    let replies = vec![says("half").hangs_up().tokens(1_000, 0), says("Found.").tokens(100, 0)];
    let parent = scenario([tasks(["a"]), says("Done.")].map(|reply| reply.tokens(10, 0)));
    let omp = with_subagents(parent.speaking(Protocol::Messages), [("a", replies)]);
    omp.prompt("go");
    assert_eq!(state(&omp, "last")["spent"]["tokens"]["input"], 1_120);
}

#[test]
fn the_cost_limit_holds_for_all_subagents_together() {
    let prices = json!({"cost": {"input": 1, "output": 0, "cacheRead": 0, "cacheWrite": 0}, "contextWindow": 9_000_000});
    let dear =
        |name| (name, vec![calls("bash", json!({"command": "sleep 600"})).tokens(600_000, 0)]);
    let omp =
        with_subagents(scenario([tasks(["a", "b"])]).with_models(prices), [dear("a"), dear("b")]);
    assert_says(&omp.run(["--max-cost", "1", "-p", "go"]).exits(1).stderr, "its limit is $1");
}

#[test]
fn a_subagent_has_a_kernel_of_its_own() {
    let omp = with_subagents(
        scenario([
            evals("*** Cell py\nx = 41"),
            tasks(["reset"]),
            evals("*** Cell py\nx + 1"),
            says("Done."),
        ]),
        [("reset", vec![evals("*** Cell py rst\nx = 0\n'x' * 3"), says("Reset.")])],
    );
    omp.prompt("go");
    assert_eq!(report(&omp).trim(), "42");
    assert_says(&last_request_of(&omp, "reset").tool_results()[0], "xxx");
}

#[test]
fn a_long_report_is_cut_and_a_cell_can_read_all_of_it() {
    let long = says(&"a line of the report\n".repeat(5000)).in_deltas_of(1 << 16);
    let omp = with_subagents(
        scenario([tasks(["long", "broken"]), says("Done.")]),
        [("long", vec![long]), ("broken", vec![refuses(400, "no such thing")])],
    );
    omp.prompt("go");
    let cut = report(&omp);
    assert!(cut.len() < 30_000, "{}", cut.len());
    assert_says(&cut, "## 2. broken (task): failed\n[scripted: no such thing");
    let id = cut.split("more bytes: read artifact://").nth(1).unwrap().split(']').next().unwrap();
    let cells = format!(
        "*** Cell py\nlen(output({id}))\n*** Cell js\nawait output('artifact://{id}', {{offset: 5000}})"
    );
    omp.model.then([evals(&cells), says("Done.")]);
    omp.prompt_again("count");
    assert_says(&report(&omp), "104999");
    assert_eq!(report(&omp).matches("a line of the report").count(), 1);
}

#[test]
fn an_unsaved_session_leaves_no_subagent_behind() {
    let omp = with_subagents(scenario([tasks(["a"]), says("Done.")]), [("a", vec![says("Hi.")])]);
    omp.run(["--no-session", "-p", "go"]).ok();
    assert_says(&report(&omp), "Hi.");
    assert_eq!(omp.run(["sessions", "--subagents", "--all", "--json"]).json(), json!([]));
}

#[test]
fn an_isolated_subagent_sees_uncommitted_work_and_returns_a_patch() {
    let isolated = calls(
        "task",
        json!({"tasks": [{"assignment": "change"}, {"assignment": "look"}], "isolated": true}),
    );
    let change = calls(
        "bash",
        json!({"command": "cat a.txt new.txt > both.txt; rm a.txt; printf '\\0' > bin"}),
    );
    let omp = with_subagents(
        scenario([isolated, says("Done.")]).with_file("a.txt", "old\n").in_repository(),
        [("change", vec![change, says("Changed.")]), ("look", vec![says("Looked.")])],
    );
    omp.write("a.txt", "edited\n");
    omp.write("new.txt", "untracked\n");
    let status = omp.git(["status", "--short"]);
    omp.prompt("go");
    assert_eq!(omp.git(["status", "--short"]), status);
    assert_eq!(omp.git(["worktree", "list"]).lines().count(), 1);
    let report = report(&omp);
    assert_says(&report, "It changed no file");
    let command = report.split("To apply it: ").nth(1).unwrap().split(']').next().unwrap();
    omp.start(omp.program("sh").args(["-c", command])).wait().ok();
    assert_eq!(
        (omp.read("both.txt"), omp.read("bin")),
        ("edited\nuntracked\n".into(), "\0".into())
    );
    assert!(!omp.path("a.txt").exists());
}

#[test]
fn memory_is_neither_recalled_for_a_subagent_nor_made_from_it() {
    let omp = with_subagents(
        scenario([tasks(["errand"]), says("Done.")]).with_config("memory.backend: hindsight"),
        [("errand", vec![says("Hi.")])],
    );
    omp.prompt("what do you remember?");
    let sent: Vec<_> = omp
        .model
        .other_requests()
        .iter()
        .map(|request| String::from_utf8_lossy(request.body.as_ref()).into_owned())
        .collect();
    assert!(sent.iter().any(|body| body.contains("what do you remember?")));
    assert!(!sent.iter().any(|body| body.contains("errand")), "{sent:?}");
    assert_eq!(state(&omp, &children(&omp)[0])["memory"]["choice"]["automatic"], false);
}

#[test]
fn a_terminal_attaches_to_a_subagent_steers_it_and_sees_it_end() {
    let gate = Gate::new();
    let omp = with_subagents(
        scenario([tasks(["child"]), says("Done.")]),
        [("child", vec![says("Half of").waits(&gate).says(" it."), says("Steered.")])],
    );
    let running = omp.spawn(["--mode", "json", "go"]);
    gate.wait_until_reached();
    let started = running.until_event(|event| event["display"]["kind"] == "subagent_started");
    let guest = omp.terminal(["attach", started["display"]["session"].as_str().unwrap()]);
    guest.until("Half of").enter("turn left");
    wait_until("the message to be queued", || {
        state(&omp, &children(&omp)[0])["queue"] != json!([])
    });
    gate.open();
    running.wait().ok();
    assert_says(&report(&omp), "Steered.");
    guest.until("Steered.").until("has been closed");
}

#[test]
fn a_jsonl_export_takes_its_subagents_along_and_an_import_links_them_anew() {
    let omp = with_subagents(
        scenario([tasks(["one", "two"]), says("Both done.")]),
        [("one", vec![says("First report.")]), ("two", vec![says("Second report.")])],
    );
    omp.prompt("go");
    omp.run(["export", "--all", "--format", "jsonl", "-o", "out/"]).ok();
    assert_eq!(std::fs::read_dir(omp.path("out")).unwrap().count(), 1);
    let jsonl =
        |omp: &Scenario, session| omp.run(["export", session, "--format", "jsonl"]).ok().stdout;
    let file = jsonl(&omp, "last");

    // Twice, as the second file holds two ids for each session.
    let last = (0..2).fold(file, |file, _| {
        let elsewhere = scenario([]).with_file("a.jsonl", &file);
        assert_eq!(jsonl(&elsewhere, "a.jsonl"), file);
        let parent = elsewhere.run(["import", "a.jsonl"]).ok().stdout.trim().to_owned();
        elsewhere.run(["import", "a.jsonl"]).ok();
        assert_eq!(std::fs::read_dir(elsewhere.home.join(".omp/sessions")).unwrap().count(), 3);
        let events = elsewhere.run(["replay", &parent, "--events"]).ok().events();
        let started = events.iter().filter_map(|event| event["display"]["session"].as_str());
        let transcripts: String = started
            .map(|child| {
                assert_eq!(state(&elsewhere, child)["parent"]["session"], parent);
                elsewhere.run(["replay", child, "--verify"]).ok();
                elsewhere.run(["replay", child]).ok().stdout
            })
            .collect();
        assert!(transcripts.contains("First report.") && transcripts.contains("Second report."));
        elsewhere.run(["export", &parent, "--format", "jsonl"]).ok().stdout
    });
    assert_eq!(last.matches(r#"{"type":"subagent","#).count(), 2);
}

#[test]
fn a_low_limit_on_open_files_breaks_no_subagent_and_still_holds_for_its_cells() {
    let cell = "*** Cell py t:5m\nimport resource\nf'limit {resource.getrlimit(resource.RLIMIT_NOFILE)[0]}'";
    let omp = scenario([tasks(["cell"; 64]), says("Done.")]).with_config("task.maxConcurrency: 64");
    // No subagent ends before all have a kernel.
    let (gate, ran) = (Gate::new(), Arc::new(AtomicUsize::new(0)));
    let (held, counted) = (gate.clone(), ran.clone());
    omp.model.respond_with(move |request| {
        (request.user_messages()[0] == "cell").then(|| match request.tool_results().pop() {
            None => evals(cell),
            Some(result) => {
                counted.fetch_add(1, Ordering::SeqCst);
                says(&result).waits(&held)
            }
        })
    });
    let script = r#"ulimit -Sn 256; exec "$0" -p go"#;
    let running = omp.start(omp.program("sh").args(["-c", script, crate::OMP]));
    for count in 1..=64 {
        wait_until("another cell", || ran.load(Ordering::SeqCst) >= count);
    }
    gate.open();
    running.wait().ok();
    assert_eq!(report(&omp).matches("limit 256").count(), 64, "{}", report(&omp));
}
