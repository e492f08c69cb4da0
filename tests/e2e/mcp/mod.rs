//! MCP, against small servers of our own.

mod by_hand;
mod faults;
mod remote;

use omp_test_support::{Gate, Scenario, Value, calls, is_alive, json, says, wait_until};

use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/mcp/server.py");

/// An entry for `server.py`, whose first argument names its log.
pub fn server(arguments: &str) -> Value {
    let arguments: Vec<_> = [SERVER].into_iter().chain(arguments.split(' ')).collect();
    json!({"command": "python3", "args": arguments})
}

fn configure(omp: &Scenario, servers: Value) {
    omp.write_home(".omp/mcp.json", json!({"mcpServers": servers}).to_string());
}

fn with_servers(servers: Value) -> Scenario {
    let omp = scenario([]);
    configure(&omp, servers);
    omp
}

fn heard(omp: &Scenario, name: &str) -> Vec<Value> {
    let log = std::fs::read_to_string(omp.path(format!("{name}.log"))).unwrap_or_default();
    log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn count(omp: &Scenario, name: &str, method: &str) -> usize {
    heard(omp, name).iter().filter(|message| message["method"] == method).count()
}

/// The processes that the server has ever been or started, and that still run.
pub fn alive(omp: &Scenario, name: &str) -> usize {
    let pids = heard(omp, name).into_iter().filter_map(|entry| entry["pid"].as_i64());
    pids.filter(|pid| is_alive(*pid as i32)).count()
}

fn mcp_tools(omp: &Scenario) -> Vec<String> {
    omp.last_request().tool_names().into_iter().filter(|name| name.starts_with("mcp")).collect()
}

#[test]
fn every_page_of_tools_is_listed_and_every_kind_of_result_reaches_the_model() {
    let omp =
        with_servers(json!({"My-DB": server("db --tools echo,data,fail,picture,my_db_Query2")}));
    let [echo, data, failed, query, picture] = omp.results([
        ("mcp__my_db_echo", json!({"text": "hi"})),
        ("mcp__my_db_data", json!({})),
        ("mcp__my_db_fail", json!({})),
        ("mcp__my_db_query2", json!({})),
        ("mcp__my_db_picture", json!({})),
    ]);
    assert_eq!(mcp_tools(&omp).len(), 6);
    assert_eq!(
        [echo, data, query],
        [r#"echo {"text": "hi"}"#, r#"{"rows":42}"#, "my_db_Query2 {}"]
    );
    assert_says(&failed, "no such row");
    assert_eq!(omp.events_of("call_finished")[2]["outcome"], "failed");
    assert_says(&picture, "An image could not be shown");
    assert_eq!(omp.last_request().raw().matches("data:image/png;base64").count(), 1);
    assert_eq!(alive(&omp, "db"), 0);
}

#[test]
fn odd_names_and_schemas_fail_no_request_and_every_tool_can_be_called() {
    let long = "a".repeat(72);
    let tools = format!("db --tools get.row,get_row,{long}1,{long}2,shapeless,unlistable");
    let omp = with_servers(json!({"db": server(&tools)}));
    let call = json!({"action": "call", "tool": "mcp__db_unlistable", "arguments": {"ids[]": "1"}});
    assert_eq!(omp.result("mcp", call), r#"unlistable {"ids[]": "1"}"#);
    let names = mcp_tools(&omp);
    assert_eq!(names.len(), 6, "{names:?}");
    assert!(!omp.requests()[0].raw().contains("ids[]"));
    let mut called: Vec<_> = names[1..].iter().map(|name| omp.result(name, json!({}))).collect();
    called.dedup();
    assert_eq!(called.len(), 5, "{called:?}");
}

#[test]
fn many_tools_are_loaded_on_demand_and_each_call_crosses_the_gate_under_its_own_name() {
    let tools: Vec<_> = (0..60).map(|number| format!("tool{number}")).collect();
    let omp =
        with_servers(json!({"big": server(&format!("big --tools {},wipe", tools.join(",")))}))
            .with_config("tools: {approval: {mcp__big_wipe: deny}}");
    let call =
        |tool: &str| json!({"action": "call", "tool": tool, "arguments": "{\"text\": \"x\"}"});
    let [found, called, denied, not_mcp] = omp.results([
        ("mcp", json!({"action": "search", "query": "tool57"})),
        ("mcp", call("mcp__big_tool57")),
        ("mcp", call("mcp__big_wipe")),
        ("mcp", call("read")),
    ]);
    assert_eq!(mcp_tools(&omp), ["mcp"]);
    assert_says(&found, "mcp__big_tool57: Does tool57.\nArguments: {\"type\":\"object\"");
    assert_eq!(called, r#"tool57 {"text": "x"}"#);
    assert_says(&denied, "`tools.approval.mcp__big_wipe` says so");
    assert_says(&not_mcp, "No MCP server has `read`");
    assert_eq!(count(&omp, "big", "tools/call"), 1);
    assert!(omp.last_request().extends(&omp.requests()[0]));
}

#[test]
fn a_tool_is_write_tier_and_a_restriction_under_its_old_name_still_holds() {
    let omp = with_servers(json!({"s3": server("s3 --tools get2,put2")}))
        .with_config("tools: {approval: {mcp__s_get: deny, mcp__s_put: allow}}");
    omp.model.then([calls("mcp__s3_get2", json!({})).calls("mcp__s3_put2", json!({})), says("no")]);
    omp.run(["--approval-mode", "always-ask", "-p", "go"]).exits(3);
    let results = omp.last_request().tool_results();
    assert_says(&results[0], "`tools.approval.mcp__s_get` says so");
    assert_says(&results[1], "always-ask mode asks before each change");
    assert_eq!(count(&omp, "s3", "tools/call"), 0);
}

#[test]
fn a_resume_keeps_the_tool_list_and_tells_what_has_changed_once_at_the_end() {
    let omp = with_servers(json!({"db": server("db --tools old,same")}));
    omp.model.then([says("one"), says("two"), says("three")]);
    omp.prompt("first");
    omp.prompt_again("second");
    assert_eq!(omp.last_request().user_messages(), ["first", "second"]);
    configure(&omp, json!({"db": server("db --tools new,same")}));
    omp.prompt_again("third");
    let news = omp.last_request().user_messages().pop().unwrap();
    assert_says(
        &news,
        "- db: mcp__db_new\nThese are in your list and no longer exist: mcp__db_old",
    );
    let [old, new] = omp.results([("mcp__db_old", json!({})), ("mcp__db_new", json!({}))]);
    assert_says(&old, "No MCP server has `mcp__db_old` now");
    assert_eq!(new, "new {}");
    assert_eq!(omp.last_request().raw().matches("servers have changed").count(), 1);
    assert!(omp.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
}

#[test]
fn a_late_server_holds_up_no_prompt_and_changes_no_prefix() {
    let omp = with_servers(json!({"slow": server("slow --wait-for go --tools grow")}));
    let grow = json!({"action": "call", "tool": "mcp__slow_grow"});
    omp.model.then([says("First answer."), calls("mcp", grow), says("Second answer.")]);
    let terminal = omp.terminal([]);
    terminal.until("? keys").enter("one").until("First answer.");
    assert_eq!(mcp_tools(&omp), ["mcp"]);
    omp.write("go", "");
    terminal.enter("/slow:nothing").until("there is no command").send("\x03");
    terminal.enter("two").until("Second answer.");
    assert_says(&omp.requests()[1].user_messages().pop().unwrap(), "- slow: mcp__slow_grow");
    assert_eq!(omp.last_request().tool_results(), ["grow {}"]);
    wait_until("the new tool to be known", || {
        terminal.enter("/mcp").until("connected").screen().contains("2 tools")
    });
    assert!(omp.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
}

#[test]
fn an_approval_does_not_wait_behind_a_late_servers_prompt() {
    let omp = with_servers(json!({"slow": server("slow --wait-for go")}));
    let gate = Gate::new();
    let asks = says("Half").waits(&gate).calls("bash", json!({"command": "touch made"}));
    omp.model.then([asks, says("It is made."), says("Hello, Ada.")]);
    let terminal = omp.terminal(["--approval-mode", "write", "make it"]);
    terminal
        .until("Half")
        .send("/slow:greet Ada")
        .until("greet Ada")
        .enter("")
        .until_gone("> /slow");
    gate.open();
    terminal.until("other keys go to the draft").send("y").until("It is made.");
    omp.write("go", "");
    terminal.until("Hello, Ada.");
}

#[test]
fn a_slow_servers_tools_come_from_last_time_and_a_call_waits_for_it() {
    let omp = with_servers(json!({"slow": server("slow --wait-for go")})).with_file("go", "");
    omp.run(["mcp", "test"]).ok();
    std::fs::remove_file(omp.path("go")).unwrap();
    omp.model.then([calls("mcp__slow_echo", json!({})), says("It answered.")]);
    let terminal = omp.terminal([]);
    terminal.until("? keys").enter("go").until("slow_echo");
    assert_eq!(mcp_tools(&omp), ["mcp", "mcp__slow_echo"]);
    omp.write("go", "");
    terminal.until("It answered.");
    assert_eq!(omp.last_request().tool_results(), ["echo {}"]);
}

#[test]
fn a_projects_server_starts_only_as_it_was_trusted() {
    let project = |name: &str| json!({"mcpServers": {"db": server(name)}}).to_string();
    for file in [".mcp.json", ".omp/mcp.json"] {
        let omp = with_servers(json!({"db": server("own")})).with_file(file, project("cloned"));
        omp.model.then([says("one"), says("two"), says("three")]);
        assert_says(&omp.run(["-p", "go"]).ok().stderr, "this project is not trusted");
        omp.run(["mcp", "test"]).ok();
        assert!(heard(&omp, "cloned").is_empty() && !heard(&omp, "own").is_empty());
        omp.run(["trust"]).ok();
        omp.prompt("go");
        assert_eq!(count(&omp, "cloned", "initialize"), 1);
        omp.write(file, project("changed"));
        assert_says(&omp.run(["-p", "go"]).ok().stderr, "has changed since you trusted it");
        assert!(heard(&omp, "changed").is_empty());
    }
}

#[test]
fn a_server_gets_its_own_variables_and_not_omps_keys_and_its_secrets_are_masked() {
    let mut entry = server("db --tools variable");
    entry["env"] = json!({"PLACE": "${CITY:-Oslo}", "DB_TOKEN": "t0ken-of-the-database"});
    let omp =
        with_servers(json!({"db": entry})).with_variable("OPENAI_API_KEY", "sk-0123456789abcdef");
    let [place, key, token] = omp.results(
        ["PLACE", "OPENAI_API_KEY", "DB_TOKEN"].map(|it| ("mcp__db_variable", json!({"text": it}))),
    );
    assert_eq!([place, key], ["Oslo", "unset"]);
    assert!(token != "unset" && !json!(omp.events()).to_string().contains("t0ken"), "{token}");
}

#[test]
fn the_tools_flag_chooses_among_a_servers_tools_or_starts_no_server() {
    let omp = with_servers(json!({"db": server("db --tools a,b")}));
    omp.model.then([says("one"), says("two"), says("three")]);
    omp.run(["--tools", "read", "-p", "go"]).ok();
    assert!(heard(&omp, "db").is_empty());
    omp.run(["--tools", "mcp__db_b", "-p", "go"]).ok();
    assert_eq!(omp.last_request().tool_names(), ["mcp__db_b"]);
    omp.run(["--tools", "mcp", "-p", "go"]).ok();
    assert_eq!(omp.last_request().tool_names(), ["mcp", "mcp__db_a", "mcp__db_b"]);
}

#[test]
fn a_prompt_is_a_slash_command_in_the_terminal_and_headless() {
    let omp = with_servers(json!({"db": server("db")}));
    omp.model.then([says("Hello, Ada."), says("Hello, Grace.")]);
    // The server names this file, and must not get it attached.
    omp.write("how.txt", "private");
    omp.prompt("/db:greet Ada's friend");
    assert_eq!(omp.last_request().user_messages(), ["@how.txt for Ada's friend."]);
    assert_says(&omp.run(["-p", "/db:greet"]).exits(2).stderr, "write it as `/db:greet WHO`");
    let terminal = omp.terminal([]);
    terminal.until("? keys").enter("/mcp reconnect").until("1 prompt");
    terminal.send("/db:gr").until("WHO").enter("eet Grace").until("Hello, Grace.");
    assert_eq!(omp.last_request().user_messages(), ["@how.txt for Grace."]);
}

#[test]
fn a_tilde_in_a_servers_arguments_is_the_home_folder() {
    let omp = with_servers(json!({"db": {"command": "python3", "args": ["~/server.py", "db"]}}));
    omp.write_home("server.py", std::fs::read_to_string(SERVER).unwrap());
    omp.run(["mcp", "test"]).ok();
    assert_ne!(count(&omp, "db", "tools/list"), 0);
}

#[test]
fn write_mode_asks_about_a_tool_that_its_server_marks_as_destructive() {
    let omp = with_servers(json!({"db": server("db --tools echo,drop")}));
    for (mode, status, calls_so_far) in [("write", 3, 1), ("yolo", 0, 3)] {
        let both = calls("mcp__db_echo", json!({})).calls("mcp__db_drop", json!({}));
        omp.model.then([both, says("done")]);
        omp.run(["--approval-mode", mode, "-p", "go"]).exits(status);
        assert_eq!(count(&omp, "db", "tools/call"), calls_so_far);
    }
    assert_says(&omp.requests()[1].tool_results()[1], "`db` marks this tool as destructive");
}
