//! `/btw`, `/init`, `/status` and `/export`.

use omp_test_support::{calls, json, says};

use super::answered;
use crate::scenario;

#[test]
fn a_side_question_during_a_turn_extends_the_last_request_and_leaves_only_its_cost() {
    let wait = calls("bash", json!({"command": "until [ -e go ]; do sleep 0.05; done"}));
    let omp = scenario([
        calls("bash", json!({"command": "true"})),
        wait,
        says("It waits for a **file**.").tokens(700, 9),
        says("Finished."),
    ]);
    let terminal = omp.terminal(["work"]);
    terminal.until("sleep 0.05").enter("/btw what is that for?").until("It waits for a file.");
    omp.write("go", "");
    answered(&terminal, "Finished.");

    let [_, first, aside, last] = &omp.requests()[..] else { panic!("four requests") };
    assert!(aside.extends(first) && aside.raw().contains("what is that for?"));
    assert_eq!(aside.tool_results(), first.tool_results());
    assert!(
        last.extends(first) && !last.raw().contains("that for") && !last.raw().contains("It waits")
    );
    assert_eq!(omp.events_of("cost_added")[0]["cost"]["spent"]["tokens"]["input"], 700);
}

#[test]
fn init_asks_for_instructions_in_any_frontend_unless_a_file_defines_it() {
    let omp = scenario([says("Written."), says("Again."), says("Mine.")]);
    answered(omp.terminal([]).enter("/init in French"), "Written.");
    let asked = omp.last_request().user_messages().pop().unwrap();
    assert!(asked.contains("`AGENTS.md`") && asked.ends_with("in French"), "{asked}");
    omp.prompt("/init");
    assert!(omp.last_request().raw().contains("`AGENTS.md` at the root"));
    omp.write_home(".omp/commands/init.md", "My own way.");
    omp.prompt("/init");
    assert_eq!(omp.last_request().user_messages().pop().unwrap().trim(), "My own way.");
}

#[test]
fn status_names_the_session_and_its_safeguards() {
    let omp = scenario([says("Hello.")]);
    let terminal = omp.terminal(["--approval-mode", "write", "greet me"]);
    answered(&terminal, "Hello.");
    terminal
        .enter("/status")
        .until("Session    greet me")
        .until("Approvals  write")
        .until("1 turn");
}

#[test]
fn an_export_takes_its_format_from_its_name() {
    let omp = scenario([says("Hello.")]).with_file("README.md", "mine");
    let terminal = omp.terminal(["greet me"]);
    answered(&terminal, "Hello.");
    terminal
        .enter("/export a.HTML")
        .until("Exported to")
        .enter("/export README.md")
        .until("cannot write");
    assert!(omp.read("a.HTML").contains("<html") && omp.read("a.HTML").contains("Hello."));
    assert_eq!(omp.read("README.md"), "mine");

    omp.run(["export", "-o", "b.html"]).ok();
    assert_eq!(omp.read("b.html"), omp.read("a.HTML"));
    omp.run(["export", "-o", "c.html", "--format", "jsonl"]).ok();
    assert!(omp.read("c.html").starts_with('{'));
}
