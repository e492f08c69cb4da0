use clap::Parser;
use omp_actors::memory::settings::backend;
use omp_engine::request::{
    AwaitRebuild, Consent, ManageMemory, PreviewRebuild, RebuildMemory, RebuildProgress,
};
use omp_engine::{Command, UserError};

use super::Slash;
use crate::memory::{Action, Memory, ModelAction, Wanted, progress_bar};
use crate::terminal::app::App;
use crate::terminal::panels::{Choice, Item};

pub const COMMAND: Slash = Slash {
    arguments: "[ACTION]",
    value: |app| format!("{:?}", backend(&app.host.config)).to_lowercase(),
    ..Slash::new("memory", "Look at the project's memory, clear it or rebuild it", run)
};

fn run(app: &mut App, words: &str) -> Result<(), UserError> {
    let parsed = Memory::try_parse_from(["/memory"].into_iter().chain(words.split_whitespace()));
    let memory = parsed.map_err(|_| {
        UserError::usage(format!("`/memory` cannot do `{words}`")).hint(
            "use view, status, clear, rebuild, or mm [show ID|history ID|refresh [ID]|seed|reload|delete ID]",
        )
    })?;
    let clear = matches!(
        memory.action,
        Some(Action::Clear { .. } | Action::Mm { action: Some(ModelAction::Reload) })
    );
    app.ask(Command::RefreshMemory { clear }, |app, ()| match memory.wanted() {
        Wanted::Other(action) => app.query(ManageMemory { action }, |app, it| app.say(&it)),
        Wanted::Rebuild { yes } => {
            app.query(PreviewRebuild {}, move |app, consent| offer(app, consent, yes));
        }
    });
    Ok(())
}

fn offer(app: &mut App, consent: Option<Consent>, yes: bool) {
    match consent {
        None => rebuild(app, Vec::new()),
        Some(Consent { sessions, .. }) if yes => rebuild(app, sessions),
        Some(Consent { question, sessions }) => {
            app.say(&question);
            let answers = [
                ('n', Item::new("Leave them out", Vec::new())),
                ('y', Item::new("Take them in", sessions)),
            ];
            app.open(Choice::new("Rebuild", answers, rebuild));
        }
    }
}

fn rebuild(app: &mut App, consented: Vec<String>) {
    app.query(RebuildMemory { consented }, |app, said| app.say(&said));
    follow(app, RebuildProgress::default());
}

fn follow(app: &mut App, seen: RebuildProgress) {
    app.query(AwaitRebuild { seen: Some(seen) }, |app, progress| {
        if let Some(progress) = progress {
            app.hint(progress_bar(progress.done, progress.total));
            follow(app, progress);
        }
    });
}
