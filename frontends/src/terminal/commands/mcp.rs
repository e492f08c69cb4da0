//! `/mcp`, and the servers' prompts as commands.

use omp_engine::{Command, Delivery, UserError};

use super::Slash;
use crate::terminal::app::App;
use crate::terminal::fuzzy;
use crate::terminal::link::Role;
use crate::terminal::panels::{Item, table};

pub const COMMAND: Slash = Slash {
    arguments: "[reconnect [NAME]]",
    ..Slash::new("mcp", "Show the MCP servers, or start them again", run)
};

fn run(app: &mut App, arguments: &str) -> Result<(), UserError> {
    if app.seat.role != Role::Owner {
        return Err(UserError::new("this session's MCP servers run in the omp that owns it")
            .hint("use `/mcp` there"));
    }
    let servers = app.services.mcp.clone();
    let known: Vec<_> = servers.all().iter().map(|server| server.name().to_owned()).collect();
    let (action, name) = arguments.split_once(' ').unwrap_or((arguments, ""));
    let restart = match (action.to_lowercase().as_str(), name.trim()) {
        ("" | "list", "") => Vec::new(),
        ("reconnect" | "reload", "") => known,
        ("reconnect", name) if known.iter().any(|known| known == name) => vec![name.to_owned()],
        ("reconnect", name) => {
            return Err(UserError::usage(format!("there is no MCP server `{name}`"))
                .hint("`/mcp` lists them"));
        }
        _ => {
            return Err(UserError::usage("`/mcp` takes only `reconnect`, and a server's name")
                .hint("add, remove and log in with `omp mcp` in a shell"));
        }
    };
    if !restart.is_empty() {
        app.hint("reconnecting");
    }
    let refreshed = async move {
        servers.refresh(restart.clone()).await;
        servers.started(|server| restart.iter().any(|name| name == server.name())).await;
    };
    app.spawn(refreshed, |app, ()| show(app));
    Ok(())
}

fn show(app: &mut App) {
    let servers = app.services.mcp.clone();
    let configured = servers.configured();
    let mut rows: Vec<_> =
        servers.all().iter().map(|server| (server.name().to_owned(), server.summary())).collect();
    let disabled = configured.entries.into_iter().filter(|entry| !entry.config.enabled);
    rows.extend(disabled.map(|entry| (entry.name, "disabled".into())));
    let untrusted = configured.untrusted.into_iter();
    rows.extend(untrusted.map(|entry| (entry.name, "not started until `omp trust`".into())));
    match rows.is_empty() {
        true => app.say("No MCP server is configured. Add one with `omp mcp add`."),
        false => app.print(table(&rows, &app.look.theme, app.size.columns)),
    }
    configured.problems.iter().for_each(|problem| app.warn(problem));
}

/// Connects in the background. Jobs first run after the first frame.
pub fn start_servers(app: &mut App) {
    if !omp_tools::mcp::listing::is_wanted(app.services.options.tools.as_deref())
        || app.seat.role != Role::Owner
    {
        return;
    }
    let servers = app.services.mcp.clone();
    let started = async move {
        servers.refresh(Vec::new()).await;
        servers.started(|_| true).await;
        servers.take_warnings()
    };
    app.spawn(started, |app, warnings| warnings.iter().for_each(|warning| app.warn(warning)));
}

pub(super) fn matching_prompts(app: &App, typed: &str) -> Vec<Item<String>> {
    let prompts = app.services.mcp.clone().prompts();
    let names: Vec<_> = prompts.iter().map(|prompt| prompt.name.as_str()).collect();
    let item = |index: usize| {
        let (prompt, name) = (&prompts[index], format!("/{}", names[index]));
        Item::new(&name, name.clone()).about(&prompt.about).note(&prompt.arguments)
    };
    fuzzy::rank(typed, &names, |_| 0).into_iter().map(item).collect()
}

/// Sends what `draft`, a `/server:prompt` with its arguments, stands for. After an error the draft is back.
pub fn send_prompt(app: &mut App, draft: &str, unknown: UserError) {
    let (servers, draft) = (app.services.mcp.clone(), draft.to_owned());
    let typed = draft.clone();
    app.spawn(async move { servers.expand(&typed).await?.ok_or(unknown) }, |app, expanded| {
        match expanded {
            Ok(message) => {
                app.send_or_hand_back(Command::Prompt { message, delivery: Delivery::Steer }, draft)
            }
            Err(error) => {
                app.draft.prepend(&draft);
                app.fail(&error);
            }
        }
    });
}
