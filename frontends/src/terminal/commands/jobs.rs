use omp_engine::Command;
use omp_engine::jobs::{Job, JobId};
use serde_json::json;

use super::Slash;
use crate::terminal::app::App;
use crate::terminal::panels::{Item, Picker};
use omp_draw as draw;

pub const COMMAND: Slash = Slash {
    key: "jobs",
    value: |app| match app.state.running_jobs().count() {
        0 => String::new(),
        running => format!("{running} running"),
    },
    ..Slash::new("jobs", "Look at a background job, or stop it", |app, _| {
        list(app);
        Ok(())
    })
};

/// Sends the running command to the background or, with none, lists the jobs.
pub fn detach_or_list(app: &mut App) {
    if app.state.foreground_commands().next().is_none() {
        return list(app);
    }
    // The command may have ended meanwhile, which is no error.
    app.send_then(Command::Detach, |app, result| {
        result.unwrap_or_else(|error| app.hint(error.message))
    });
}

fn list(app: &mut App) {
    if app.state.jobs.is_empty() {
        return app.hint("there are no background jobs");
    }
    let item = |job: &Job, action: &'static str| {
        let age = draw::duration(app.now.saturating_sub(job.started_at));
        let note = if job.is_running() { format!("running {age}") } else { job.status().into() };
        Item::new(&job.title, (action, job.id)).note(note)
    };
    let shown: Vec<_> = app.state.jobs.iter().rev().map(|job| item(job, "read")).collect();
    let stoppable: Vec<_> = app.state.running_jobs().map(|job| item(job, "stop")).collect();
    let act = |app: &mut App, (action, id): (&str, JobId)| {
        let arguments = json!({"action": action, "id": id});
        app.send(Command::Run { name: "job".into(), arguments, shared: false });
    };
    app.open(Picker::new("Jobs", act).tab("show output", shown).tab("stop", stoppable));
}
