use omp_engine::diff::Diff;
use omp_engine::output::fenced;
use omp_engine::request::GetDiff;
use omp_engine::{Command, UserError};
use omp_tools::permissions::HiddenFiles;
use serde_json::json;

use super::{Slash, require_idle};
use crate::terminal::app::App;

pub const COMMAND: Slash = Slash {
    arguments: "[FOCUS]",
    ..Slash::new("review", "Have the reviewer agent look for faults in the changes", run)
};

/// Past this, a file's hunks are only named. The assignment stays in the conversation, and so is paid for again.
const MAX_QUOTED_BYTES: usize = 32 << 10;

fn run(app: &mut App, focus: &str) -> Result<(), UserError> {
    require_idle(app)?;
    let focus = focus.to_owned();
    let root = app.host.workspace.root.clone();
    let hidden = HiddenFiles::around(&root, &app.host.config)?;
    app.query(GetDiff { turn: None }, move |app, mut diff| {
        diff.files.retain(|file| !hidden.contains(&root.join(&file.stat.path)));
        start(app, &diff, &focus)
    });
    Ok(())
}

fn start(app: &mut App, diff: &Diff, focus: &str) {
    let assignment = assignment(diff, focus);
    let task =
        json!({"agent": "reviewer", "description": "Review the changes", "assignment": assignment});
    app.send(Command::Run {
        name: "task".into(),
        arguments: json!({"tasks": [task]}),
        shared: true,
    });
}

fn assignment(diff: &Diff, focus: &str) -> String {
    let opening = if diff.files.is_empty() {
        "Review the uncommitted changes."
    } else {
        "Review these changes, and no others. The files hold them now, and the paths start from the workspace's root."
    };
    let mut text = format!("{opening} {focus}").trim_end().to_owned();
    for file in &diff.files {
        let mut hunks = file.hunks.concat();
        if text.len() + hunks.len() > MAX_QUOTED_BYTES {
            let headers: Vec<_> =
                file.hunks.iter().filter_map(|hunk| hunk.lines().next()).collect();
            hunks = headers.join("\n");
        }
        text += &format!("\n\n{}\n{}", file.stat.words(), fenced("diff", hunks.trim_end()));
    }
    text
}
