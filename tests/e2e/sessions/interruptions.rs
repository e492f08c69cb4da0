//! A turn that is cut short, by the user or by a crash, loses nothing and can be gone on with.

use omp_test_support::{Protocol, Said, calls, json, says, thinks, wait_until_gone};

use crate::scenario;

#[test]
fn after_a_kill_in_mid_reply_the_prompt_and_the_reply_so_far_are_kept() {
    for protocol in Protocol::ALL {
        let omp = scenario([says("Half a sent").in_deltas_of(99).stalls(), says("ence.")])
            .speaking(protocol);
        let running = omp.spawn(["--mode", "json", "my only copy of this prompt"]);
        running.until("part_extended");
        running.kill();

        let transcript = omp.run(["replay", "last"]).ok().stdout;
        assert!(
            transcript.contains("my only copy of this prompt")
                && transcript.contains("Half a sent"),
            "{transcript}"
        );
        assert_eq!(omp.prompt_again("go on"), "ence.\n");
        let said = [
            Said::User("my only copy of this prompt".into()),
            Said::Assistant("Half a sent".into()),
            Said::User("go on".into()),
        ];
        assert_eq!(omp.last_request().history(), said);
        omp.run(["replay", "last", "--verify"]).ok();
    }
}

#[test]
fn after_a_kill_in_mid_command_it_is_dead_not_run_again_and_its_outcome_is_unknown() {
    let command = "echo once >> runs; sleep 600 & echo $! > pid; echo so far; wait";
    let omp = scenario([calls("bash", json!({"command": command})), says("noted")]);
    let running = omp.spawn(["--mode", "json", "go"]);
    running.until("call_printed");
    running.kill();

    wait_until_gone(&[omp.read("pid").trim().parse().unwrap()]);
    omp.prompt_again("go on");
    let result = &omp.last_request().tool_results()[0];
    assert!(result.starts_with("so far\n") && result.contains("outcome is unknown"), "{result}");
    assert_eq!(omp.read("runs"), "once\n");
}

#[test]
fn an_interrupt_in_the_second_of_three_calls_gives_each_a_result() {
    let three = ["echo one", "echo two; sleep 600", "touch three"]
        .map(|command| json!({"command": command}));
    let [one, two, three] = three;
    let omp = scenario([calls("bash", one).calls("bash", two).calls("bash", three), says("ok")]);
    let running = omp.spawn(["--mode", "json", "go"]);
    running.until_event(|event| event["type"] == "call_printed" && event["text"] == "two\n");
    running.interrupt().exits(130);

    let outcomes: Vec<_> =
        omp.events_of("call_finished").iter().map(|event| event["outcome"].clone()).collect();
    assert_eq!(outcomes, ["succeeded", "skipped", "cancelled"]);
    omp.prompt_again("go on");
    let results = omp.last_request().tool_results();
    assert!(
        results[0] == "one\n"
            && results[1].starts_with("two\n")
            && results[2].contains("Not started"),
        "{results:?}"
    );
    assert!(!omp.path("three").exists());
}

#[test]
fn calls_that_only_read_run_together_and_all_others_alone() {
    let read = || json!({"path": "a.txt"});
    let batch = thinks("All at once.").calls("read", read()).calls("read", read());
    let omp = scenario([
        batch.calls("bash", json!({"command": "true"})).calls("read", read()),
        says("ok"),
    ]);
    omp.write("a.txt", "a");
    omp.prompt("go");
    let letter = |event: &omp_test_support::Value| match event["type"].as_str() {
        Some("call_submitted") => Some('('),
        Some("call_finished") => Some(')'),
        _ => None,
    };
    assert_eq!(omp.events().iter().filter_map(letter).collect::<String>(), "(())()()");
}
