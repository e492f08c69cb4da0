//! The manual, and what else is made from the command line's definition: completions and man pages.

mod prose;
mod tables;

use std::fmt::Write;

use clap::{Arg, Command, Id};

use crate::scenario;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");

pub fn read_page(name: &str) -> String {
    std::fs::read_to_string(format!("{DOCS}/{name}")).unwrap()
}

/// Fails unless the page is as expected or, with `UPDATE_DOCS` set, makes it so.
#[track_caller]
pub fn hold_page(name: &str, expected: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(format!("{DOCS}/{name}"), expected).unwrap();
    }
    assert!(
        read_page(name) == expected,
        "docs/{name} is stale: run `UPDATE_DOCS=1 cargo test --test e2e manual`"
    );
}

#[test]
fn bash_completes_subcommands_and_flags() {
    let omp = scenario([]);
    omp.write("omp.bash", omp.run(["completions", "bash"]).ok().stdout);
    let complete = |before: &str, word: &str| {
        let script = format!(
            "source omp.bash; COMP_WORDS=({before} {word}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _omp omp {word} {}; echo ${{COMPREPLY[*]}}",
            before.rsplit(' ').next().unwrap()
        );
        omp.start(omp.program("bash").args(["-c", &script])).wait().ok().stdout
    };
    assert_eq!(complete("omp", "repl"), "replay\n");
    assert_eq!(complete("omp", "--approval"), "--approval-mode\n");
    assert_eq!(complete("omp replay", "--ver"), "--verify\n");
    for shell in ["zsh", "Fish", "elvish", "powershell"] {
        assert!(omp.run(["completions", shell]).ok().stdout.contains("approval-mode"), "{shell}");
    }
    assert!(omp.run(["completions", "csh"]).exits(2).stderr.contains("zsh"));
}

#[test]
fn there_is_a_man_page_for_omp_and_for_each_subcommand() {
    let omp = scenario([]);
    let page = omp.run(["man"]).ok().stdout;
    assert!(page.contains(".TH omp 1") && page.contains(r"\-\-approval\-mode"));
    omp.run(["man", "share/man1"]).ok();
    for subcommand in omp::cli::definition().get_subcommands().filter(|it| !it.is_hide_set()) {
        assert!(
            omp.read(format!("share/man1/omp-{}.1", subcommand.get_name()))
                .contains(".SH SYNOPSIS")
        );
    }
    assert!(omp.run(["man", "share/man1/omp.1/x"]).exits(1).stderr.contains("cannot write in"));
}

#[test]
fn the_reference_is_that_of_the_definition() {
    let manual = read_page("cli.md");
    let mut expected = format!("{}-->\n", manual.split_once("-->\n").unwrap().0);
    let mut definition = omp::cli::definition();
    definition.build();
    describe(&mut definition, &[], &mut expected);
    hold_page("cli.md", &expected);
}

/// `inherited` names the arguments that the commands above it have described.
fn describe(command: &mut Command, inherited: &[Id], page: &mut String) {
    let name = command.get_bin_name().unwrap_or(command.get_name()).to_owned();
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let usage =
        command.render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
    writeln!(page, "\n## `{name}`\n\n{}.\n\n```\n{usage}\n```", about.trim_end_matches('.'))
        .unwrap();
    let is_own = |argument: &&Arg| !inherited.contains(argument.get_id());
    let arguments = command.get_arguments().filter(|argument| !argument.is_hide_set());
    let rows: String = arguments.filter(is_own).map(row).collect();
    if !rows.is_empty() {
        write!(page, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
    let passed_on =
        command.get_arguments().filter(|it| it.is_global_set() || it.get_id() == "help");
    let passed_on: Vec<_> = passed_on.map(|argument| argument.get_id().clone()).collect();
    for subcommand in command.get_subcommands_mut().filter(|it| !it.is_hide_set()) {
        describe(subcommand, &passed_on, page);
    }
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().filter(|_| argument.get_long().is_some());
    let short = short.map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let mut meaning =
        argument.get_help().unwrap_or_else(|| panic!("{argument} has no help")).to_string();
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        let values: Vec<_> = values.iter().map(|value| value.get_name()).collect();
        if !values.is_empty() {
            write!(meaning, ". One of `{}`", values.join("`, `")).unwrap();
        }
        for default in argument.get_default_values() {
            write!(meaning, ". By default `{}`", default.display()).unwrap();
        }
    }
    let meaning = meaning.replace('|', r"\|");
    format!("| {short}`{}` | {meaning} |\n", argument.to_string().replace('|', r"\|"))
}
