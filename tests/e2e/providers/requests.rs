//! What a model is sent, on every protocol.

use omp_test_support::Protocol::{self, Chat, Gemini, Messages, Responses};
use omp_test_support::{
    KEY, Request, Said, Value, calls, json, raw, refuses, says, signature_of, thinks,
};

use crate::protocols::rpc::{RPC, ask, turn};
use crate::scenario;

fn read(path: &str) -> Value {
    json!({"path": path})
}

fn thoughts(request: &Request) -> Vec<Said> {
    request.history().into_iter().filter(|said| matches!(said, Said::Thinking { .. })).collect()
}

fn call_ids(request: &Request) -> Vec<String> {
    let history = request.history().into_iter();
    history
        .filter_map(|said| if let Said::Call { id, .. } = said { Some(id) } else { None })
        .collect()
}

#[test]
fn a_command_that_needs_no_model_reaches_no_server() {
    let omp = scenario([]);
    assert_eq!(omp.run(["sessions", "--json"]).ok().json(), json!([]));
    assert!(omp.requests().is_empty() && omp.model.other_requests().is_empty());
}

#[test]
fn each_protocol_carries_a_tool_loop_with_its_own_path_and_key() {
    for (protocol, path, header, key) in [
        (Messages, "/v1/messages", "x-api-key", KEY),
        (Chat, "/v1/chat/completions", "authorization", &format!("Bearer {KEY}")),
        (Responses, "/v1/responses", "authorization", &format!("Bearer {KEY}")),
        (Gemini, "/v1/models/gemini:streamGenerateContent?alt=sse", "x-goog-api-key", KEY),
    ] {
        let omp = scenario([
            thinks("Both.").calls("read", read("a.txt")).calls("read", read("b.txt")),
            says("They say né and 😀.").tokens(500, 20).cached(3_000).in_deltas_of(1),
        ]);
        let omp = omp.speaking(protocol).with_file("a.txt", "né").with_file("b.txt", "😀");
        assert_eq!(omp.prompt("read both"), "They say né and 😀.\n");
        let request = omp.last_request();
        assert_eq!((request.http.path.as_str(), request.header(header)), (path, Some(key)));
        assert!(
            matches!(&request.tool_results()[..], [a, b] if a.contains("né") && b.contains("😀"))
        );
        let usage = &omp.events_of("reply_ended")[1]["usage"];
        assert_eq!(
            *usage,
            json!({"input": 500, "output": 20, "cache_read": 3_000, "cache_write": 0})
        );
    }
}

#[test]
fn thinking_goes_back_as_it_came_after_a_resume() {
    for protocol in [Messages, Responses, Gemini] {
        let (first, second) = ("  First a.\n\n", "\tThen b. ");
        let turn = thinks(first).calls("read", read("a")).thinks(second).calls("read", read("b"));
        let omp = scenario([turn, says("Neither exists."), says("Yes.")]).speaking(protocol);
        omp.prompt("look");
        omp.prompt_again("sure?");
        let history = omp.last_request().history();
        let signed = |text: &str| Said::Thinking {
            text: text.into(),
            signature: Some(signature_of(protocol, text)),
        };
        assert_eq!([&history[1], &history[3]], [&signed(first), &signed(second)]);
        assert!(matches!([&history[2], &history[4]], [Said::Call { .. }, Said::Call { .. }]));
    }
}

#[test]
fn thinking_that_was_interrupted_before_its_signature_is_left_out() {
    for protocol in Protocol::ALL {
        let omp = scenario([thinks("Half a thou").stalls(), says("Fine.")]).speaking(protocol);
        let running = omp.spawn(["-p", "think", "--mode", "json"]);
        running.until("part_extended");
        running.interrupt().exits(130);
        omp.prompt_again("go on");
        let request = omp.last_request();
        assert_eq!(request.user_messages(), ["think", "go on"]);
        assert!(!request.raw().contains("Half a thou"));
    }
}

#[test]
fn refused_reasoning_is_dropped_for_the_session_and_stays_in_the_log() {
    for (protocol, complaint) in [
        (Messages, "Invalid `signature` in `thinking` block"),
        (Responses, "The encrypted content could not be verified"),
        (Gemini, "Corrupted thought signature"),
    ] {
        let script = [
            thinks("Hm.").calls("read", read("a")),
            refuses(400, complaint),
            thinks("So.").says("Done."),
            says("Yes."),
        ];
        let omp = scenario(script).speaking(protocol);
        assert_eq!(omp.prompt("look"), "Done.\n");
        omp.prompt_again("sure?");
        assert_eq!(
            omp.requests().iter().map(|request| thoughts(request).len()).collect::<Vec<_>>(),
            [0, 1, 0, 0]
        );
        assert!(
            omp.events_of("part_ended")[0]["signature"]
                .as_str()
                .unwrap()
                .contains(&signature_of(protocol, "Hm."))
        );
    }
}

#[test]
fn a_conversation_moves_between_providers_with_its_calls() {
    let long = "call|".repeat(20);
    let first = thinks("Mine.").calls_as(&format!("{long}a"), "read", r#"{"path":"a"}"#).calls_as(
        &format!("{long}b"),
        "read",
        r#"{"path":"b"}"#,
    );
    let omp = scenario([first, says("Done.")])
        .with_models(json!({"compat": {"requiresMistralToolIds": true}}));
    omp.run(["-p", "look", "--model", &Responses.model()]).ok();
    for (protocol, calls_so_far) in [(Messages, 2), (Gemini, 3), (Chat, 4)] {
        omp.model.then([thinks("Also mine.").calls("read", read("c")), says("Done.")]);
        let before = omp.requests().len();
        omp.run(["--continue", "-p", "go on", "--model", &protocol.model()]).ok();
        let request = &omp.requests()[before];
        assert_eq!(
            (request.protocol, call_ids(request).len(), thoughts(request)),
            (protocol, calls_so_far, Vec::new())
        );
    }
    let nine_plain = |id: &String| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
    assert!(call_ids(&omp.last_request()).iter().all(nine_plain));
}

#[test]
fn a_write_that_the_output_limit_cut_does_not_run() {
    for protocol in [Messages, Chat, Responses] {
        let cut = says("Writing.")
            .calls_as("w", "write", r#"{"path":"new.txt","content":"half a li"#)
            .cut_by_limit();
        let omp = scenario([cut, says("I see.")]).speaking(protocol);
        omp.run(["-p", "write it"]).ok();
        assert!(!omp.path("new.txt").exists());
        assert!(omp.last_request().tool_results()[0].contains("cut off"));
    }
}

#[test]
fn half_a_surrogate_pair_and_an_empty_id_are_repaired() {
    for protocol in [Messages, Chat, Responses] {
        let odd = says("Writing.")
            .calls_as("", "write", r#"{"path":"a.txt","content":"x\ud83d"}"#)
            .calls_as("", "bash", r#"{"command":"exit 1"}"#);
        let omp = scenario([odd, says("Done.")]).speaking(protocol);
        omp.run(["-p", "go"]).ok();
        assert_eq!(omp.read("a.txt"), "x\u{fffd}");
        let request = omp.last_request();
        assert!(
            matches!(&call_ids(&request)[..], [a, b] if a != b && !a.is_empty() && !b.is_empty())
        );
        assert!(!request.raw().contains("ud83d") && !request.tool_results()[1].trim().is_empty());
    }
}

#[test]
fn two_calls_with_one_index_both_run_though_the_reason_is_stop() {
    let call = |id: &str| {
        let function = json!({"name": "read", "arguments": read(id).to_string()});
        json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": id, "function": function}]}}]})
    };
    let stop = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
    let stream =
        format!("data: {}\n\ndata: {}\n\ndata: {stop}\n\ndata: [DONE]\n\n", call("a"), call("b"));
    let omp =
        scenario([raw(stream), says("Done.")]).with_file("a", "apple").with_file("b", "banana");
    omp.prompt("read both");
    assert!(
        matches!(&omp.last_request().tool_results()[..], [a, b] if a.contains("apple") && b.contains("banana"))
    );
}

#[test]
fn a_prompt_that_the_server_cut_raises_a_warning() {
    let omp = scenario([says("Sure.").tokens(4_096, 2)]);
    let run = omp.run_with_input(["-p", "summarise"], "Many words on a line.\n".repeat(4_000)).ok();
    assert!(run.stderr.contains("may have cut the prompt") && run.stderr.contains("4096"), "{run}");
}

#[test]
fn each_request_extends_the_one_before_and_can_be_rebuilt() {
    for protocol in Protocol::ALL {
        let look = || thinks("Look.").says("Reading.").calls("read", read("a.txt"));
        let omp = scenario([look(), says("One."), look(), says("Two.")])
            .speaking(protocol)
            .with_file("a.txt", "béfore");
        let omp = omp.with_variable("TZ", "<-12>12");
        omp.prompt("first");
        omp.write("a.txt", "after");
        // These two zones never have the same date.
        let omp = omp.with_variable("TZ", "<+14>-14");
        omp.prompt_again("second");
        let requests = omp.requests();
        assert_eq!((requests.len(), omp.events_of("epoch_started").len()), (4, 1));
        for pair in requests.windows(2) {
            assert!(pair[1].extends(&pair[0]), "{}\n{}", pair[0].raw(), pair[1].raw());
        }
        for (request, number) in requests.iter().zip(1..) {
            assert_eq!(
                omp.run(["replay", "last", "--request", &number.to_string()]).ok().stdout,
                request.raw()
            );
        }
    }
}

#[test]
fn a_model_that_takes_a_grammar_writes_cells_as_raw_text() {
    let cells = "*** Cell py\nprint(\"six:\", 2 * 3)\n*** End\n";
    let omp = scenario([calls("eval", json!({"input": cells})), says("Six.")]);
    let omp =
        omp.speaking(Responses).with_models(json!({"compat": {"supportsGrammarTools": true}}));
    omp.run(["-p", "multiply"]).ok();
    let request = omp.last_request();
    let format = &request.tool("eval").unwrap()["format"];
    assert_eq!([&format["syntax"], &format["definition"]], ["lark", omp_engine::cells::GRAMMAR]);
    assert_eq!(request.body["input"][1]["input"], cells);
    assert!(request.tool_results()[0].contains("six: 6"));
}

#[test]
fn after_a_rewind_a_request_is_the_one_before_up_to_that_point() {
    for protocol in Protocol::ALL {
        let look = thinks("Look.").calls("read", read("a"));
        let script = [look, thinks("So.").says("One."), thinks("Hm.").says("Two."), says("Three.")];
        let omp = scenario(script).speaking(protocol);
        let mut running = omp.converse(RPC);
        turn(&mut running, "one");
        let two = turn(&mut running, "dead end");
        ask(&mut running, json!({"type": "rewind", "before": two}));
        turn(&mut running, "new road");
        running.wait().ok();
        let requests = omp.requests();
        assert_eq!(thoughts(&requests[3]).len(), 2);
        assert_eq!(requests[3].raw(), requests[2].raw().replace("dead end", "new road"));
    }
}

#[test]
fn roles_alternate_on_chat_completions_after_a_failed_turn() {
    let omp = scenario([refuses(400, "no"), says("Both.")]);
    omp.run(["-p", "first"]).exits(1);
    omp.prompt_again("second");
    let requests = omp.requests();
    let roles = requests[1].body["messages"].as_array().unwrap().iter().map(|it| &it["role"]);
    assert_eq!(roles.collect::<Vec<_>>(), ["system", "user", "assistant", "user"]);
    assert!(requests[1].extends(&requests[0]));
}

#[test]
fn a_raw_line_break_in_an_argument_is_taken() {
    let write = says("").calls_as("w", "write", "{\"path\": \"a\", \"content\": \"x\n\ty\n\"}");
    let omp = scenario([write, says("Done.")]);
    omp.prompt("go");
    assert_eq!(omp.read("a"), "x\n\ty\n");
}
