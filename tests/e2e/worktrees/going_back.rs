//! `omp fork --worktree` and `omp rerun`.

use std::fs::read_to_string;

use omp_test_support::{Gate, Protocol, Reply, Scenario, calls, json, refuses, says};

use super::{COMMIT, project, root, roots};
use crate::helpers::calls::{assert_says, bash};

fn write(path: &str, content: &str) -> Reply {
    calls("write", json!({"path": path, "content": content}))
}

fn end_of_first_turn(omp: &Scenario) -> String {
    omp.events_of("turn_ended")[0]["seq"].to_string()
}

#[test]
fn a_fork_has_the_files_the_commit_and_the_conversation_of_its_moment() {
    let omp = project().with_file(".env", "A=1\n").with_file("gone", "here");
    let start = omp.git(["rev-parse", "HEAD"]);
    omp.model.then([write("b", "first"), says("One."), write("b", "second")]);
    omp.model.then([bash(&format!("rm gone; touch c; echo A=2 > .env; echo x > a.txt; {COMMIT}"))]);
    omp.model.then([says("Two.")]);
    omp.prompt("one");
    omp.prompt_again("two");
    omp.write("later", "the user's");

    let at = end_of_first_turn(&omp);
    let id = omp.run(["fork", "--at", &at, "--worktree", "w"]).ok().stdout;
    let (id, root) = (id.trim(), root(&omp, "w"));
    let read = |path| read_to_string(root.join(path)).unwrap();
    assert_eq!([read("b"), read("gone"), read(".env")], ["first", "here", "A=1\n"]);
    assert_eq!(omp.git(["-C", root.to_str().unwrap(), "status", "--short"]), "?? b\n?? gone\n");
    assert_eq!(omp.git(["rev-parse", "omp/w"]), start);
    assert_says(&omp.run(["undo", id, "--yes"]).ok().stderr, "nothing to undo");

    omp.model.then([write("b", "other"), says("Three.")]);
    omp.run(["--resume", id, "-p", "three"]).ok();
    let said = omp.last_request().user_messages().join("\n");
    assert!(said.contains(root.to_str().unwrap()) && !said.contains("\ntwo"), "{said}");
    assert_eq!([read("b"), omp.read("b")], ["other", "second"]);
    omp.run(["replay", id, "--verify"]).ok();
}

#[test]
fn a_fork_goes_back_over_what_later_sessions_changed() {
    let omp = project();
    omp.model.then([says("One."), write("b", "later"), says("Two.")]);
    omp.prompt("one");
    let (id, at) = (omp.events()[0]["id"].as_str().unwrap().to_owned(), end_of_first_turn(&omp));
    omp.prompt("two");
    assert_says(&omp.run(["fork", "--at", &at, "--worktree", &id]).ok().stderr, "as they are now");
    assert!(omp.path("b").exists() && !roots(&omp)[0].join("b").exists());
}

#[test]
fn a_fork_is_refused_where_no_snapshot_tells_the_files() {
    let omp = project().with_config("undo:\n  enabled: false\n");
    omp.model.then([write("b", "first"), says("One.")]);
    omp.prompt("one");
    assert_says(&omp.run(["fork", "--at", "1", "--worktree"]).exits(1).stderr, "no snapshot");
    assert!(roots(&omp).is_empty());
}

#[test]
fn a_rerun_tries_each_model_at_once_from_the_files_before_the_turn() {
    let prices = json!({"cost": {"input": 1, "output": 0, "cacheRead": 0, "cacheWrite": 0}});
    let omp = project().with_models(prices);
    omp.model.then([says("Hello.").tokens(9_000, 0), bash("echo first >> answer"), says("Done.")]);
    omp.prompt("hello");
    omp.prompt_again("answer");
    let [first, second] = [Protocol::ALL[0], Protocol::ALL[1]];
    let gates = [Gate::new(), Gate::new()];
    let waits = gates.clone();
    omp.model.respond_with(move |request| {
        let (word, gate) = if request.protocol == first { ("right", 0) } else { ("wrong", 1) };
        Some(if request.tool_results().is_empty() {
            bash(&format!("echo {word} >> answer")).tokens(1_000, 0)
        } else {
            says("Done.").waits(&waits[gate]).tokens(2_000, 0)
        })
    });
    let models = [first.model(), second.model()];
    let check = "cat answer; echo x | tee report >> answer; grep -q right answer";
    let rerun = ["rerun", "--model", &models[0], &models[1], "--check", check];
    let running = omp.spawn(rerun.into_iter().chain(["--json"]));
    for gate in &gates {
        gate.wait_until_reached();
    }
    for gate in &gates {
        gate.open();
    }
    let rows = running.wait().ok().json();
    assert_eq!(rows[0]["check"], json!({"passed": true, "exit_code": 0, "output": "right"}));
    assert_eq!(rows[1]["check"], json!({"passed": false, "exit_code": 1, "output": "wrong"}));
    assert_eq!(rows[0]["spent"]["tokens"]["input"], 3_000);
    assert_eq!(omp.read("answer"), "first\n");

    let table = omp.run(rerun).ok();
    let words = table.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_says(&words, "turn done done done check not run passed failed (exit 1) time");
    assert_says(
        &words,
        "$0.0030 $0.0030 changes 1 file +1 -0 1 file +1 -0 1 file +1 -0 answer +1 -0 +1 -0 +1 -0",
    );
    assert_says(&words, "worktree (the first run)");
    let undo = table.stderr.split("`omp undo ").nth(1).unwrap().split('`').next().unwrap();
    omp.run(["undo", "--yes"].into_iter().chain(undo.split(' '))).ok();
    omp.run(["merge", rows[0]["worktree"].as_str().unwrap(), "--yes"]).ok();
    assert_eq!(omp.read("answer"), "right\n");
    assert!(!omp.path("report").exists());
}

#[test]
fn a_rerun_that_cannot_succeed_says_why() {
    let (omp, model) = (project(), Protocol::Chat.model());
    omp.model.then([says("One."), says("Two."), refuses(400, "not today")]);
    omp.prompt("one");
    omp.prompt_again("two");
    assert_says(&omp.run(["rerun", "--model", &model, "--check", ""]).exits(2).stderr, "--check");
    assert_says(&omp.run(["rerun", "--model", &model, "nope"]).exits(2).stderr, "nope");
    assert_says(&omp.run(["rerun", "--at", "1", "--model", &model]).exits(1).stderr, "no turn");
    assert!(roots(&omp).is_empty());
    let at = end_of_first_turn(&omp);
    assert_says(&omp.run(["rerun", "--at", &at, "--model", &model]).exits(1).stdout, "not today");
    assert!(omp.last_request().user_messages().last().unwrap().ends_with("one"));
}
