//! A server that is down, hangs or loses what it queued, and an omp that is killed.

use omp_test_support::http::HttpServer;
use omp_test_support::{calls, json, says, wait_until};

use super::server::Health;
use super::{session_ids, with_hindsight};

#[test]
fn an_outage_costs_one_warning_and_the_next_run_delivers_everything_once() {
    let (omp, server) =
        with_hindsight([calls("retain", json!({"items": [{"content": "A note."}]}))]);
    server.staged().health = Health::Down;
    let run = omp.run(["-p", "said during the outage"]).ok();
    assert_eq!(
        (run.stdout.as_str(), run.stderr.matches("warning: ").count()),
        ("Understood.\n", 1),
        "{run}"
    );
    let status = omp.run(["memory", "status"]).ok().stdout;
    assert!(
        status.contains("1 session to send") && status.contains("UTC: cannot reach Hindsight"),
        "{status}"
    );

    server.staged().health = Health::Well;
    omp.write("../elsewhere/file", "");
    omp.run(["--cwd", "../elsewhere", "-p", "in another project"]).ok();
    assert_eq!(server.stored("content").len(), 1);
    omp.prompt("afterwards");
    omp.prompt("and again");
    let contents = server.stored("content");
    for text in ["said during the outage", "A note.", "afterwards"] {
        assert_eq!(
            contents.iter().filter(|it| it.contains(text)).count(),
            1,
            "{text}: {contents:?}"
        );
    }
}

#[test]
fn a_retain_that_fails_at_the_exit_is_reported() {
    let (omp, server) = with_hindsight([]);
    let omp = omp.with_variable("HINDSIGHT_AUTO_RECALL", "false");
    server.staged().health = Health::Down;
    let run = omp.run(["-p", "hello there"]).ok();
    assert_eq!(run.stderr.matches("warning: Memory: cannot reach Hindsight").count(), 1, "{run}");
}

#[test]
fn a_server_that_answers_404_to_everything_is_not_taken_for_an_empty_bank() {
    for (detail, is_hindsight) in [("Not Found", false), ("Bank 'omp' not found", true)] {
        let server = HttpServer::start(move |_, connection| {
            connection.send_json(404, &json!({"detail": detail}))
        });
        let omp = crate::scenario([]).with_config(super::HINDSIGHT);
        let status = omp.with_variable("HINDSIGHT_API_URL", server.url()).run(["memory", "status"]);
        assert_eq!(!status.to_string().contains("answered 404"), is_hindsight, "{status}");
    }
}

#[test]
fn what_the_server_keeps_failing_to_store_is_not_sent_at_every_run() {
    let (omp, server) = with_hindsight([]);
    server.staged().health = Health::Losing;
    for prompt in ["never stored", "two", "three", "four", "five"] {
        omp.prompt(prompt);
    }
    let sent = server.asked("memories").into_iter().map(|request| request.json().to_string());
    assert_eq!(sent.filter(|body| body.contains("never stored")).count(), 2);
}

#[test]
fn a_note_and_its_turn_survive_a_kill() {
    let note = calls("retain", json!({"items": [{"content": "Kept through a kill."}]}));
    let (omp, server) = with_hindsight([note, says("Noted, and").stalls()]);
    let running = omp.spawn(["--mode", "json", "remember this"]);
    running.until_output("Noted, and");
    running.kill();
    omp.prompt("a new session");

    let killed = &session_ids(&omp)[0];
    let of_killed = |ids: Vec<String>| ids.into_iter().filter(|id| id.starts_with(killed)).count();
    assert_eq!(of_killed(server.stored("document_id")), 2);
    let contents = server.stored("content").concat();
    assert!(contents.contains("Kept through a kill.") && contents.contains("remember this"));
}

#[test]
fn what_the_server_queued_and_then_lost_is_sent_again() {
    let (omp, server) = with_hindsight([]);
    server.staged().health = Health::Losing;
    omp.prompt("nearly lost");
    let refused = omp.run(["export", "last", "--retain"]).exits(1);
    assert!(refused.stderr.contains("the disk is full"), "{refused}");

    server.staged().health = Health::Well;
    let run = omp.run(["-p", "the next day"]).ok();
    assert!(run.stderr.contains("the disk is full"), "{run}");
    assert_eq!(server.stored("content").iter().filter(|it| it.contains("nearly lost")).count(), 1);
}

#[test]
fn a_hanging_server_costs_one_warning_and_its_facts_join_a_later_turn_at_the_end() {
    let (omp, server) = with_hindsight([]);
    let omp = omp.with_config("memory.backend: hindsight\nhindsight.waitMs: 200\n");
    server.staged().health = Health::Hanging;
    server.staged().facts = vec!["a late fact"];
    let run = omp.run(["-p", "first"]).ok();
    assert!(
        run.stderr.contains("did not answer within 0.2 s") && run.stderr.lines().count() == 1,
        "{run}"
    );

    server.staged().health = Health::Well;
    omp.write_home(".omp/config.yml", super::HINDSIGHT);
    omp.prompt_again("second");
    let requests = omp.requests();
    assert!(requests[1].extends(&requests[0]));
    assert!(requests[1].user_messages().last().unwrap().contains("- a late fact"));
    assert!(!server.stored("content").concat().contains("late fact"));
}

#[test]
fn esc_ends_the_wait_for_a_recall_and_neither_the_next_turn_nor_the_exit_waits() {
    let (omp, server) = with_hindsight([calls("reflect", json!({"query": "why?"}))]);
    let patient = "memory.backend: hindsight\nhindsight: {waitMs: 600000, recallTimeoutMs: 600000, reflectTimeoutMs: 300}\n";
    let omp = omp.with_config(patient);
    server.staged().health = Health::Hanging;
    let mut terminal = omp.terminal([]);
    terminal.enter("the first question");
    server.until_asked("/recall");
    terminal.escape();
    wait_until("the turn's end", || {
        !omp.run(["replay", "last", "--events"]).stdout.is_empty()
            && !omp.events_of("turn_ended").is_empty()
    });
    crate::terminal::answered(terminal.enter("the second question"), "Understood.");
    terminal.enter("/quit");
    assert_eq!(terminal.wait(), 0);
    assert!(omp.last_request().tool_results()[0].contains("did not answer within 0.3 s"));
}

#[test]
fn a_query_that_is_refused_as_too_long_is_asked_again_shorter() {
    use omp_test_support::http::{Connection, HttpRequest, HttpServer};
    let old =
        HttpServer::start(
            |request: HttpRequest, to: &mut Connection| match request.json()["query"].as_str() {
                Some(query) if query.len() > 500 => {
                    to.send_json(400, &json!({"detail": "Query too long"}))
                }
                Some(_) => {
                    to.send_json(200, &json!({"results": [{"id": "1", "text": "an old fact"}]}))
                }
                None => to.send_json(404, &json!({"detail": "Bank 'x' not found"})),
            },
        );
    let (omp, _) = with_hindsight([]);
    let omp = omp.with_variable("HINDSIGHT_API_URL", old.url());
    omp.run(["-p", &"記憶".repeat(400)]).ok();
    assert!(omp.last_request().raw().contains("an old fact"));
}
