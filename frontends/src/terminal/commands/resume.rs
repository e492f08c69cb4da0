use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use omp_engine::{TurnEnd, UserError};
use omp_host::Host;
use omp_host::project::workspace_of;
use omp_replay::search::{Passage, Speaker, Words};
use omp_store::Listing;

use super::Slash;
use crate::terminal::app::{App, Effect, Exit};
use crate::terminal::git::Checkouts;
use crate::terminal::link::Opening;
use crate::terminal::overview::words::age;
use crate::terminal::panels::{Item, Picker};
use omp_text::figures::count;

pub const COMMAND: Slash =
    Slash { arguments: "[SESSION]", ..Slash::new("resume", "Resume an earlier session", run) };

/// Older sessions are found by their titles.
const MAX_READ: usize = 200;
const MAX_CONTENT_BYTES: usize = 64 << 10;

#[derive(Clone, PartialEq)]
struct Id(String);

/// What takes too long to find out before the list opens.
#[derive(Clone, Default)]
struct Details {
    ending: &'static str,
    /// The git branch that was checked out at the session's last event.
    branch: Option<String>,
    /// In lower case.
    content: Arc<str>,
    quotable: Arc<str>,
}

fn run(app: &mut App, name: &str) -> Result<(), UserError> {
    if app.unsaved {
        return Err(UserError::new("with `--no-session`, omp cannot go on with a saved session")
            .hint("quit, and run `omp --resume`"));
    }
    if name.is_empty() {
        app.off_thread(
            |host| host.workspace.store().try_list(),
            |app, listed| app.on_success(listed, pick),
        );
    } else {
        resume(app, name.to_owned());
    }
    Ok(())
}

fn resume(app: &mut App, name: String) {
    let find = move |host: &Host| {
        let folder = host.workspace.store().find(&name, &host.workspace.cwd)?;
        Ok((folder.meta().is_some_and(|meta| !meta.is_in(&host.workspace.cwd)), folder))
    };
    app.off_thread(find, |app, found| match found {
        Ok((_, folder)) if folder.id() == app.state.id => app.hint("that is this session"),
        Ok((true, folder)) => app.request(Effect::Exit(Exit::Resume(folder.id().to_owned()))),
        Ok((false, folder)) => app.request(Effect::Open(Opening::Resume(folder))),
        Err(error) => app.fail(&error),
    });
}

/// The list opens at once, and learns what is inside the sessions while the user looks at it.
fn pick(app: &mut App, mut listings: Vec<Listing>) {
    listings.retain(|listing| listing.id != app.state.id && listing.meta.parent.is_none());
    let [here, all] = tabs(app, &listings, &[]);
    app.open(
        Picker::new("Resume", |app, Id(id)| resume(app, id))
            .tab("this folder", here)
            .tab("all", all),
    );
    app.off_thread(
        move |host| {
            let mut folders = HashMap::new();
            let details = listings.iter().take(MAX_READ).map(|listing| {
                let (cwd, at) = (Path::new(&listing.meta.cwd), listing.meta.updated_at);
                let checkouts =
                    folders.entry(cwd).or_insert_with(|| Checkouts::of(workspace_of(cwd)));
                let branch = checkouts.as_ref().and_then(|checkouts| checkouts.at(at));
                Details { branch: branch.map(str::to_owned), ..read_details(host, listing) }
            });
            let details: Vec<_> = details.collect();
            (listings, details)
        },
        |app, (listings, details)| {
            let tabs = tabs(app, &listings, &details);
            if let Some(picker) = app.panel::<Picker<Id>>() {
                tabs.into_iter().enumerate().for_each(|(tab, items)| picker.refill(tab, items));
            }
        },
    );
}

fn tabs(app: &App, listings: &[Listing], details: &[Details]) -> [Vec<Item<Id>>; 2] {
    let (mut here, mut all) = (Vec::new(), Vec::new());
    let worktrees = omp_host::WorktreeHome::of(&app.host.workspace);
    for (index, Listing { id, live, status, meta, .. }) in listings.iter().enumerate() {
        let Details { ending, branch, content, quotable } =
            details.get(index).cloned().unwrap_or_default();
        let branch = branch.map(|branch| format!(" ({branch})")).unwrap_or_default();
        let age = age(app.now.saturating_sub(meta.updated_at));
        let facts: Vec<_> = [if *live { status.name() } else { ending }, &age]
            .into_iter()
            .filter(|fact| !fact.is_empty())
            .collect();
        let title = if meta.title.is_empty() { "(no title)" } else { &meta.title };
        let item = Item {
            content,
            quotable,
            ..Item::new(title, Id(id.clone())).note(facts.join(app.look.theme.symbols.separator))
        };
        let (folder, turns) =
            (app.short_folder(meta.cwd.as_ref()), count(meta.turns as usize, "turn"));
        let item =
            item.about(format!("{folder}{branch}{}{turns}", app.look.theme.symbols.separator));
        if meta.is_in(&app.host.workspace.cwd) || worktrees.name_at(&meta.cwd).is_some() {
            here.push(item.clone());
        }
        all.push(item);
    }
    [here, all]
}

fn read_details(host: &Host, listing: &Listing) -> Details {
    let folder = host.workspace.store().folder(&listing.id);
    let is_spoken = |passage: &Passage| passage.by != Speaker::Tool;
    let (Words { mut passages, last_end }, damage) = Words::of(&folder, listing, is_spoken);
    let ending = match last_end {
        _ if damage.is_some() && passages.is_empty() => "unreadable",
        Some(TurnEnd::Crashed) => "crashed",
        Some(TurnEnd::Cancelled) => "stopped",
        Some(TurnEnd::Failed { .. }) => "failed",
        Some(TurnEnd::Done) | None => "",
    };
    // Prompts first: they are what people remember.
    passages.sort_by_key(|passage| passage.by);
    let mut content = listing.id.clone();
    for Passage { text, .. } in passages.into_iter().take_while(is_spoken) {
        let Some(room) = MAX_CONTENT_BYTES.checked_sub(content.len()) else { break };
        content.extend(["\n", &text[..text.floor_char_boundary(room)]]);
    }
    Details {
        ending,
        branch: None,
        content: content.to_lowercase().into(),
        quotable: content.into(),
    }
}
