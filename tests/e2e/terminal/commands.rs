use std::os::unix::fs::PermissionsExt;

use omp::terminal::app::keys::{BINDINGS, PREFIXES};
use omp::terminal::chord::Chord;
use omp::terminal::commands;
use omp_test_support::{Protocol, says, wait_until};

use super::{IDLE, answered, until_draft};
use crate::scenario;

#[test]
fn the_manual_lists_the_commands_and_keys_that_there_are() {
    let manual = include_str!("../../../docs/terminal.md");
    let slashes =
        commands::ALL.iter().map(|command| (format!("`{}`", command.usage()), command.about));
    let keys = BINDINGS
        .iter()
        .map(|binding| (format!("`{}`", binding.keys.replace(' ', "`, `")), binding.about));
    let prefixes = PREFIXES.iter().map(|(prefix, about)| (format!("`{prefix}`"), *about));
    for (heading, rows) in [
        ("Command", slashes.collect::<Vec<_>>()),
        ("Key", keys.collect()),
        ("Prefix", prefixes.collect()),
    ] {
        let rows: String =
            rows.iter().map(|(name, about)| format!("| {name} | {about} |\n")).collect();
        let table = format!("| {heading} | Does |\n|---|---|\n{rows}\n");
        assert!(manual.contains(&table), "docs/terminal.md should have this table:\n{table}");
    }
    assert!(
        BINDINGS
            .iter()
            .flat_map(|binding| binding.keys.split(' '))
            .all(|name| Chord::named(name).is_some())
    );
}

#[test]
fn the_list_shows_current_values_and_a_slip_keeps_the_draft() {
    let omp = scenario([]);
    let terminal = omp.terminal([]);
    terminal.until("chat").send("/").until("chat · ctrl+p").until("high · shift+tab");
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
    answered(terminal.until("Use a trie.").enter("and then?"), "Back.");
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
    terminal.until("Whose API key").enter("anthr").until("Paste your anthropic key");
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
