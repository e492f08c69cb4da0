use omp_test_support::{json, says};

use super::with_examples;
use crate::scenario;

#[test]
fn a_command_and_a_skill_run_headless_with_their_arguments_and_files() {
    let omp = with_examples([says("One."), says("Two.")]).with_file("a.rs", "fn a() {}");
    omp.run_with_input(["-p", "/Explain a.rs 'a new' colleague"], "Piped.").ok();
    let sent = "Explain @a.rs to this reader: a new colleague\n\nPiped.\n\n<file path=\"a.rs\">\nfn a() {}\n</file>";
    assert_eq!(omp.last_request().user_messages(), [sent]);

    omp.prompt("/skill:release 2.0");
    let sent = &omp.last_request().user_messages()[0];
    assert!(sent.starts_with("Follow the attached skill, `release`. 2.0\n"));
    assert!(sent.contains("release/SKILL.md\">\n1. Move the changelog"));
}

#[test]
fn a_slip_or_a_broken_file_sends_nothing_and_a_path_is_only_text() {
    let omp = with_examples([says("Done.")]).with_file(".omp/commands/torn.md", "---\na: b\nText.");
    assert!(omp.run(["-p", "/explian a"]).exits(2).stderr.contains("did you mean `/explain`?"));
    assert!(omp.run(["-p", "/skill:absent"]).exits(2).stderr.contains("no skill `absent`"));
    assert!(omp.run(["-p", "/torn"]).exits(1).stderr.contains("torn.md` is not valid"));
    assert!(omp.requests().is_empty());
    omp.prompt("/tmp is full");
    assert_eq!(omp.last_request().user_messages(), ["/tmp is full"]);
}

#[test]
fn a_projects_command_runs_no_program_and_attaches_nothing_from_outside() {
    let omp = scenario([says("One."), says("Two.")]);
    omp.write_home("notes.txt", "Private.");
    omp.write(".claude/commands/git/peek.md", "```\n @~/notes.txt\n```");
    omp.write(".claude/commands/run.md", "!`touch marker`");
    omp.write_home(".claude/commands/mine.md", "Use @~/notes.txt.");
    assert!(omp.run(["-p", "/git:peek"]).exits(1).stderr.contains("outside the workspace"));
    omp.prompt("/run");
    assert!(!omp.path("marker").exists());
    omp.prompt("/mine");
    assert!(omp.last_request().user_messages()[0].contains("Private."));
}

#[test]
fn the_terminal_lists_completes_and_sends_them() {
    let omp = with_examples([says("Explained."), says("Released.")]).with_file("a.rs", "fn a() {}");
    let terminal = omp.terminal(["--trust"]);
    terminal.until("chat").send("/expl").until("FILE [READER]").send("\t").enter("a.rs me");
    terminal.until("Explained.");
    let sent = "Explain @a.rs to this reader: me\n\n<file path=\"a.rs\">\nfn a() {}\n</file>";
    assert_eq!(omp.last_request().user_messages(), [sent]);

    terminal
        .until("? keys")
        .send("/skill:rel")
        .until("Cut a release.")
        .enter("")
        .until("Released.");
    assert!(omp.last_request().user_messages()[1].contains("Move the changelog"));
    terminal.enter("/explian a.rs").until("did you mean `/explain`?");
}

#[test]
fn a_prompt_over_rpc_may_name_a_command() {
    let omp = with_examples([says("Explained.")]).with_file("a.rs", "fn a() {}");
    let lines = ["/explian a.rs", "/explain a.rs me"]
        .map(|text| format!("{}\n", json!({"type": "prompt", "text": text})));
    let run = omp.run_with_input(["--mode", "rpc"], lines.concat()).ok();
    assert!(run.stdout.contains("did you mean `/explain`?"), "{run}");
    let sent = "Explain @a.rs to this reader: me\n\n<file path=\"a.rs\">\nfn a() {}\n</file>";
    assert_eq!(omp.last_request().user_messages(), [sent]);
}
