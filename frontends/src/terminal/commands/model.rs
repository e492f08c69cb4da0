use futures_util::FutureExt;
use omp_actors::session::Services;
use omp_engine::{Model, UserError};
use omp_host::providers::settings::CYCLE_ORDER;

use super::Slash;
use crate::figures::limit;
use crate::terminal::app::{App, Effect, update};
use crate::terminal::panels::{Item, Picker};

pub const COMMAND: Slash = Slash {
    arguments: "[NAME]",
    key: "ctrl+p",
    value: |app| app.state.model.as_ref().map(|model| model.id.clone()).unwrap_or_default(),
    ..Slash::new("model", "Choose the model, for this session and new ones", run)
};

#[derive(Clone, PartialEq)]
struct Name(String);

fn run(app: &mut App, name: &str) -> Result<(), UserError> {
    if !name.is_empty() {
        select(app, name.to_owned());
        return Ok(());
    }
    let current = app.state.model.as_ref().map(|model| Name(model.name()));
    let picker = Picker::new("Model", |app, Name(name)| select(app, name));
    let picker = picker.when_empty("no provider has a key yet; /login saves one");
    app.open(picker.items(items(&app.services)?).at(|name| Some(name) == current.as_ref()));

    let services = app.services.clone();
    app.spawn(async move { services.host.providers.discover_models().await }, |app, _| {
        if let (Ok(items), Some(picker)) = (items(&app.services), app.panel::<Picker<Name>>()) {
            picker.refill(0, items);
        }
    });
    Ok(())
}

fn items(services: &Services) -> Result<Vec<Item<Name>>, UserError> {
    let item = |model: Model| {
        let price =
            model.prices.map(|prices| format!("  ${} in, ${} out", prices.input, prices.output));
        let note = limit(model.context_window) + &price.unwrap_or_default();
        Item::new(model.name(), Name(model.name())).note(note)
    };
    Ok(services.host.providers.available_models()?.into_iter().map(item).collect())
}

/// Also makes it the default.
pub fn select(app: &mut App, name: String) {
    let services = app.services.clone();
    app.request(Effect::SessionRequest(Box::new(move |peer| {
        async move {
            let chosen = async {
                peer.choose_model(Some(&name)).await?;
                let name = services.host.providers.find_model(&name)?.name();
                services.host.config.save("modelRoles.default", name.as_str()).map(|()| name)
            };
            let chosen = chosen.await;
            update(|app| match chosen {
                Ok(name) => app.say(&format!("The model is now {name}.")),
                Err(error) => app.fail(&error),
            })
        }
        .boxed_local()
    })));
}

/// For this session only. Roles that share a model count as one.
pub fn next_role(app: &mut App) {
    let mut roles: Vec<(String, String)> = Vec::new();
    for role in app.services.host.config.get(&CYCLE_ORDER).iter().map(|role| format!("@{role}")) {
        let name = app.services.host.providers.find_model(&role).map(|model| model.name());
        let name = name.ok().filter(|name| roles.iter().all(|(_, other)| other != name));
        roles.extend(name.map(|name| (role, name)));
    }
    let current = app.state.model.as_ref().map(|model| model.name()).unwrap_or_default();
    let after = roles.iter().position(|(_, name)| *name == current).map_or(0, |at| at + 1);
    let next = roles.into_iter().cycle().nth(after).filter(|(_, name)| *name != current);
    let Some((role, name)) = next else {
        return app.hint("no other role has a model: set modelRoles.smol or modelRoles.slow");
    };
    app.request(Effect::SessionRequest(Box::new(move |peer| {
        async move {
            let chosen = peer.choose_model(Some(&role)).await;
            update(move |app| match chosen {
                Ok(()) => app.hint(format!("model {name}")),
                Err(error) => app.fail(&error),
            })
        }
        .boxed_local()
    })));
}
