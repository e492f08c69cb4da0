//! One tab for each area of the settings registry, so a new setting appears here by itself.

use omp_engine::approval::Sandbox;
use omp_engine::request::AdoptSandbox;
use omp_engine::{Command, UserError};
use omp_host::settings::{Area, Definition, Source};
use omp_tools::approval::settings::{MODE, SANDBOX};
use serde_json::Value;

use super::Slash;
use crate::terminal::app::App;
use crate::terminal::panels::{Ask, Item, Picker};

pub const COMMAND: Slash = Slash {
    arguments: "[SEARCH]",
    aliases: &["config"],
    secret: true,
    ..Slash::new("settings", "See and change the settings", |app, query| {
        app.open(picker(app).query(query));
        Ok(())
    })
};

#[derive(Clone, PartialEq)]
enum Row {
    /// A setting, or one entry of a map, by its dotted key.
    Key(String),
    /// A map, to which an entry can be added.
    NewEntry(&'static str),
}

fn picker(app: &App) -> Picker<Row> {
    let picker = Picker::new("Settings", |app, row| match row {
        Row::Key(key) => edit(app, key),
        Row::NewEntry(map) => {
            let named = move |app: &mut App, name| edit(app, format!("{map}.{name}"));
            app.open(
                Ask::new(format!("The name of the new entry in {map}"), named)
                    .on_cancel(move |app| reopen(app, map)),
            );
        }
    });
    let areas = app.host.config.registry.0.iter();
    areas.fold(picker.explaining(), |picker, area| picker.tab(area.name, tab(app, area)))
}

fn tab(app: &App, area: &Area) -> Vec<Item<Row>> {
    area.settings.iter().flat_map(|setting| rows(app, *setting)).collect()
}

fn rows(app: &App, setting: &'static dyn Definition) -> Vec<Item<Row>> {
    let (key, facts) = (setting.key(), setting.facts());
    let row = |key: String, value: &Value| {
        let note = match as_typed(value) {
            text if text.is_empty() => "not set".to_owned(),
            _ if facts.secret => "set".to_owned(),
            text => text,
        };
        Item::new(&key, Row::Key(key.clone())).about(facts.about).note(note)
    };
    match app.host.config.settings().value(setting) {
        Value::Object(entries) => {
            let add = Item::new(key, Row::NewEntry(key)).about(facts.about).note("add an entry");
            entries
                .iter()
                .map(|(name, value)| row(format!("{key}.{name}"), value))
                .chain([add])
                .collect()
        }
        value => vec![row(key.to_owned(), &value)],
    }
}

fn reopen(app: &mut App, key: &str) {
    let is_it = |row: &Row| match row {
        Row::Key(own) => own == key,
        Row::NewEntry(map) => key.starts_with(map),
    };
    app.open(picker(app).at(is_it));
}

fn edit(app: &mut App, name: String) {
    let key = match app.host.config.registry.require(&name) {
        Ok(key) => key,
        Err(error) => return app.fail(&error),
    };
    let current = app.host.config.settings().value_at(&key);
    if let Value::Bool(on) = current {
        return save(app, name, (!on).to_string());
    }
    let current = as_typed(&current);
    let options = key.setting.options();
    let (saved, left) = (name.clone(), name.clone());
    let save = move |app: &mut App, value| save(app, saved, value);
    let back = move |app: &mut App| reopen(app, &left);
    let ask = format!("{name} (leave it empty for the default)");
    if !options.is_empty() {
        let items = options.into_iter().map(|option| Item::new(&option, option.clone()));
        app.open(
            Picker::new(name, save).items(items).at(|option| *option == current).on_cancel(back),
        );
    } else if key.setting.facts().secret {
        app.open(Ask::new(ask, save).secret().on_cancel(back));
    } else {
        app.open(Ask::new(ask, save).starting_with(&current).on_cancel(back));
    }
}

/// Saves a setting and applies it. The list stays open meanwhile, so that the next keys do not fall into the draft.
fn save(app: &mut App, key: String, value: String) {
    reopen(app, &key);
    let name = key.clone();
    app.off_thread(
        move |host| {
            if value.is_empty() { host.config.reset(&name) } else { host.config.save(&name, value) }
        },
        move |app, saved: Result<(), UserError>| {
            if saved.is_ok() && key == SANDBOX.key && app.state.safeguards.sandbox != Sandbox::Off {
                app.try_ask(AdoptSandbox {}, App::report);
            }
            if saved.is_ok() {
                app.reload_session();
            }
            if saved.is_ok() && key == MODE.key && app.owns_session() {
                app.send(Command::SetApprovalMode { mode: app.host.config.get(&MODE) });
            }
            app.report(saved);
            app.restyle(&key);
            app.load_keys();
            match app.host.config.settings().source(&key) {
                None | Some(Source::User(_) | Source::Inherited(_)) => {}
                Some(source) => {
                    app.warn(&format!("`{key}` is still set by {source}, which ranks higher."))
                }
            }
            let tabs: Vec<_> =
                app.host.config.registry.0.iter().map(|area| tab(app, area)).collect();
            if let Some(picker) = app.panel::<Picker<Row>>() {
                tabs.into_iter().enumerate().for_each(|(tab, items)| picker.refill(tab, items));
            }
        },
    );
}

fn as_typed(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
