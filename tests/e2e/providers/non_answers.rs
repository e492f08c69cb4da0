//! Replies that end without an answer.

use omp_test_support::{Protocol, Reply, calls, json, raw, says, thinks};

use crate::scenario;

fn non_answers() -> [(Reply, &'static str); 4] {
    [
        (Reply::default(), "was empty"),
        (thinks("Hm."), "only thinking"),
        (says("The answer is").cut_by_limit(), "output limit"),
        (says("<function=bash>\n<parameter=command>\ntouch made\n</parameter>"), "written as text"),
    ]
}

#[test]
fn a_non_answer_is_asked_for_again() {
    for ((reply, cause), protocol) in non_answers().into_iter().zip(Protocol::ALL) {
        let omp = scenario([reply, says("42")]).speaking(protocol);
        let run = omp.run(["-p", "go"]).ok();
        assert!(run.stdout == "42\n" && run.stderr.contains(cause), "{run}");
        assert!(omp.last_request().user_messages()[1].contains(cause));
    }
}

#[test]
fn three_non_answers_fail_the_run_with_their_cause() {
    for ((reply, cause), protocol) in non_answers().into_iter().zip(Protocol::ALL.into_iter().rev())
    {
        let omp = scenario(vec![reply; 3]).speaking(protocol);
        let run = omp.run(["-p", "go"]).exits(1);
        let error = run.stderr.lines().find(|line| line.starts_with("error:")).unwrap();
        assert!(run.stdout.is_empty() && error.contains(cause), "{run}");
        assert_eq!(omp.requests().len(), 3);
    }
}

#[test]
fn work_in_between_starts_the_count_again() {
    let (empty, read) = (Reply::default, calls("read", json!({"path": "a"})));
    assert_eq!(scenario([empty(), empty(), read, empty(), says("42")]).prompt("go"), "42\n");
}

#[test]
fn empty_pauses_do_not_go_on_for_ever() {
    let events = [
        json!({"type": "message_delta", "delta": {"stop_reason": "pause_turn"}}),
        json!({"type": "message_stop"}),
    ];
    let pause = raw(events.map(|event| format!("data: {event}\n\n")).concat());
    let omp = scenario(vec![pause; 3]).speaking(Protocol::Messages);
    assert!(omp.run(["-p", "go"]).exits(1).stderr.contains("no answer in 3 tries"));
}
