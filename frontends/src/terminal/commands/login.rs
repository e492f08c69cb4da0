//! `/login`, and the same choice on a first start: a sign-in, a key or a cloud's own login.

use omp_engine::UserError;
use omp_host::providers::{Provider, SignIn};
use omp_text::Line;
use tokio::sync::oneshot;

use super::{Slash, copy, model};
use crate::terminal::app::App;
use crate::terminal::panels::{Ask, Item, Picker};

pub const COMMAND: Slash = Slash {
    arguments: "[PROVIDER]",
    secret: true,
    ..Slash::new("login", "Sign in to a provider, or save its API key", run)
};

/// A way to get access to the provider that it names.
#[derive(Clone)]
enum Way {
    Browser(String),
    Key(String),
    Local(String),
}

fn run(app: &mut App, provider: &str) -> Result<(), UserError> {
    match provider.split_whitespace().collect::<Vec<_>>()[..] {
        [] => app.open(ways(app, "Provider")?),
        [provider] => {
            let provider = app.host.providers.provider(provider)?;
            let is_browser = provider.sign_in_kind().is_some() && !provider.takes_key();
            let id = provider.id;
            take(app, if is_browser { Way::Browser(id) } else { Way::Key(id) });
        }
        _ => {
            return Err(UserError::usage("`/login` takes only a provider's name")
                .hint("it asks for the key next"));
        }
    }
    Ok(())
}

/// Reports that no model could be chosen. With nothing set up at all, it offers the ways to get one instead.
pub fn first_start(app: &mut App, error: UserError, was_named: bool) {
    let is_bare = app.host.providers.all().is_ok_and(|all| !all.iter().any(Provider::is_set_up));
    match ways(app, "Sign in, use a local model, or choose whose API key you have") {
        Ok(picker) if is_bare && !was_named && app.state.model.is_none() => {
            app.open(picker.on_cancel(move |app| app.fail(&error)));
        }
        _ => app.fail(&error),
    }
}

fn ways(app: &App, title: &str) -> Result<Picker<Way>, UserError> {
    let sign_in = |provider: &Provider| {
        let item = Item::new(provider.sign_in_kind()?.label(), Way::Browser(provider.id.clone()));
        Some(item.note("in your browser"))
    };
    let key = |provider: &Provider| {
        let note = match provider.cloud_tool() {
            _ if provider.has_key() => "has a key".to_owned(),
            Some(tool) if provider.takes_key() => format!("a key, or the login of {tool}"),
            Some(tool) => format!("the login of {tool}"),
            None if provider.takes_key() => provider.key_variable().unwrap_or_default().to_owned(),
            None => return None,
        };
        Some(Item::new(&provider.id, Way::Key(provider.id.clone())).note(note))
    };
    let local = |provider: &Provider| {
        Item::new(&provider.id, Way::Local(provider.id.clone())).note("local models, with no key")
    };
    let is_local = |provider: &Provider| !provider.is_hosted() && provider.key_variable().is_some();
    let mut all = app.host.providers.all()?;
    let servers: Vec<_> = all.iter().filter(|provider| is_local(provider)).map(local).collect();
    all.retain(|provider| !is_local(provider));
    let items = all.iter().filter_map(sign_in).chain(servers).chain(all.iter().filter_map(key));
    Ok(Picker::new(title, take).items(items))
}

fn take(app: &mut App, way: Way) {
    match way {
        Way::Browser(provider) => begin_sign_in(app, provider),
        Way::Key(id) if app.host.providers.provider(&id).is_ok_and(|it| it.takes_key()) => {
            ask_for_key(app, id);
        }
        Way::Key(keyless) | Way::Local(keyless) => model::select(app, keyless),
    }
}

fn begin_sign_in(app: &mut App, provider: String) {
    let (providers, id) = (app.host.providers.clone(), provider.clone());
    app.spawn(async move { SignIn::begin(&providers, &id).await }, |app, begun| {
        app.on_success(begun, |app, sign_in| {
            app.say("Open this page to sign in:");
            app.print(Line::new(sign_in.page(), app.look.theme.link).wrap(app.size.columns));
            if app.host.workspace.variable("SSH_CONNECTION").is_some() {
                copy::to_clipboard(app, sign_in.page().to_owned());
            } else {
                omp_host::browser::open(sign_in.page(), &app.host.config);
            }
            wait_for_answer(app, sign_in, provider);
        });
    });
}

/// Waits for the browser to come back, or for its address to be pasted. Closing the panel ends the wait.
fn wait_for_answer(app: &mut App, sign_in: SignIn, provider: String) {
    let (paste, pasted) = oneshot::channel::<String>();
    let question =
        "Waiting for your browser. If it is on another machine, paste the address that it ends at.";
    app.open(Ask::new(question, move |_, address| drop(paste.send(address))));
    let answered = async move {
        let answer = tokio::select! {
            url = sign_in.callback() => Ok(url),
            text = pasted => sign_in.pasted(&text.ok()?),
        };
        Some((sign_in, answer))
    };
    app.spawn(answered, |app, answered| match answered {
        Some((sign_in, Ok(answer))) => {
            app.close::<Ask>();
            app.spawn(async move { sign_in.finish(&answer).await }, |app, finished| {
                app.on_success(finished, |app, news| report_access(app, provider, &news));
            });
        }
        Some((sign_in, Err(error))) => {
            app.fail(&error);
            wait_for_answer(app, sign_in, provider);
        }
        None => app.hint("the sign-in is cancelled"),
    });
}

fn ask_for_key(app: &mut App, provider: String) {
    let tool = app.host.providers.provider(&provider).ok().and_then(|it| it.cloud_tool());
    let mut question =
        format!("Paste your {provider} key. It is kept in a file that only you can read.");
    if let Some(tool) = tool {
        question += &format!(" Leave this empty to use the login of `{tool}`.");
    }
    let save = move |app: &mut App, key: String| {
        if key.is_empty() && tool.is_some() {
            return model::select(app, provider);
        }
        app.hint("checking the key");
        let (providers, id) = (app.host.providers.clone(), provider.clone());
        let saved = async move {
            let warning = providers.provider(&id)?.check_key(&key).await?;
            let path = omp_host::blocking(move || providers.save_key(&id, Some(&key))).await?;
            Ok::<_, UserError>((path, warning))
        };
        app.spawn(saved, |app, saved| match saved {
            Ok((path, warning)) => {
                if let Some(warning) = warning {
                    app.warn(&warning);
                }
                let news = format!("The key is saved in {}.", app.short_path(&path));
                report_access(app, provider, &news);
            }
            Err(error) => {
                app.fail(&error);
                ask_for_key(app, provider);
            }
        });
    };
    app.open(Ask::new(question, save).secret());
}

/// Says that a credential is saved, and uses the provider if the session has no model yet.
fn report_access(app: &mut App, provider: String, news: &str) {
    app.reload_session();
    app.say(news);
    if app.host.providers.provider(&provider).is_ok_and(|own| own.has_key_in_file()) {
        app.warn(&format!("models.yml gives {provider} an `apiKey`, which is used instead."));
    }
    match &app.state.model {
        None => model::select(app, provider),
        Some(model) if model.provider == provider => {}
        Some(_) => app.say(&format!("`/model {provider}` switches to it.")),
    }
}
