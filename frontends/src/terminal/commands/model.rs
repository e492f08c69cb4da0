use std::rc::Rc;

use futures_util::FutureExt;
use omp_engine::UserError;
use omp_engine::request::{Configure, ListModels, ListRoles, ListedModel};

use super::Slash;
use crate::terminal::app::{App, Effect, update};
use crate::terminal::link::Peer;
use crate::terminal::panels::{Item, Picker};
use omp_text::figures::limit;

pub const COMMAND: Slash = Slash {
    arguments: "[NAME]",
    key: "model",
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
    // The list opens at once with what the files say, and then gets what the session's servers have.
    let known = app.host.providers.available_models()?.into_iter().map(ListedModel::from);
    app.open(picker.items(known.map(item)).at(|name| Some(name) == current.as_ref()));
    app.query(ListModels {}, |app, models| {
        if let Some(picker) = app.panel::<Picker<Name>>() {
            picker.refill(0, models.into_iter().map(item).collect());
        }
    });
    Ok(())
}

fn item(ListedModel { name, context_window, prices }: ListedModel) -> Item<Name> {
    let price = prices.map(|prices| format!("  ${} in, ${} out", prices.input, prices.output));
    Item::new(&name, Name(name.clone())).note(limit(context_window) + &price.unwrap_or_default())
}

/// Selects a model, and makes it the default.
pub fn select(app: &mut App, name: String) {
    app.ask(Configure { model: Some(name), ..Configure::default() }, |app, name| {
        let saved = app.host.config.save("modelRoles.default", &*name);
        app.on_success(saved, |app, ()| {
            app.reload_session();
            app.say(&format!("The model is now {name}."));
        });
    });
}

/// Switches to the next role's model, for this session only.
pub fn next_role(app: &mut App) {
    let current = app.state.model.as_ref().map(|model| model.name()).unwrap_or_default();
    let switch = async move |peer: Rc<dyn Peer>| {
        let roles = peer.ask(ListRoles {}).await?;
        let after = roles.iter().position(|it| it.model == current).map_or(0, |at| at + 1);
        let Some(next) = roles.iter().cycle().nth(after).filter(|it| it.model != current) else {
            return Ok("no other role has a model: set modelRoles.smol or modelRoles.slow".into());
        };
        let model = Some(next.role.clone());
        peer.ask(Configure { model, ..Configure::default() }).await.map(|it| format!("model {it}"))
    };
    let show = |hint: Result<String, UserError>| update(|app| app.on_success(hint, App::hint));
    app.request(Effect::SessionRequest(Box::new(move |peer| {
        async move { show(switch(peer).await) }.boxed_local()
    })));
}
