use omp_actors::session::subagents::Agents;
use omp_actors::session::subagents::settings::DEPTH_LIMIT;
use omp_engine::subagents::Child;
use omp_engine::{Outcome, UserError};
use omp_store::SessionFolder;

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
    let (folder, children) =
        (app.access.folder.clone(), app.state.subagents.iter().cloned().collect::<Vec<_>>());
    app.off_thread(move |_| family(children.iter(), folder.as_ref(), 0), pick);
    Ok(())
}

/// These subagents from the newest on, each followed by its own, with their depths.
fn family<'a>(
    children: impl DoubleEndedIterator<Item = &'a Child>,
    parent: Option<&SessionFolder>,
    depth: usize,
) -> Vec<(usize, Child)> {
    let mut all = Vec::new();
    for child in children.rev() {
        all.push((depth, child.clone()));
        let folder = parent.and_then(|parent| parent.sibling(&child.session));
        if depth < DEPTH_LIMIT
            && let Some(Ok(loaded)) = folder.as_ref().map(SessionFolder::load)
        {
            all.extend(family(loaded.state.subagents.iter(), folder.as_ref(), depth + 1));
        }
    }
    all
}

fn pick(app: &mut App, family: Vec<(usize, Child)>) {
    let subagents = family.iter().map(|(depth, child)| item(child, *depth));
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
}

fn item(child: &Child, depth: usize) -> Item<Option<String>> {
    let stage = match child.end {
        None => "working",
        Some((Outcome::Succeeded, _)) => "done",
        Some((Outcome::Failed, _)) => "failed",
        Some(_) => "stopped",
    };
    let label = format!("{}{} {}", "  ".repeat(depth), child.agent, child.title);
    Item::new(label, Some(child.session.clone())).about(child.status()).note(stage)
}

/// Shows a subagent's conversation on the whole screen. It follows the subagent's log as that grows.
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
