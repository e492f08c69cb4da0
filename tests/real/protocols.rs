//! MCP and ACP, against the packages that their makers publish.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use omp_test_support::{Running, Scenario, Value, calls, json, says, thinks, wait_until};

use crate::{file, free_port, installed, python_with, scenario, succeed};

/// A copy of `tests/real/node`, with its packages installed.
static NODE: LazyLock<PathBuf> = LazyLock::new(|| {
    let copy_into = |folder: &Path| {
        std::fs::create_dir_all(folder).unwrap();
        for entry in std::fs::read_dir(file("node")).unwrap().map(Result::unwrap) {
            std::fs::copy(entry.path(), folder.join(entry.file_name())).unwrap();
        }
    };
    let folder = installed("node", include_str!("node/package-lock.json"), |folder| {
        copy_into(folder);
        let install = ["ci", "--ignore-scripts", "--no-audit", "--no-fund"];
        succeed(Command::new("npm").args(install).current_dir(folder));
    });
    // The scripts may have changed since.
    copy_into(&folder);
    folder
});

fn script(server: &str) -> PathBuf {
    NODE.join(format!("node_modules/@modelcontextprotocol/server-{server}/dist/index.js"))
}

fn configure(omp: &Scenario, name: &str, entry: Value) {
    omp.write_home(".omp/mcp.json", json!({"mcpServers": {name: entry}}).to_string());
}

fn listen(omp: &Scenario, port: u16, transport: &str) -> Running {
    let mut node = omp.program("node");
    node.arg("--import").args([NODE.join("loopback.js"), script("everything")]).arg(transport);
    let server = omp.start(node.env("PORT", port.to_string()));
    wait_until("the server to listen", || server.stderr().contains(&format!("port {port}")));
    server
}

fn use_everything(omp: &Scenario) {
    let text = "demo://resource/dynamic/text/7";
    let work = calls("mcp__all_get_sum", json!({"a": 2, "b": 40}))
        .calls("mcp__all_get_sum", json!({"a": "two"}))
        .calls("mcp__all_get_structured_content", json!({"location": "Chicago"}))
        .calls("mcp__all_trigger_long_running_operation", json!({"duration": 1, "steps": 4}))
        .calls("mcp", json!({"action": "resources", "server": "all"}))
        .calls("mcp", json!({"action": "read", "server": "all", "uri": text}))
        .calls("mcp", json!({"action": "call", "tool": "mcp__all_get_tiny_image"}));
    omp.model.then([work, says("done")]);
    let run = omp.run(["-p", "/all:args-prompt Oslo"]).ok();
    assert_eq!(run.stderr, "");
    let request = omp.last_request();
    assert_eq!(request.user_messages()[0], "What's weather in Oslo?");
    let wanted =
        ["42", "validation", "humidity", "completed", "{resourceId}", "Resource 7", "logo"];
    assert_eq!(request.tool_results().len(), wanted.len());
    for (result, wanted) in request.tool_results().iter().zip(wanted) {
        assert!(result.contains(wanted), "{wanted:?} is not in {result:?}");
    }
    assert!(request.raw().contains("data:image/png;base64"));
    assert!(request.extends(&omp.requests()[0]));
    assert!(!omp.events_of("call_progressed").is_empty());
}

#[test]
fn the_everything_server_works_over_stdio() {
    let omp = scenario([]);
    configure(&omp, "all", json!({"command": "node", "args": [script("everything"), "stdio"]}));
    use_everything(&omp);
}

#[test]
fn the_everything_server_works_over_http() {
    let (omp, port) = (scenario([]), free_port());
    let _server = listen(&omp, port, "streamableHttp");
    configure(&omp, "all", json!({"url": format!("http://127.0.0.1:{port}/mcp")}));
    use_everything(&omp);
}

#[test]
fn the_everything_server_works_over_sse() {
    let (omp, port) = (scenario([]), free_port());
    let _server = listen(&omp, port, "sse");
    configure(&omp, "all", json!({"type": "sse", "url": format!("http://127.0.0.1:{port}/sse")}));
    use_everything(&omp);
}

#[test]
fn the_python_sdk_works_over_sse_and_with_no_handshake() {
    let python = python_with("mcp", "servers/mcp-requirements.txt").join("bin/python");
    for path in ["sse", "mcp"] {
        let (omp, port) = (scenario([]), free_port());
        let mut command = omp.program(python.to_str().unwrap());
        let server =
            omp.start(command.arg(file("servers/mcp_server.py")).args([path, &port.to_string()]));
        wait_until("the server to listen", || server.stderr().contains("Uvicorn running"));
        configure(&omp, "py", json!({"url": format!("http://127.0.0.1:{port}/{path}")}));
        omp.model.then([calls("mcp__py_words", json!({"text": "a b"})), says("done")]);
        assert_eq!(omp.run(["-p", "go"]).ok().stderr, "");
        assert_eq!(omp.last_request().tool_results(), ["a\nb"]);
    }
}

#[test]
fn the_filesystem_server_gets_the_workspace_if_it_is_given_no_folder() {
    let omp = scenario([]).with_file("a.txt", "hello");
    configure(&omp, "files", json!({"command": "node", "args": [script("filesystem")]}));
    let read = calls("mcp__files_read_text_file", json!({"path": omp.path("a.txt")}));
    // The server asks for the roots only after the handshake, and does not wait for them.
    omp.model.then([calls("bash", json!({"command": "sleep 1"})), read, says("done")]);
    omp.prompt("go");
    assert_eq!(omp.last_request().tool_results().last().unwrap(), "hello");
}

#[test]
fn a_call_reaches_an_http_server_that_has_restarted() {
    let gate = omp_test_support::Gate::new();
    let echo = says("Calling.").waits(&gate).calls("mcp__all_echo", json!({"message": "again"}));
    let (omp, port) = (scenario([echo, says("done")]), free_port());
    let server = listen(&omp, port, "streamableHttp");
    configure(&omp, "all", json!({"url": format!("http://127.0.0.1:{port}/mcp")}));
    let running = omp.spawn(["-p", "go"]);
    gate.wait_until_reached();
    server.kill();
    let _server = listen(&omp, port, "streamableHttp");
    gate.open();
    running.wait().ok();
    assert_eq!(omp.last_request().tool_results(), ["Echo: again"]);
}

#[test]
fn the_filesystem_server_writes_and_reads_within_its_folder() {
    let omp = scenario([]).with_file("shared/a.txt", "hello").with_file("private.txt", "hidden");
    let script = script("filesystem");
    omp.run(["mcp", "add", "files", "--", "node", script.to_str().unwrap(), "shared"]).ok();
    let read = |path| json!({"path": omp.path(path)});
    let work = calls("mcp__files_read_text_file", read("shared/a.txt"))
        .calls("mcp__files_read_text_file", read("private.txt"))
        .calls(
            "mcp__files_write_file",
            json!({"path": omp.path("shared/b.txt"), "content": "new"}),
        );
    omp.model.then([work, says("done")]);
    omp.prompt("go");
    let results = omp.last_request().tool_results();
    assert_eq!(results[0], "hello");
    assert!(results[1].contains("Access denied"), "{results:?}");
    assert_eq!(omp.read("shared/b.txt"), "new");
}

#[test]
fn an_editor_on_the_sdk_permits_a_call_cancels_a_turn_and_loads_the_session() {
    let write =
        thinks("A short one.").calls("write", json!({"path": "note.txt", "content": "hi\n"}));
    let omp = scenario([write, says("Written. "), says("Once. ").stalls(), says("A note.")]);
    let mut node = omp.program("node");
    let run =
        omp.start(node.arg(NODE.join("editor.js")).arg(env!("CARGO_BIN_EXE_omp"))).wait().ok();
    assert_eq!(run.stderr, "", "the SDK reports a message that breaks the schema here");
    let seen = run.json();
    let (first, second) = (&seen["first"], &seen["second"]);
    let text = |run: &Value, kind: &str| -> String {
        let updates =
            run["updates"].as_array().unwrap().iter().filter(|it| it["sessionUpdate"] == kind);
        updates.map(|update| update["content"]["text"].as_str().unwrap()).collect()
    };
    assert_eq!(first["stops"], json!(["end_turn", "cancelled"]));
    assert_eq!(text(first, "agent_thought_chunk"), "A short one.");
    let diff = &first["questions"][0]["toolCall"]["content"][1];
    assert_eq!((&diff["type"], &diff["newText"]), (&json!("diff"), &json!("hi\n")));
    assert_eq!((omp.read("note.txt"), &first["written"]), ("hi\n".into(), &json!(["hi\n"])));

    assert_eq!(text(second, "user_message_chunk"), "write a notetell a long story");
    let said = text(second, "agent_message_chunk");
    assert!(
        said.starts_with("Written. \n\n> **Receipt:**") && said.ends_with("Once. A note."),
        "{said}"
    );
    assert_eq!(
        (&second["stops"], &first["exit"], &second["exit"]),
        (&json!(["end_turn"]), &json!(0), &json!(0))
    );
}
