//! The commands and skills that files define, and the prompts of MCP servers.

use omp_engine::request::SlashCommand;

use crate::terminal::fuzzy;
use crate::terminal::panels::Item;

/// Adds the defined commands to omp's own, which they replace: the one of that very name first, and those that start so before looser
/// matches.
pub fn among(
    mut items: Vec<Item<String>>,
    defined: &[SlashCommand],
    typed: &str,
) -> Vec<Item<String>> {
    let names: Vec<_> = defined.iter().map(|command| command.name.as_str()).collect();
    let item = |index: usize| {
        let (command, name) = (&defined[index], format!("/{}", names[index]));
        Item::new(&name, name.clone()).about(&command.about).note(&command.arguments)
    };
    items.retain(|own| !names.contains(&&own.value[1..]));
    items.extend(fuzzy::rank(typed, &names, |_| 0).into_iter().map(item));
    let word = format!("/{}", typed.to_lowercase());
    if super::find(typed).is_err() || names.contains(&&word[1..]) {
        items.sort_by_key(|item| (item.value != word, !item.value.starts_with(&word)));
    }
    items
}
