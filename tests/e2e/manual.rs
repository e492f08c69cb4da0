//! What is made from the command line's definition: completions, man pages and `docs/cli.md`.

use std::fmt::Write;

use clap::{Arg, Command};

use crate::scenario;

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
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cli.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let mut expected = format!("{}-->\n", manual.split_once("-->\n").unwrap().0);
    let mut definition = omp::cli::definition();
    definition.build();
    describe(&mut definition, true, &mut expected);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, expected).unwrap();
    } else {
        assert!(manual == expected, "run `UPDATE_DOCS=1 cargo test --test e2e manual`");
    }
}

fn describe(command: &mut Command, is_root: bool, page: &mut String) {
    let name = command.get_bin_name().unwrap_or(command.get_name()).to_owned();
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let usage =
        command.render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
    writeln!(page, "\n## `{name}`\n\n{}.\n\n```\n{usage}\n```", about.trim_end_matches('.'))
        .unwrap();
    let is_own =
        |argument: &&Arg| is_root || !(argument.is_global_set() || argument.get_id() == "help");
    let arguments = command.get_arguments().filter(|argument| !argument.is_hide_set());
    let rows: String = arguments.filter(is_own).map(row).collect();
    if !rows.is_empty() {
        write!(page, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
    for subcommand in command.get_subcommands_mut().filter(|it| !it.is_hide_set()) {
        describe(subcommand, false, page);
    }
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().filter(|_| argument.get_long().is_some());
    let short = short.map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let mut meaning = argument.get_help().map(ToString::to_string).unwrap_or_default();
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
    let meaning = meaning.trim_start_matches(". ").replace('|', r"\|");
    format!("| {short}`{}` | {meaning} |\n", argument.to_string().replace('|', r"\|"))
}
