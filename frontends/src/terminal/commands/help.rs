use omp_engine::request::SlashCommand;

use super::{ALL, Slash};
use crate::terminal::app::keys::PREFIXES;
use crate::terminal::keymap::Action;
use crate::terminal::panels::table;

pub const COMMAND: Slash = Slash {
    aliases: &["hotkeys"],
    key: "help",
    ..Slash::new("help", "List the commands and the keys", |app, _| {
        let (theme, columns) = (app.look.theme, app.size.columns);
        let commands: Vec<_> = ALL.iter().map(|command| (command.usage(), command.about)).collect();
        app.print(table(&commands, &theme, columns));
        let key_row = |action: Action| {
            (app.keys.name(action.name), format!("{} ({})", action.about, action.name))
        };
        let prefixes =
            PREFIXES.iter().map(|(prefix, about)| (prefix.to_string(), about.to_string()));
        let keys: Vec<_> = Action::all().map(key_row).chain(prefixes).collect();
        app.print(table(&keys, &theme, columns));
        app.look_up_commands(|app, defined| {
            let usage =
                |it: &SlashCommand| format!("/{} {}", it.name, it.arguments).trim_end().to_owned();
            let rows: Vec<_> = defined.iter().map(|it| (usage(it), &it.about)).collect();
            if !rows.is_empty() {
                app.print(table(&rows, &app.look.theme, app.size.columns));
            }
        });
        Ok(())
    })
};
