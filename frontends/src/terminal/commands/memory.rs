use clap::Parser;
use omp_actors::memory::{Scope, commands};
use omp_engine::{Command, UserError};
use tokio::sync::watch;

use super::Slash;
use crate::cli::memory::{Action, Memory, ModelAction, progress_bar, question};
use crate::terminal::app::App;
use crate::terminal::panels::{Item, Picker};

pub const COMMAND: Slash = Slash {
    arguments: "[ACTION]",
    value: |app| format!("{:?}", app.services.memories.backend()).to_lowercase(),
    ..Slash::new("memory", "Look at the project's memory, clear it or rebuild it", run)
};

fn run(app: &mut App, words: &str) -> Result<(), UserError> {
    let parsed = Memory::try_parse_from(["/memory"].into_iter().chain(words.split_whitespace()));
    let action = parsed.map(|memory| memory.action.unwrap_or_default()).map_err(|_| {
        UserError::usage(format!("`/memory` cannot do `{words}`")).hint(
            "use view, status, clear, rebuild, or mm [show ID|history ID|refresh [ID]|seed|reload|delete ID]",
        )
    })?;
    let clear =
        matches!(action, Action::Clear { .. } | Action::Mm { action: Some(ModelAction::Reload) });
    app.send(Command::RefreshMemory { clear });
    let (scope, state) = (Scope::of(&app.services.memories), app.state.clone());
    match action {
        Action::Rebuild { yes } => app.spawn(
            async move { (commands::unconsented(&scope).await, scope) },
            move |app, (sessions, scope)| match sessions {
                Ok(sessions) => {
                    let ids = sessions.iter().map(|listing| listing.id.clone()).collect();
                    if yes || sessions.is_empty() {
                        return rebuild(app, scope, ids);
                    }
                    app.say(&question(&scope, &sessions));
                    let answers =
                        [Item::new("Leave them out", Vec::new()), Item::new("Take them in", ids)];
                    app.open(
                        Picker::new("Rebuild", |app, ids| rebuild(app, scope, ids)).items(answers),
                    );
                }
                Err(error) => app.fail(&error),
            },
        ),
        action => app.spawn(async move { action.perform(&scope, Some(state)).await }, show),
    }
    Ok(())
}

fn rebuild(app: &mut App, scope: Scope, consented: Vec<String>) {
    let (bar, bars) = watch::channel(String::new());
    follow(app, bars);
    let progress = move |done, total| drop(bar.send(progress_bar(done, total)));
    app.spawn(async move { commands::rebuild(&scope, consented, &progress).await }, show);
}

fn follow(app: &mut App, mut bars: watch::Receiver<String>) {
    app.spawn(async move { bars.changed().await.ok().map(|()| bars) }, |app, bars| {
        if let Some(bars) = bars {
            app.hint(bars.borrow().clone());
            follow(app, bars);
        }
    });
}

fn show(app: &mut App, said: Result<String, UserError>) {
    match said {
        Ok(text) => app.say(&text),
        Err(error) => app.fail(&error),
    }
}
