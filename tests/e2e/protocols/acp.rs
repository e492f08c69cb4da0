//! `omp acp`, spoken to line by line.

use omp_test_support::{Running, Scenario, Value, calls, json, says, thinks, wait_until};

use crate::helpers::calls::assert_says;
use crate::{mcp, scenario};

struct Editor {
    omp: Running,
    requests: u64,
}

impl Editor {
    fn start(omp: &Scenario) -> Self {
        Self::offering(omp, json!({}))
    }

    fn offering(omp: &Scenario, capabilities: Value) -> Self {
        let mut editor = Self { omp: omp.converse(["acp"]), requests: 0 };
        let agent = editor
            .ask("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
        assert_eq!(agent["result"]["agentCapabilities"]["loadSession"], true);
        editor
    }

    fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.omp.send(
            json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}),
        );
        self.requests
    }

    fn response(&self, id: u64) -> Value {
        self.omp.until_event(|message| message["id"] == id && message["method"].is_null())
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.response(id)
    }

    fn open(&mut self, cwd: &std::path::Path, servers: Value) -> Value {
        self.ask("session/new", json!({"cwd": cwd, "mcpServers": servers}))["result"]["sessionId"]
            .clone()
    }

    fn prompt(&mut self, session: &Value, text: &str) -> u64 {
        self.begin(
            "session/prompt",
            json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]}),
        )
    }

    fn turn(&mut self, session: &Value, text: &str) {
        let id = self.prompt(session, text);
        assert_eq!(self.response(id)["result"]["stopReason"], "end_turn");
    }

    /// Answers the question that mentions `about`, and returns it.
    fn permit(&mut self, about: &str, mut response: Value) -> Value {
        let asked = self.omp.until_event(|message| {
            message["method"] == "session/request_permission" && message.to_string().contains(about)
        });
        (response["jsonrpc"], response["id"]) = ("2.0".into(), asked["id"].clone());
        self.omp.send(response);
        asked["params"].clone()
    }

    /// Runs a turn, in which `answer` gives the response to each request for a file.
    fn turn_with_files(&mut self, session: &Value, mut answer: impl FnMut(&Value) -> Value) {
        let (turn, mut answered) = (self.prompt(session, "go"), Vec::new());
        loop {
            let message = self.omp.until_event(|it| match it["method"].as_str() {
                Some(method) => method.starts_with("fs/") && !answered.contains(&it["id"]),
                None => it["id"] == turn,
            });
            if message["method"].is_null() {
                return;
            }
            let mut response = answer(&message["params"]);
            (response["jsonrpc"], response["id"]) = ("2.0".into(), message["id"].clone());
            answered.push(message["id"].clone());
            self.omp.send(response);
        }
    }

    fn updates(&self, kind: &str) -> Vec<Value> {
        let updates =
            self.omp.events().into_iter().map(|message| message["params"]["update"].clone());
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn text(&self, kind: &str) -> String {
        self.updates(kind).iter().filter_map(|update| update["content"]["text"].as_str()).collect()
    }
}

fn choose(option: &str) -> Value {
    json!({"result": {"outcome": {"outcome": "selected", "optionId": option}}})
}

#[test]
fn a_turn_streams_thinking_text_and_a_diff_and_a_later_load_shows_the_same() {
    let edit = json!({"path": "a.txt", "edits": [{"old_text": "two", "new_text": "2"}]});
    let read = thinks("I should look first.").calls("read", json!({"path": "a.txt"}));
    let omp = scenario([read, calls("edit", edit), says("It is a digit now, as you asked.")]);
    omp.write("a.txt", "one\ntwo\n");
    let mut editor = Editor::start(&omp);
    let session = editor.open(&omp.project, json!([]));
    editor.turn(&session, "use a digit");
    let diff = json!({"type": "diff", "path": omp.path("a.txt"), "oldText": "one\ntwo\n", "newText": "one\n2\n"});
    let check = |editor: &Editor| {
        assert_eq!(editor.text("agent_thought_chunk"), "I should look first.");
        let said = editor.text("agent_message_chunk");
        assert_says(
            &said,
            "It is a digit now, as you asked.\n\n> **Receipt:** turn 1\n> ```\n> 1 file changed: a.txt",
        );
        let announced = editor.updates("tool_call");
        assert_eq!(
            announced.iter().map(|call| &call["title"]).collect::<Vec<_>>(),
            ["read a.txt", "edit a.txt"]
        );
        let last = editor.updates("tool_call_update").pop().unwrap_or(announced[1].clone());
        assert_eq!((&last["status"], &last["content"][0]), (&json!("completed"), &diff));
        assert_eq!(last["locations"], json!([{"path": omp.path("a.txt"), "line": 2}]));
    };
    check(&editor);
    assert_eq!(editor.text("user_message_chunk"), "");
    editor.omp.wait().ok();

    let mut editor = Editor::start(&omp);
    let listed = editor.ask("session/list", json!({"cwd": omp.project}));
    assert_eq!(listed["result"]["sessions"][0]["sessionId"], session);
    editor.ask("session/load", json!({"sessionId": session, "cwd": omp.project, "mcpServers": []}));
    check(&editor);
    assert_eq!(editor.text("user_message_chunk"), "use a digit");
}

#[test]
fn a_command_is_asked_about_until_the_mode_says_otherwise_and_an_error_is_a_refusal() {
    let touch = |name: &str| calls("bash", json!({"command": format!("touch {name}")}));
    let omp =
        scenario([touch("allowed"), touch("failed"), says("one"), touch("unasked"), says("two")]);
    let mut editor = Editor::start(&omp);
    let session = editor.open(&omp.project, json!([]));
    let turn = editor.prompt(&session, "go");
    editor.permit("touch allowed", choose("once"));
    editor.permit("touch failed", json!({"error": {"code": -32603, "message": "no dialog"}}));
    editor.response(turn);
    let mut set =
        |mode| editor.ask("session/set_mode", json!({"sessionId": session, "modeId": mode}));
    assert_eq!(set("reckless")["error"]["code"], -32602);
    assert!(set("yolo")["error"].is_null());
    editor.turn(&session, "again");
    assert_eq!(
        ["allowed", "failed", "unasked"].map(|it| omp.path(it).exists()),
        [true, false, true]
    );
    assert!(omp.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
    assert!(!omp.home.join(".omp/config.yml").exists());
}

#[test]
fn sessions_in_one_process_have_their_own_folders_and_turns() {
    let write = calls("write", json!({"path": "made.txt", "content": "here"}));
    let omp =
        scenario([says("Thinking about").stalls(), write, says("made")]).with_file("other/a", "");
    let mut editor = Editor::start(&omp);
    let [first, second] =
        [omp.project.clone(), omp.path("other")].map(|cwd| editor.open(&cwd, json!([])));
    let stalled = editor.prompt(&first, "wait");
    omp.model.until_request(1);
    editor.turn(&second, "make it");
    assert!(omp.path("other/made.txt").exists() && !omp.path("made.txt").exists());
    editor.omp.send(
        json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": first}}),
    );
    assert_eq!(editor.response(stalled)["result"]["stopReason"], "cancelled");
}

#[test]
fn the_editors_mcp_server_is_used_shown_in_full_when_asked_about_and_ends_with_its_session() {
    let omp = scenario([calls("mcp__db_echo", json!({"text": "all of it"})), says("done")])
        .with_config("tools: {approvalMode: always-ask}");
    let mut entry = mcp::server("db");
    (entry["name"], entry["env"]) = ("db".into(), json!([{"name": "A", "value": "b"}]));
    let mut editor = Editor::start(&omp);
    let session = editor.open(&omp.project, json!([entry]));
    wait_until("the commands", || {
        json!(editor.updates("available_commands_update")).to_string().contains("db:greet")
    });
    let turn = editor.prompt(&session, "/db:greet Ada");
    let asked = editor.permit("mcp__db_echo", choose("once"))["toolCall"]["content"].to_string();
    assert_says(&asked, r"Server:\n```\ndb");
    assert_says(&asked, "all of it");
    editor.response(turn);
    assert_eq!(omp.last_request().user_messages(), ["@how.txt for Ada."]);
    assert_eq!(omp.last_request().tool_results(), [r#"echo {"text": "all of it"}"#]);
    editor.ask("session/close", json!({"sessionId": session}));
    assert_eq!(mcp::alive(&omp, "db"), 0);
}

#[test]
fn mentions_bring_their_files_and_the_model_can_be_changed() {
    let omp = scenario([says("seen")]).with_file("my notes.md", "on disk");
    let mut editor = Editor::start(&omp);
    let session = editor.open(&omp.project, json!([]));
    let choice = json!({"sessionId": session, "configId": "model", "value": "scripted/messages"});
    let options = editor.ask("session/set_config_option", choice);
    assert_eq!(options["result"]["configOptions"][1]["currentValue"], "scripted/messages");
    let uri = |name: &str| format!("file://{}/{name}", omp.project.display());
    let prompt = json!([
        {"type": "text", "text": "compare "},
        {"type": "resource_link", "name": "notes", "uri": uri("my%20notes.md")},
        {"type": "resource", "resource": {"uri": uri("b.rs#L1:2"), "text": "not saved yet"}},
    ]);
    editor.ask("session/prompt", json!({"sessionId": session, "prompt": prompt}));
    let said = omp.last_request().user_messages().concat();
    for wanted in ["compare `my notes.md` `b.rs#L1:2`", "on disk", "not saved yet"] {
        assert_says(&said, wanted);
    }
}

#[test]
fn a_bad_request_gets_an_error_that_names_the_cause_and_the_connection_goes_on() {
    let omp = scenario([omp_test_support::refuses(400, "that will not do")]);
    let mut editor = Editor::start(&omp);
    editor.omp.send("not json");
    let session = editor.open(&omp.project, json!([]));
    let hello = json!([{"type": "text", "text": "hello"}]);
    for (method, params, cause) in [
        ("session/new", json!({"cwd": "here", "mcpServers": []}), "must be absolute"),
        ("session/new", json!({"cwd": omp.path("gone"), "mcpServers": []}), "cannot work in"),
        ("session/new", json!({}), "Invalid params"),
        (
            "session/load",
            json!({"sessionId": "nope", "cwd": omp.project, "mcpServers": []}),
            "nope",
        ),
        ("session/prompt", json!({"sessionId": "nope", "prompt": hello}), "is not open"),
        ("session/prompt", json!({"sessionId": session, "prompt": []}), "the message is empty"),
        ("session/prompt", json!({"sessionId": session, "prompt": hello}), "that will not do"),
        ("session/fly", json!({}), "Method not found"),
    ] {
        assert_says(&editor.ask(method, params)["error"]["message"].to_string(), cause);
    }
    editor.omp.wait().ok();
}

#[test]
fn the_models_question_offers_its_options_and_its_todo_list_is_the_plan() {
    let question = json!({"questions": [{"question": "Which one?", "options": ["red", "blue"]}]});
    let todo = json!({"items": [{"text": "Paint it", "status": "in_progress"}]});
    let done = json!({"items": [{"text": "Paint it", "status": "done"}]});
    let omp =
        scenario([calls("todo", todo).calls("ask", question), calls("todo", done), says("ok")]);
    let mut editor = Editor::start(&omp);
    let session = editor.open(&omp.project, json!([]));
    let turn = editor.prompt(&session, "go");
    let asked = editor.permit("Which one?", choose("reply:blue"));
    assert_eq!(asked["options"][1]["optionId"], "reply:blue");
    editor.response(turn);
    assert_says(&omp.last_request().tool_results()[1], "A: blue");
    let plans = editor.updates("plan");
    let statuses: Vec<_> = plans.iter().map(|plan| &plan["entries"][0]["status"]).collect();
    assert_eq!(statuses, ["in_progress", "completed"]);
}

#[test]
fn the_list_of_sessions_leaves_out_subagents() {
    let omp = scenario([crate::subagents::tasks(["child"]), says("Reported."), says("Done.")]);
    omp.prompt("the whole job");
    let listed = Editor::start(&omp).ask("session/list", json!({}));
    assert_eq!(listed["result"]["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn changes_go_through_an_editor_that_offers_it_and_spare_what_is_unsaved() {
    let edit = |path| json!({"path": path, "edits": [{"old_text": "old", "new_text": "new"}]});
    let part = |path| format!("*** Update File: {path}\n@@\n-old\n+new\n");
    let patch = format!("*** Begin Patch\n{}{}*** End Patch", part("first"), part("refused"));
    let work = calls("edit", edit("saved"))
        .calls("edit", edit("buffered"))
        .calls("edit", edit("unsaved"))
        .calls("edit", edit("marked"))
        .calls("write", json!({"path": "deep/made", "content": "new\n"}))
        .calls("apply_patch", json!({"input": patch}));
    let omp = scenario([work, says("done")]).with_file("marked", "\u{feff}old\n");
    for name in ["saved", "buffered", "unsaved", "first", "refused"] {
        omp.write(name, "old\n");
    }
    let fs = json!({"fs": {"readTextFile": true, "writeTextFile": true}});
    let mut editor = Editor::offering(&omp, fs);
    let link = omp.home.join("link");
    std::os::unix::fs::symlink(&omp.project, &link).unwrap();
    let (session, mut written) = (editor.open(&link, json!([])), Vec::new());
    editor.turn_with_files(&session, |request| {
        let path = std::path::Path::new(request["path"].as_str().unwrap());
        match (path.strip_prefix(&link).unwrap().to_str().unwrap(), request["content"].as_str()) {
            ("unsaved", None) => json!({"result": {"content": "old\nbeing typed\n"}}),
            (name, None) => json!({"result": {"content": omp.read(name)}}),
            ("refused", _) => json!({"error": {"code": -32603, "message": "not this one"}}),
            (name, Some(text)) => {
                written.push((name.to_owned(), std::fs::read_to_string(path).unwrap_or_default()));
                if name != "buffered" {
                    std::fs::write(path, text).unwrap();
                }
                json!({"result": null})
            }
        }
    });
    let results = omp.last_request().tool_results();
    assert_says(&results[2], "unsaved changes in the user's editor");
    assert_says(&results[5], "not this one");
    let before = [("saved", "old\n"), ("buffered", "old\n"), ("deep/made", ""), ("first", "old\n")];
    assert_eq!(written, before.map(|(name, text)| (name.to_owned(), text.to_owned())));
    assert_eq!(["saved", "buffered", "deep/made"].map(|it| omp.read(it)), ["new\n"; 3]);
    assert_eq!(["unsaved", "first", "refused"].map(|it| omp.read(it)), ["old\n"; 3]);
    assert_eq!(omp.read("marked"), "\u{feff}new\n");
}

#[test]
fn omps_own_commands_work_and_yield_to_the_users() {
    let write = calls("write", json!({"path": "a.txt", "content": "hi\n"}));
    let omp = scenario([
        write,
        says("Written."),
        says("Mine."),
        says("A plan."),
        says("Done."),
        says("A summary."),
    ])
    .in_repository();
    omp.write_home(".omp/commands/mcp.md", "My own command.");
    let mut editor = Editor::start(&omp);
    let session = editor.open(&omp.project, json!([]));
    for text in ["write it", "/diff"] {
        editor.turn(&session, text);
    }
    let undo = editor.prompt(&session, "/undo");
    editor.permit("Undo the turn", choose("undo"));
    assert_eq!(editor.response(undo)["result"]["stopReason"], "end_turn");
    assert_says(&editor.text("agent_message_chunk"), "\n+hi\n");
    assert!(!omp.path("a.txt").exists() && omp.requests().len() == 2);
    for (typed, sent) in
        [("/mcp", "My own command."), ("/plan a shed", "a shed"), ("/plan accept", "Carry out")]
    {
        editor.turn(&session, typed);
        assert_says(&omp.last_request().user_messages().concat(), sent);
    }
    editor.turn(&session, "/compact the shed");
    assert_says(&editor.text("agent_message_chunk"), "The conversation was compacted.");
    assert!(!omp.last_request().raw().contains("/compact"));
    let offered = json!(editor.updates("available_commands_update")).to_string();
    assert_eq!(["\"mcp\"", "\"compact\""].map(|name| offered.matches(name).count()), [1, 1]);
}

#[test]
fn an_undo_is_shown_first_and_changes_nothing_if_it_is_refused_or_cancelled() {
    let write = calls("write", json!({"path": "a.txt", "content": "hi\n"}));
    let omp = scenario([write, says("Written.")]).in_repository();
    let mut editor = Editor::start(&omp);
    let session = editor.open(&omp.project, json!([]));
    editor.turn(&session, "write it");
    let refused = editor.prompt(&session, "/undo");
    let asked = editor.permit("Undo the turn", choose("keep"));
    assert_says(&asked["toolCall"]["content"].to_string(), "a.txt");
    assert_eq!(editor.response(refused)["result"]["stopReason"], "cancelled");

    let cancelled = editor.prompt(&session, "/undo");
    let cancel = json!({"sessionId": session});
    editor.omp.send(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": cancel}));
    assert_eq!(editor.response(cancelled)["result"]["stopReason"], "cancelled");
    assert_eq!(omp.read("a.txt"), "hi\n");
}

#[test]
fn a_missing_key_has_the_editor_offer_to_sign_in() {
    let omp = scenario([]).with_config("modelRoles.default: anthropic/claude-opus-4-5");
    let mut editor = Editor::offering(&omp, json!({"auth": {"terminal": true}}));
    let method = &editor.response(1)["result"]["authMethods"][0];
    assert_eq!((&method["type"], &method["args"]), (&json!("terminal"), &json!(["--login"])));
    let refusal = editor.ask("session/new", json!({"cwd": omp.project, "mcpServers": []}));
    assert_eq!(refusal["error"]["code"], -32000, "{refusal}");
    let login = json!({"methodId": "login"});
    assert_eq!(editor.ask("authenticate", login.clone())["error"]["code"], -32000);
    omp.write_home(".omp/config.yml", "");
    assert_eq!(editor.ask("authenticate", login)["result"], json!({}));
}
