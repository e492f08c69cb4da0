use std::os::unix::fs::PermissionsExt;

use omp_test_support::{Protocol, says, wait_until};

use super::{IDLE, answered, until_draft};
use crate::scenario;

#[test]
fn the_list_shows_current_values_and_a_slip_keeps_the_draft() {
    let omp = scenario([]);
    let terminal = omp.terminal([]);
    terminal.until("chat").send("/").until("chat · ctrl+p");
    terminal.send("th").until("high · shift+tab").send("\x7f\x7f");
    terminal.enter("modle x").until("did you mean `/model`?");
    until_draft(&terminal, "/modle x");
}

#[test]
fn a_model_and_a_thinking_level_are_picked_for_the_next_request() {
    let omp = scenario([says("Hello.")]);
    let terminal = omp.terminal([]);
    terminal
        .enter("/mo")
        .until("scripted/responses")
        .enter("messages")
        .until("The model is now scripted/messages");
    answered(terminal.enter("/thinking off").enter("hi"), "Hello.");
    assert_eq!(omp.last_request().protocol, Protocol::Messages);
    assert_eq!(omp.events_of("thinking_selected").pop().unwrap()["level"], "off");
    assert!(omp.read(omp.home.join(".omp/config.yml")).contains("default: scripted/messages"));
}

#[test]
fn a_session_is_left_for_a_new_one_and_found_again_by_what_was_said() {
    let omp = scenario([says("Use a trie."), says("Other."), says("Fresh."), says("Back.")]);
    omp.prompt("how to index words?");
    omp.prompt("something else");
    let terminal = omp.terminal(["--continue"]);
    terminal.until("Other.").enter("/rename The rest").enter("/new").until("new session");
    answered(terminal.enter("start over"), "Fresh.");
    assert_eq!(omp.last_request().user_messages(), ["start over"]);

    terminal
        .enter("/resume")
        .until("The rest")
        .send("a trie")
        .until_gone("The rest")
        .until("1 of 1")
        .send("\r");
    answered(terminal.until("> how to index words?").enter("and then?"), "Back.");
    assert_eq!(omp.last_request().user_messages(), ["how to index words?", "and then?"]);
}

#[test]
fn a_session_of_another_folder_goes_on_there() {
    let omp = scenario([says("Far away.")]).with_file("../other/a.txt", "");
    omp.run(["--cwd", "../other", "-p", "hello there"]).ok();
    let terminal = omp.terminal(["--resume"]);
    terminal.until("Resume").send("\t").until("hello there").send("\r");
    answered(&terminal, "Far away.");
    answered(terminal.enter("!ls"), "a.txt");
}

#[test]
fn a_setting_is_found_in_its_tab_changed_and_saved() {
    let omp = scenario([]);
    let terminal = omp.terminal([]);
    terminal
        .enter("/settings symbolPreset")
        .until("[Terminal]")
        .send("\r")
        .until_gone("[Terminal]")
        .enter("ascii");
    terminal.until("-----").escape().until(IDLE);
    assert_eq!(omp.run(["config", "get", "symbolPreset"]).ok().stdout, "ascii\n");
}

#[test]
fn a_first_start_asks_for_a_key_and_goes_on_to_the_prompt() {
    let omp = scenario([says("Welcome.")]).unconfigured();
    let url = omp.model.url();
    let omp = omp.with_variable("ANTHROPIC_BASE_URL", url);
    let terminal = omp.terminal(["my first words"]);
    terminal.until("whose API key").enter("anthr").until("Paste your anthropic key");
    terminal
        .paste("not a key")
        .send("\r")
        .until("that is not a key")
        .paste(&format!("{}\n", omp_test_support::KEY))
        .send("\r");
    until_draft(terminal.until("The model is now anthropic/"), "my first words");
    answered(terminal.send("\r"), "Welcome.");

    assert_eq!(omp.last_request().header("x-api-key"), Some(omp_test_support::KEY));
    assert!(!terminal.output().contains(omp_test_support::KEY));
    let files =
        std::fs::read_dir(omp.home.join(".omp")).unwrap().map(|entry| entry.unwrap().path());
    let holders: Vec<_> = files
        .filter(|path| {
            std::fs::read_to_string(path).is_ok_and(|text| text.contains(omp_test_support::KEY))
        })
        .collect();
    assert_eq!(
        holders
            .iter()
            .map(|path| path.metadata().unwrap().permissions().mode() & 0o777)
            .collect::<Vec<_>>(),
        [0o600]
    );
}

#[test]
fn copy_hands_the_last_block_of_code_to_the_terminal() {
    let omp = scenario([says("Run:\n\n```sh\nmake\n```")]);
    let terminal = omp.terminal(["how?"]);
    answered(&terminal, "make");
    terminal.enter("/copy code");
    wait_until("the clipboard", || terminal.output().contains("\x1b]52;c;bWFrZQo=\x07"));
}

#[test]
fn words_after_a_command_that_takes_none_stay_in_the_draft() {
    let omp = scenario([]);
    let terminal = omp.terminal([]);
    terminal.enter("/new fix the adder").until("`/new` takes nothing");
    until_draft(&terminal, "/new fix the adder");
}

#[test]
fn a_run_that_keeps_no_record_does_not_add_to_a_saved_session() {
    let omp = scenario([says("Hello.")]);
    omp.prompt("hello");
    omp.terminal(["--no-session"]).enter("/resume last").until("cannot go on with a saved session");
}

#[test]
fn a_session_is_listed_with_the_branch_that_it_was_last_used_on() {
    let mut omp = scenario([says("Hello.")]).in_repository();
    omp.git(["switch", "--quiet", "--create", "adder"]);
    omp.prompt("hello");
    omp.variables.insert("GIT_COMMITTER_DATE".into(), "2099-01-01T00:00:00Z".into());
    omp.git(["switch", "--quiet", "main"]);
    omp.terminal([]).until("(main)").enter("/resume").until("project (adder) · 1 turn");
}

#[test]
fn completing_a_file_starts_no_program_that_the_repository_names() {
    let omp = scenario([]).with_file("a.txt", "one").with_file("b.txt", "one");
    let omp = omp.with_file("z.txt", "one").in_repository();
    omp.write(".git/info/attributes", b"* filter=a=b\nb.txt filter=caf\xE9\n");
    omp.git(["config", "filter.a=b.clean", "touch ran; cat"]);
    omp.git(["config", "include.path", "latin"]);
    omp.write(".git/latin", b"[filter \"caf\xE9\"]\nclean = \"touch ran; cat\"\n");
    omp.write(".git/hooks/post-index-change", "#!/bin/sh\ntouch ran\n");
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(omp.path(".git/hooks/post-index-change"), executable).unwrap();
    omp.write("z.txt", "another");
    // Where the index is no newer than a file, git cannot go by the file's times, and reads it.
    let index = std::fs::File::open(omp.path(".git/index")).unwrap();
    index.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1)).unwrap();
    omp.terminal([]).send("@").until("z.txt\n  a.txt");
    assert!(!omp.path("ran").exists());
}
