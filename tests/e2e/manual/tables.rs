//! The tables of keys and slash commands are those of their definitions.

use omp::terminal::app::keys::{BINDINGS, PREFIXES};
use omp::terminal::chord::Chord;
use omp::terminal::{commands, editor, scrubber};

use super::{hold_page, read_page};

/// Replaces the rows of the table whose first column has this heading.
fn with_table(page: &str, heading: &str, rows: impl Iterator<Item = (String, String)>) -> String {
    let head = format!("| {heading} | Does |\n|---|---|\n");
    let (before, table) = page.split_once(&head).expect(&head);
    let after = table.split_once("\n\n").map_or("", |(_, after)| after);
    let row =
        |(name, about): (String, String)| format!("| {} | {about} |\n", name.replace('|', r"\|"));
    format!("{before}{head}{}\n{after}", rows.map(row).collect::<String>())
}

fn keys(names: &str, about: &str) -> (String, String) {
    // A chord's name cannot hold a plus, so the scrubber knows that key by itself.
    assert!(names.split(' ').all(|name| name == "+" || Chord::named(name).is_some()), "{names}");
    (format!("`{}`", names.replace(' ', "`, `")), about.to_owned())
}

#[test]
fn the_terminals_page_lists_the_commands_and_keys_that_there_are() {
    let slashes = commands::ALL.iter().map(|command| {
        let aliases: String = command.aliases.iter().map(|alias| format!(", `/{alias}`")).collect();
        (format!("`{}`{aliases}", command.usage()), command.about.to_owned())
    });
    let mut page = with_table(&read_page("terminal.md"), "Command", slashes);
    page = with_table(&page, "Key", BINDINGS.iter().map(|it| keys(it.keys, it.about)));
    page = with_table(&page, "Editing key", editor::BINDINGS.iter().map(|it| keys(it.0, it.1)));
    page = with_table(&page, "Prefix", PREFIXES.iter().map(|it| keys(it.0, it.1)));
    hold_page("terminal.md", &page);
}

#[test]
fn the_scrubbers_page_lists_the_keys_that_there_are() {
    let rows = scrubber::keys::BINDINGS.iter().map(|it| keys(it.0, it.1));
    hold_page("time-travel.md", &with_table(&read_page("time-travel.md"), "Key", rows));
}
