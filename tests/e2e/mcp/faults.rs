//! Servers that are malformed, slow, endless or crashing, and omp's own end.

use omp_test_support::{Value, calls, json, says, wait_until};
use rustix::process::Signal;

use super::{SERVER, alive, configure, count, heard, server, with_servers};
use crate::helpers::calls::{Calling, assert_says};

fn impatient(mut entry: Value) -> Value {
    entry["timeout"] = 1500.into();
    entry
}

#[test]
fn each_broken_server_or_file_is_named_once_and_the_rest_works() {
    let omp = with_servers(json!({
        "good": server("good --fault banner"),
        "slow": impatient(server("slow --wait-for never")),
        "noisy": impatient(server("noisy --fault endless-output")),
        "crashing": server("crashing --fault crash"),
        "missing": {"command": "no-such-program"},
        "malformed": {"command": "python3", "args": "server.py"},
        "unset": {"url": "${NO_SUCH_URL}/mcp"},
    }));
    omp.write_home(".omp/agent/mcp.json", "{\"mcpServers\": {,}}");
    omp.model.then([calls("mcp__good_echo", json!({})), says("done")]);
    let run = omp.run(["-p", "go"]).ok();
    assert_eq!(omp.last_request().tool_results(), ["echo {}"]);
    insta::assert_snapshot!(run.stderr.replace(omp.home.to_str().unwrap(), "~"), @r"
    warning: ~/.omp/agent/mcp.json is not valid: Unexpected token in object on line 1 column 17; its MCP servers are left out
    warning: MCP server `malformed` in ~/.omp/mcp.json is left out: `args` must be a list of strings
    warning: MCP server `crashing` is not connected: it ended (exit 1) after saying: DATABASE_URL is not set
    warning: MCP server `missing` is not connected: there is no program `no-such-program` to run
    warning: MCP server `noisy` is not connected: it gave no answer in 1.5 s, the limit that its `timeout` sets
    warning: MCP server `slow` is not connected: it gave no answer in 1.5 s, the limit that its `timeout` sets
    warning: MCP server `unset` is not connected: its `url` needs the variable NO_SUCH_URL, which is not set
    ");
    assert_eq!(["good", "slow", "noisy"].map(|name| alive(&omp, name)), [0; 3]);
}

#[test]
fn a_server_whose_list_never_ends_still_gives_its_tools() {
    let omp = with_servers(json!({
        "circle": server("circle --fault same-page"),
        "line": server("line --fault endless-pages"),
    }));
    let tested = omp.run(["mcp", "test"]).ok().stdout;
    assert_says(&tested, "circle is connected: 1 tool, 1 prompt\n");
    assert_says(&tested, "tools, cut from a list that did not end");
    assert_eq!(count(&omp, "circle", "tools/list"), 2);
}

#[test]
fn a_server_that_takes_no_handshake_is_spoken_to_statelessly_and_can_ask_for_roots() {
    let omp = with_servers(json!({"new": server("new --fault stateless --tools where")}));
    let root = omp.result("mcp__new_where", json!({}));
    assert_eq!(root, format!("file://{}", omp.project.display()));
    let call = heard(&omp, "new").into_iter().rfind(|it| it["method"] == "tools/call").unwrap();
    assert_eq!(call["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"], "2026-07-28");
}

#[test]
fn an_editors_variables_are_expanded() {
    let mut entry = server("db --tools variable");
    entry["env"] = json!({"PLACE": "${workspaceFolder}/${env:LEAF}"});
    let omp = with_servers(json!({"db": entry})).with_variable("LEAF", "data");
    let place = omp.result("mcp__db_variable", json!({"text": "PLACE"}));
    assert_eq!(place, omp.path("data").display().to_string());
}

#[test]
fn a_call_that_crashed_its_server_is_not_repeated_and_the_next_finds_a_new_one() {
    let omp = with_servers(json!({"db": server("db --helper --tools crash,echo")}));
    let [crashed, next] = omp.results([("mcp__db_crash", json!({})), ("mcp__db_echo", json!({}))]);
    assert_says(&crashed, "after saying: out of cheese; it may have done the work all the same");
    assert_eq!(next, "echo {}");
    assert_eq!([count(&omp, "db", "tools/call"), count(&omp, "db", "initialize")], [2, 2]);
    assert!(omp.last_request().extends(&omp.requests()[0]));
    assert_eq!(alive(&omp, "db"), 0);
}

#[test]
fn an_answer_over_the_limit_fails_only_its_call() {
    let omp = with_servers(json!({"db": server("db --tools flood,echo")}));
    let [flood, next] = omp.results([("mcp__db_flood", json!({})), ("mcp__db_echo", json!({}))]);
    assert_says(&flood, "over the limit of 16 MiB");
    assert_eq!(next, "echo {}");
}

#[test]
fn cancelling_a_call_tells_the_server() {
    let omp = with_servers(json!({"db": server("db --tools hang")}));
    omp.model.then([calls("mcp__db_hang", json!({}))]);
    omp.run(["mcp", "test"]).ok();
    let terminal = omp.terminal([]);
    terminal.until("? keys").enter("go");
    wait_until("the call", || count(&omp, "db", "tools/call") == 1);
    terminal.escape();
    wait_until("the cancellation", || count(&omp, "db", "notifications/cancelled") == 1);
}

#[test]
fn editing_a_wrapped_server_and_reconnecting_leaves_one_process_tree() {
    let wrapped = |round: usize| {
        let script = format!("python3 '{SERVER}' db --helper --round {round}; sleep 600");
        json!({"db": {"command": "sh", "args": ["-c", script]}})
    };
    let omp = with_servers(wrapped(0));
    let mut terminal = omp.terminal([]);
    for round in 1..=5 {
        wait_until("a connection", || count(&omp, "db", "tools/list") == round);
        configure(&omp, wrapped(round));
        terminal.until("? keys").enter("/mcp reconnect db");
    }
    wait_until("the last connection", || count(&omp, "db", "tools/list") == 6);
    assert_eq!(alive(&omp, "db"), 2);
    terminal.enter("/quit");
    terminal.wait();
    assert_eq!(alive(&omp, "db"), 0);
}

#[test]
fn no_server_outlives_omp() {
    for signal in [Signal::TERM, Signal::HUP, Signal::KILL] {
        let omp = with_servers(json!({"db": server("db --helper --tools hang")}));
        omp.model.then([calls("mcp__db_hang", json!({}))]);
        let running = omp.spawn(["-p", "go"]);
        wait_until("the call", || count(&omp, "db", "tools/call") == 1);
        assert_eq!(alive(&omp, "db"), 2, "{:?}", heard(&omp, "db"));
        running.signal(signal);
        running.wait();
        wait_until("the server and its helper to go", || alive(&omp, "db") == 0);
    }
}
