//! What every tool that changes files shares: a change is planned from the files as they are, shown, and saved if they
//! still are so.
//!
//! Invariant: a change to several files lands whole or not at all. If a crash cuts it off, its [`Intent`] tells how far it
//! came.

mod diff;
mod editor;
mod intent;
mod lock;
mod replace;
mod target;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use diff::Diff;
pub use editor::{EditorFiles, FileRequest};
pub use intent::Intent;
use omp_engine::approval::{Detail, ToolApprovalDecision};
use omp_engine::files::FileView;
use omp_engine::{Display, State};
use omp_host::files::disk;
use omp_host::{Config, Secrets, blocking};
use parking_lot::Mutex;
pub(crate) use replace::overwrite;
use replace::{Replacement, replace_all};
pub use target::{Knowledge, Target, cannot_change};

use crate::approval::judge_writes;
use crate::language_servers::{LanguageServers, Revision};
use crate::{CallContext, Reach, ToolError};

/// A longer diff is cut before it goes into the log. The one in a question never is.
const MAX_DIFF_BYTES: usize = 256 * 1024;

/// A tool's arguments, as the steps that they come to with the files as they are.
pub trait Plan: Send + 'static {
    fn steps(&self, loader: &FileLoader) -> Result<Vec<Step>, ToolError>;
}

/// One file's part in a change.
pub struct Step {
    pub target: Target,
    pub knowledge: Knowledge,
    /// `None` deletes the file.
    pub after: Option<Vec<u8>>,
    /// Where the file moves to. Nothing is there yet.
    pub destination: Option<Target>,
}

impl Step {
    /// A step that gives `target` these bytes, and leaves it where it is.
    pub fn in_place(target: Target, knowledge: Knowledge, after: Vec<u8>) -> Self {
        Self { target, knowledge, after: Some(after), destination: None }
    }

    /// The file as it is called afterwards.
    fn place(&self) -> &Target {
        self.destination.as_ref().unwrap_or(&self.target)
    }

    fn diff(&self, max_bytes: usize) -> Diff {
        self.target.diff(self.after.as_deref().unwrap_or_default(), max_bytes)
    }

    /// A moved file is in its new place before it leaves the old one.
    fn replacements(&self) -> Vec<Replacement<'_>> {
        let path = &*self.target.path;
        let before = self.target.bytes();
        let after = self.after.as_deref();
        match &self.destination {
            Some(destination) => vec![
                Replacement { path: &destination.path, before: None, after, like: Some(path) },
                Replacement { path, before, after: None, like: None },
            ],
            None if before == after => vec![],
            None => vec![Replacement { path, before, after, like: None }],
        }
    }

    fn describe(&self) -> String {
        let name = &self.target.name;
        match (&self.destination, self.target.bytes(), &self.after) {
            (Some(destination), ..) => format!("Moved `{name}` to `{}`", destination.name),
            (_, None, _) => format!("Created `{name}`"),
            (.., None) => format!("Deleted `{name}`"),
            _ => format!("Changed `{name}`"),
        }
    }

    fn view(&self) -> Option<FileView> {
        self.after.as_deref().map(|after| match self.knowledge {
            Knowledge::Whole => FileView::whole(after),
            _ => FileView::page(after, (1, 0), after.lines().count() as u64),
        })
    }
}

/// Where a plan gets its files.
pub struct FileLoader<'a> {
    changer: &'a Changer,
    /// `None` while the change is only being shown.
    state: Option<&'a State>,
}

impl FileLoader<'_> {
    pub fn resolve(&self, name: &str) -> PathBuf {
        self.changer.config.workspace.resolve(name)
    }

    /// A file whose content the plan does not depend on.
    pub fn load(&self, name: &str) -> Result<Target, ToolError> {
        Target::load(name, &self.changer.config.workspace, self.changer.secrets.masker())
    }

    /// A file that the plan depends on, with what the model knows of it.
    pub fn open(&self, name: &str) -> Result<(Target, Knowledge), ToolError> {
        let target = self.load(name)?;
        let mut asked = self.changer.asked.lock();
        let Some(state) = self.state else {
            asked.insert(target.path.clone(), target.digest());
            return Ok((target, Knowledge::Whole));
        };
        let knowledge = Knowledge::of(&target, state);
        // Where the model has seen the file, that view already tells whether it has changed.
        let moved_on = asked.remove(&target.path).is_some_and(|then| then != target.digest())
            && (matches!(knowledge, Knowledge::None) || target.document.text().is_empty());
        Ok((target, if moved_on { Knowledge::Stale } else { knowledge }))
    }
}

/// Judges, shows and saves the changes of one tool.
#[derive(Clone)]
pub struct Changer {
    config: Config,
    secrets: Secrets,
    servers: Arc<LanguageServers>,
    editor: Option<EditorFiles>,
    /// Each file as it was when the user was asked about it, since the answer holds for that file alone.
    asked: Arc<Mutex<HashMap<PathBuf, Option<String>>>>,
}

impl Changer {
    pub fn new(config: Config, secrets: Secrets, servers: Arc<LanguageServers>) -> Self {
        Self { config, secrets, servers, editor: None, asked: Arc::default() }
    }

    /// Has the changes saved by an editor, if there is one.
    #[must_use]
    pub fn through(self, editor: Option<EditorFiles>) -> Self {
        Self { editor, ..self }
    }

    /// The files of these names, as all that a call may change.
    pub fn reach(&self, names: impl IntoIterator<Item = impl AsRef<Path>>) -> Reach {
        let places =
            names.into_iter().map(|name| disk::real_path(&self.config.workspace.resolve(name)));
        Reach::Files(places.flatten().filter(|place| !place.is_dir()).collect())
    }

    /// What the gate is told about a change to the files of these names.
    pub fn judge(&self, names: impl IntoIterator<Item = impl AsRef<Path>>) -> ToolApprovalDecision {
        let resolve = |name| self.config.workspace.resolve(name);
        let paths: Vec<_> = names.into_iter().map(resolve).collect();
        judge_writes(paths.iter().map(PathBuf::as_path), &self.config)
    }

    pub fn details(&self, plan: &impl Plan) -> Vec<Detail> {
        let steps = plan.steps(&FileLoader { changer: self, state: None });
        let mut details = Vec::new();
        for step in steps.unwrap_or_default() {
            let (name, place) = (&step.target.name, step.place().name.clone());
            let note = |label: &str, text| Detail::Text { label: label.into(), text };
            details.extend(step.after.is_none().then(|| note("Delete", name.clone())));
            details.extend(
                step.destination.is_some().then(|| note("Move", format!("{name} to {place}"))),
            );
            details.push(Detail::Diff { path: place, hunks: step.diff(usize::MAX).hunks });
        }
        details
    }

    pub async fn run(&self, plan: impl Plan, context: &CallContext) -> Result<(), ToolError> {
        let changer = self.clone();
        let state = context.state.clone();
        let intent = Intent::path(&context.session, context.call);
        let (saved, intent) =
            blocking(move || (changer.save(&plan, &state, &intent), intent)).await;
        let saved = saved.inspect_err(|_| _ = std::fs::remove_file(&intent))?;
        context.end_changes().await;
        let (mut total, mut said) = ((0, 0), Vec::new());
        for (step, diff @ Diff { hunks, added, removed, places }) in &saved {
            if let Some(view) = step.view() {
                context.saw(&step.place().path, view).await;
            }
            total = (total.0 + added, total.1 + removed);
            let is_in_place =
                step.target.exists && step.after.is_some() && step.destination.is_none();
            let at = if is_in_place && !places.is_empty() {
                format!(" at {}", diff.whereabouts())
            } else {
                String::new()
            };
            let line = format!("{} (+{added} -{removed}){at}.", step.describe());
            // A diff does not show that a file was moved or deleted.
            if step.destination.is_some() || step.after.is_none() {
                context.remark(&line);
            }
            said.push(line);
            if !hunks.is_empty() {
                let path = step.place().name.clone();
                context.display(Display::Diff { path, hunks: hunks.clone() }).await;
            }
        }
        context.summarize_change(total.0, total.1).await;
        context.print(said.join("\n")).await;
        if intent.exists() {
            context.flush().await;
            context.reporter.until_written().await;
            let _ = std::fs::remove_file(intent);
        }

        let revisions = saved.iter().filter_map(|(step, _)| {
            let Target { name, path, .. } = step.place();
            Some(Revision {
                name,
                path,
                before: step.target.document.text(),
                after: step.after.as_deref()?,
            })
        });
        let news = self.servers.news(revisions.collect());
        for line in context.cancel.run_until_cancelled(news).await.unwrap_or_default() {
            context.print(format!("\n{line}")).await;
            context.remark(line);
        }
        Ok(())
    }

    /// Each step with its diff. If there is more than one file, an [`Intent`] is left at `intent`.
    fn save(
        &self,
        plan: &impl Plan,
        state: &State,
        intent: &Path,
    ) -> Result<Vec<(Step, Diff)>, ToolError> {
        let steps = plan.steps(&FileLoader { changer: self, state: Some(state) })?;
        let targets =
            || steps.iter().flat_map(|step| step.destination.iter().chain([&step.target]));
        let mut names = HashMap::new();
        if let Some(twice) = targets().find(|it| names.insert(&*it.path, &*it.name).is_some()) {
            return Err(cannot_change(&twice.name, "the call names it twice; join the two parts"));
        }
        let changes: Vec<_> = steps.iter().flat_map(Step::replacements).collect();
        let prefix = Intent::prefix(intent);
        if changes.len() > 1 {
            let named = changes.iter().map(|change| (names[change.path], change));
            Intent::new(named, &prefix).write(intent).map_err(|error| {
                format!("No file was changed. The session's folder cannot be written: {error}.")
            })?;
        }
        match &self.editor {
            Some(editor) => editor.replace_all(&changes, &prefix),
            None => replace_all(&changes, &prefix),
        }
        .map_err(|(path, error)| cannot_change(names[path], error))?;
        let diffs: Vec<_> = steps.iter().map(|step| step.diff(MAX_DIFF_BYTES)).collect();
        Ok(steps.into_iter().zip(diffs).collect())
    }
}

#[cfg(test)]
mod tests {
    use omp_host::{Host, Workspace};
    use serde_json::json;

    use super::*;
    use crate::files::edit::EditArgs;

    #[test]
    fn a_file_saved_while_the_question_was_open_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let variables = [("HOME".into(), folder.path().into())].into();
        let host =
            Host::new(Config::with_defaults(Workspace::locate(folder.path(), variables).unwrap()));
        let servers = LanguageServers::new(host.config.clone(), host.secrets.clone());
        let arguments = json!({"path": "a", "edits": [{"old_text": "old", "new_text": "new"}]});
        let edit: EditArgs = serde_json::from_value(arguments).unwrap();
        let changer = Changer::new(host.config, host.secrets, servers.into());
        let path = folder.path().join("a");

        std::fs::write(&path, "old\n").unwrap();
        let diff = Detail::Diff { path: "a".into(), hunks: "@@ -1 +1 @@\n-old\n+new\n".into() };
        assert_eq!(changer.details(&edit), [diff]);
        std::fs::write(&path, "gold\n").unwrap();
        let refusal = changer.save(&edit, &State::default(), Path::new("unused")).err().unwrap();
        assert!(refusal.text.contains("has changed"));
        assert_eq!(std::fs::read(&path).unwrap(), b"gold\n");
    }
}
