use futures_util::FutureExt;
use omp_actors::Environment;
use omp_engine::{Model, UserError};

use super::Slash;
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
    app.open(picker.items(items(&app.environment)?).at(|name| Some(name) == current.as_ref()));

    let environment = app.environment.clone();
    app.spawn(async move { environment.discover_models().await }, |app, _| {
        if let (Ok(items), Some(picker)) = (items(&app.environment), app.panel::<Picker<Name>>()) {
            picker.refill(0, items);
        }
    });
    Ok(())
}

fn items(environment: &Environment) -> Result<Vec<Item<Name>>, UserError> {
    let item = |model: Model| {
        let price =
            model.prices.map(|prices| format!("  ${} in, ${} out", prices.input, prices.output));
        let note = format!("{}k{}", model.context_window / 1000, price.unwrap_or_default());
        Item::new(model.name(), Name(model.name())).note(note)
    };
    Ok(environment.available_models()?.into_iter().map(item).collect())
}

/// Also makes it the default.
pub fn select(app: &mut App, name: String) {
    let environment = app.environment.clone();
    app.request(Effect::Errand(Box::new(move |peer| {
        async move {
            let chosen = async {
                peer.choose_model(Some(&name)).await?;
                let name = environment.find_model(&name)?.name();
                environment.save_setting("modelRoles.default", name.as_str()).map(|()| name)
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
