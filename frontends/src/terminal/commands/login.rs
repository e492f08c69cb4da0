use omp_engine::UserError;
use omp_host::providers::Provider;

use super::{Slash, model};
use crate::terminal::app::App;
use crate::terminal::panels::{Ask, Item, Picker};

pub const COMMAND: Slash = Slash {
    arguments: "[PROVIDER]",
    secret: true,
    ..Slash::new("login", "Save a provider's API key", run)
};

fn run(app: &mut App, provider: &str) -> Result<(), UserError> {
    match provider.split_whitespace().collect::<Vec<_>>()[..] {
        [] => app.open(providers(app, "Provider")?),
        [provider] => {
            let provider = app.host.providers.provider(provider)?.id;
            ask_for_key(app, provider);
        }
        _ => {
            return Err(UserError::usage("`/login` takes only a provider's name")
                .hint("it asks for the key next"));
        }
    }
    Ok(())
}

/// Reports that no model could be chosen. With nothing set up at all, it asks for a key instead.
pub fn first_start(app: &mut App, error: UserError, was_named: bool) {
    let is_bare = app.host.providers.all().is_ok_and(|all| !all.iter().any(Provider::is_set_up));
    match providers(app, "Whose API key do you have?") {
        Ok(picker) if is_bare && !was_named && app.state.model.is_none() => {
            app.open(picker.on_cancel(move |app| app.fail(&error)));
        }
        _ => app.fail(&error),
    }
}

fn providers(app: &App, title: &str) -> Result<Picker<String>, UserError> {
    let item = |provider: &Provider| {
        let note = if provider.has_key() {
            "has a key"
        } else {
            provider.key_variable().unwrap_or_default()
        };
        Item::new(&provider.id, provider.id.clone()).note(note)
    };
    let all = app.host.providers.all()?;
    let keyed =
        all.iter().filter(|provider| provider.is_hosted() || provider.key_variable().is_none());
    Ok(Picker::new(title, ask_for_key).items(keyed.map(item)))
}

fn ask_for_key(app: &mut App, provider: String) {
    let question =
        format!("Paste your {provider} key. It is kept in a file that only you can read.");
    let save = move |app: &mut App, key: String| {
        let id = provider.clone();
        app.off_thread(
            move |host| host.providers.save_key(&id, Some(&key)),
            |app, saved| match saved {
                Ok(path) => {
                    app.reload_session();
                    app.say(&format!("The key is saved in {}.", app.short_path(&path)));
                    if app.host.providers.provider(&provider).is_ok_and(|own| own.has_key_in_file())
                    {
                        app.warn(&format!(
                            "models.yml gives {provider} an `apiKey`, which is used instead."
                        ));
                    }
                    if app.state.model.is_none() {
                        model::select(app, provider);
                    }
                }
                Err(error) => {
                    app.fail(&error);
                    ask_for_key(app, provider);
                }
            },
        );
    };
    app.open(Ask::new(question, save).secret());
}
