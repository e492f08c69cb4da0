//! The requests that have a result: undo, the expansion of a prompt, and queries.

use omp_test_support::{Running, Scenario, Value, json, says};

use super::rpc::{Client, RPC, ask, folder_of, turn};
use crate::helpers::calls::bash;
use crate::scenario;

/// A session whose one turn has changed both files.
fn after_a_change() -> (Scenario, Running) {
    let omp = scenario([bash("echo x > a.txt; echo x > b.txt"), says("Changed.")])
        .with_file("a.txt", "one\n")
        .with_file("b.txt", "two\n");
    let mut running = omp.converse(["--mode", "rpc", "--yolo"]);
    turn(&mut running, "change");
    (omp, running)
}

fn undo_of_preview(running: &mut Running) -> Value {
    let preview = ask(running, json!({"type": "preview_undo"}));
    json!({"type": "undo", "basis": preview["result"]["basis"]})
}

fn files(omp: &Scenario) -> [String; 2] {
    ["a.txt", "b.txt"].map(|path| omp.read(path))
}

fn result_of(client: &mut Client, request: Value) -> Value {
    client.send(request);
    let mut response = client.until("response");
    assert_eq!(response["ok"], true, "{response}");
    response["result"].take()
}

#[test]
fn undo_puts_back_what_its_preview_showed() {
    let (omp, mut running) = after_a_change();
    let undo = undo_of_preview(&mut running);
    assert_eq!(files(&omp), ["x\n", "x\n"]);
    let restored = ask(&mut running, undo)["result"].take();
    assert_eq!(restored, json!({"extent": {"files": 2, "git": false}, "failures": []}));
    assert_eq!(files(&omp), ["one\n", "two\n"]);
}

#[test]
fn even_a_forced_undo_spares_a_file_that_changed_since_the_preview() {
    let (omp, mut running) = after_a_change();
    let mut undo = undo_of_preview(&mut running);
    undo["force"] = true.into();
    omp.write("b.txt", "mine\n");
    let failures = ask(&mut running, undo)["result"]["failures"].take();
    assert_eq!(failures, json!(["b.txt: it has changed since the preview"]));
    assert_eq!(files(&omp), ["one\n", "mine\n"]);
}

#[test]
fn undo_refuses_a_preview_from_before_the_last_change() {
    let (omp, mut running) = after_a_change();
    let undo = undo_of_preview(&mut running);
    omp.model.then([bash("echo y > a.txt"), says("Again.")]);
    turn(&mut running, "again");
    assert_eq!(ask(&mut running, undo)["ok"], false);
    assert_eq!(files(&omp), ["y\n", "x\n"]);
}

#[test]
fn a_log_that_ends_in_mid_undo_is_enough_to_reverse_it() {
    let (omp, mut running) = after_a_change();
    let undo = undo_of_preview(&mut running);
    ask(&mut running, undo);
    let started = running.until("restore_started")["seq"].to_string();
    running.wait().ok();
    let whole = omp.events()[0]["id"].as_str().unwrap().to_owned();
    let cut_off = omp.run(["fork", &whole, "--at", &started]).ok().stdout;
    omp.run(["sessions", "rm", &whole, "--yes"]).ok();
    omp.run(["undo", cut_off.trim(), "--force", "--yes"]).ok();
    assert_eq!(files(&omp), ["x\n", "x\n"]);
}

#[test]
fn a_client_of_the_socket_can_list_and_submit_the_owners_commands() {
    let omp = scenario([says("Hello."), says("Greeted.")]).with_file("a.txt", "one");
    omp.write_home(".omp/commands/greet.md", "Greet $1");
    let mut owner = omp.converse(RPC);
    turn(&mut owner, "hello");
    let mut client = Client::connect(&folder_of(&omp, &owner));
    assert_eq!(result_of(&mut client, json!({"type": "list_commands"}))[0]["name"], "greet");
    let unknown = json!({"type": "submit", "text": "/nothing", "slash": "command"});
    assert_eq!(result_of(&mut client, unknown), "no_such_command");

    client.send(json!({"type": "submit", "text": "/greet @a.txt", "mentions": true}));
    let message = client.until("message_added")["message"].take();
    assert_eq!(message["text"], "Greet @a.txt");
    assert_eq!(message["attachments"], json!([{"path": "a.txt", "text": "one"}]));
}

#[test]
fn reload_takes_up_a_setting_that_another_process_saved() {
    let omp = scenario([]);
    let mut running = omp.converse(RPC);
    let threshold = json!({"type": "get_compaction_threshold"});
    assert!(ask(&mut running, threshold.clone())["result"].is_u64());
    omp.run(["config", "set", "compaction.enabled", "false"]).ok();
    ask(&mut running, json!({"type": "reload"}));
    let response = ask(&mut running, threshold);
    assert_eq!((&response["ok"], &response["result"]), (&json!(true), &Value::Null));
}

#[test]
fn an_attached_terminal_shows_the_owners_mcp_servers() {
    let omp = scenario([says("Hello.")]);
    let servers = json!({"mcpServers": {"resting": {"command": "cat", "enabled": false}}});
    omp.write_home(".omp/mcp.json", servers.to_string());
    let mut owner = omp.converse(RPC);
    turn(&mut owner, "hello");
    omp.terminal(["attach"]).until("Hello.").enter("/mcp").until("resting  disabled");
}

#[test]
fn reload_never_lifts_the_sandbox() {
    let omp = scenario([says("Hello."), says("Again.")])
        .with_file(".omp/config.yml", "tools.sandbox: workspace");
    let mut running = omp.converse(RPC);
    turn(&mut running, "hello");
    omp.write(".omp/config.yml", "");
    assert_eq!(ask(&mut running, json!({"type": "reload"}))["ok"], true);
    turn(&mut running, "again");
    let client = Client::connect(&folder_of(&omp, &running));
    assert_eq!(json!(client.state.safeguards.sandbox), "workspace");
}

#[test]
fn cancel_does_not_wait_behind_a_prompt_for_a_silent_mcp_server() {
    let omp = scenario([says("Hello."), says("Busy").stalls()]);
    let mut owner = omp.converse(RPC);
    turn(&mut owner, "hello");
    let mut client = Client::connect(&folder_of(&omp, &owner));
    result_of(&mut client, json!({"type": "prompt", "text": "work"}));
    client.until("request_started");
    let silent = json!({"command": "sh", "args": ["-c", "cat > /dev/null"], "timeout": 0});
    omp.write_home(".omp/mcp.json", json!({"mcpServers": {"silent": silent}}).to_string());

    client.send(json!({"type": "submit", "text": "/silent:prompt"}));
    client.send(json!({"type": "cancel"}));
    assert_eq!(client.until("response")["error"]["kind"], "interrupted");
    assert_eq!(client.until("turn_ended")["end"]["outcome"], "cancelled");
}

#[test]
fn a_resumed_session_keeps_the_cost_of_a_side_question_with_no_prompt() {
    let omp = scenario([says("Hello."), says("An aside.").tokens(700, 9)]);
    omp.prompt("hello");
    let mut running = omp.converse(["--mode", "rpc", "--continue"]);
    let answer = ask(&mut running, json!({"type": "ask_aside", "question": "why?"}));
    assert_eq!(answer["result"], "An aside.");
    running.wait().ok();
    assert_eq!(omp.events_of("cost_added")[0]["cost"]["spent"]["tokens"]["input"], 700);
}
