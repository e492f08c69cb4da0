use std::rc::Rc;

use futures_util::FutureExt;
use omp_engine::cache::Rates;
use omp_engine::request::{Configure, ListModels, ListRoles, ListedModel};
use omp_engine::{State, UserError, window};

use super::Slash;
use crate::terminal::app::{App, Effect, update};
use crate::terminal::link::Peer;
use crate::terminal::panels::{Item, Picker};
use omp_text::figures::{dollars, limit};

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
    let items: Vec<_> = known.map(|model| item(model, &app.state)).collect();
    app.open(picker.items(items).at(|name| Some(name) == current.as_ref()));
    app.query(ListModels {}, |app, models| {
        let items = models.into_iter().map(|model| item(model, &app.state)).collect();
        if let Some(picker) = app.panel::<Picker<Name>>() {
            picker.refill(0, items);
        }
    });
    Ok(())
}

fn item(ListedModel { name, context_window, prices }: ListedModel, state: &State) -> Item<Name> {
    let price = prices.map(|prices| format!("  ${} in, ${} out", prices.input, prices.output));
    let is_switch =
        state.requests > 0 && state.model.as_ref().is_some_and(|own| own.name() != name);
    let switch = prices.filter(|_| is_switch).map(|prices| {
        let tokens = window::used(state);
        format!(", {} to switch", dollars(tokens as f64 * Rates::of(prices, tokens).miss))
    });
    let note = limit(context_window) + &price.unwrap_or_default() + &switch.unwrap_or_default();
    Item::new(&name, Name(name.clone())).note(note)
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
