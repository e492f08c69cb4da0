//! The tables of keys and slash commands are those of their definitions.

use omp::terminal::app::keys::{BINDINGS, PREFIXES};
use omp::terminal::chord::Chord;
use omp::terminal::keymap::Action;
use omp::terminal::{commands, editor, scrubber};

use super::{hold_page, read_page};

/// Replaces the rows of the table whose first column has this heading.
fn with_table(page: &str, heading: &str, rows: impl Iterator<Item = (String, String)>) -> String {
    let rule = "---|".repeat(heading.split('|').count() + 1);
    let head = format!("| {heading} | Does |\n|{rule}\n");
    let (before, table) = page.split_once(&head).expect(&head);
    let after = table.split_once("\n\n").map_or("", |(_, after)| after);
    let row = |(name, about): (String, String)| format!("| {name} | {about} |\n");
    format!("{before}{head}{}\n{after}", rows.map(row).collect::<String>())
}

fn keys(names: &str, about: &str) -> (String, String) {
    assert!(names.split(' ').all(|name| Chord::named(name).is_some()), "{names}");
    (format!("`{}`", names.replace(' ', "`, `")), about.to_owned())
}

fn action(Action { name, keys: names, about }: Action) -> (String, String) {
    let (names, about) = keys(names, about);
    (format!("{names} | `{name}`"), about)
}

#[test]
fn the_terminals_page_lists_the_commands_and_keys_that_there_are() {
    let slashes = commands::ALL.iter().map(|command| {
        let aliases: String = command.aliases.iter().map(|alias| format!(", `/{alias}`")).collect();
        (format!("`{}`{aliases}", command.usage().replace('|', r"\|")), command.about.to_owned())
    });
    let mut page = with_table(&read_page("terminal.md"), "Command", slashes);
    page = with_table(&page, "Key | Action", BINDINGS.iter().map(|it| action(it.action)));
    page = with_table(
        &page,
        "Editing key | Action",
        editor::BINDINGS.iter().map(|it| action(it.action)),
    );
    page = with_table(&page, "Prefix", PREFIXES.iter().map(|it| keys(it.0, it.1)));
    hold_page("terminal.md", &page);
}

#[test]
fn the_scrubbers_page_lists_the_keys_that_there_are() {
    let rows = scrubber::keys::BINDINGS.iter().map(|it| keys(it.0, it.1));
    hold_page("time-travel.md", &with_table(&read_page("time-travel.md"), "Key", rows));
}
