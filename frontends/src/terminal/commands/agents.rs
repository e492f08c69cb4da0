use omp_actors::session::subagents::Agents;
use omp_engine::subagents::Child;
use omp_engine::{Outcome, UserError};

use super::Slash;
use crate::terminal::app::App;
use crate::terminal::panels::{Item, Picker, table};
use crate::terminal::scrubber::{self, Purpose};

pub const COMMAND: Slash =
    Slash::new("agents", "Open a subagent's conversation, or list the kinds of subagent", run);

fn run(app: &mut App, _: &str) -> Result<(), UserError> {
    if app.state.subagents.is_empty() {
        list_kinds(app);
        return Ok(());
    }
    let subagents = app.state.subagents.iter().rev().map(item);
    let kinds = Item::new("List the kinds of subagent", None);
    let picked = |app: &mut App, session: Option<String>| match session {
        Some(session) => {
            let opened = open(app, &session);
            app.report(opened);
        }
        None => list_kinds(app),
    };
    let picker = Picker::new("Subagents", picked).items(subagents.chain([kinds]));
    app.open(picker);
    Ok(())
}

fn item(child: &Child) -> Item<Option<String>> {
    let stage = match child.end {
        None => "working",
        Some((Outcome::Succeeded, _)) => "done",
        Some((Outcome::Failed, _)) => "failed",
        Some(_) => "stopped",
    };
    let label = format!("{} {}", child.agent, child.title);
    Item::new(label, Some(child.session.clone())).about(child.status()).note(stage)
}

/// Shows a subagent's conversation on the whole screen. It is read from the subagent's log, as far as that grows.
fn open(app: &mut App, session: &str) -> Result<(), UserError> {
    let folder = app.access.folder.as_ref().filter(|_| !app.unsaved);
    let folder = folder.and_then(|own| own.sibling(session)).ok_or_else(|| {
        UserError::new("the subagents of a session that is not saved cannot be opened")
            .hint("start omp without `--no-session`")
    })?;
    let shown = scrubber::run(app.host.workspace.clone(), folder, None, Purpose::Watch, app.look);
    app.lend_terminal(shown, |_, _| {});
    Ok(())
}

fn list_kinds(app: &mut App) {
    app.off_thread(
        |host| Agents::find(&host.config),
        |app, Agents { usable, faulty }| {
            let entries: Vec<_> =
                usable.iter().map(|agent| (&agent.name, &agent.description)).collect();
            app.print(table(&entries, &app.look.theme, app.size.columns));
            for (_, error) in faulty.iter() {
                app.fail(error);
            }
        },
    );
}
