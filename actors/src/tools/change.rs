//! What `edit` and `write` share: a change is planned from the file as it is, shown, and saved if the file still is so.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use bstr::ByteSlice;
use omp_engine::Display;
use omp_engine::approval::Detail;
use omp_engine::files::{Document, Ipynb, Seen, Sighting, digest};
use omp_engine::mask::Masker;
use similar::TextDiff;

use super::disk::{self, Staged};
use super::{CallContext, ToolError, blocking};
use crate::Environment;

/// A longer diff is cut before it goes into the log. The one in a question never is.
const MOST_DIFF_BYTES: usize = 256 * 1024;
/// After this a diff is still right, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// A file that is to be changed, as it is now.
pub struct Target {
    /// As the call wrote it.
    pub name: String,
    pub path: PathBuf,
    /// `None` if it does not exist.
    pub bytes: Option<Vec<u8>>,
    pub document: Document,
    masker: Arc<Masker>,
}

impl Target {
    pub fn load(name: &str, environment: &Environment) -> Result<Self, ToolError> {
        if name.trim().is_empty() || name.ends_with('/') || name.contains("://") {
            return Err(ToolError::new(format!("`path` must name a file, and `{name}` does not.")));
        }
        let failed = |error: io::Error| cannot_change(name, error);
        let path = disk::real_path(&environment.resolve(name)).map_err(failed)?;
        let bytes = disk::load(&path).map_err(failed)?;
        let document = Document::parse(bytes.as_deref().unwrap_or_default())
            .map_err(|error| cannot_change(name, format!("it {error}")))?;
        Ok(Self { name: name.to_owned(), path, bytes, document, masker: environment.masker() })
    }

    /// Text from the model, with this file's secrets in place of their placeholders.
    pub fn unmasked<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, ToolError> {
        self.masker
            .restore(text, self.document.text())
            .map_err(|error| ToolError::new(error.to_string()))
    }

    pub fn notebook(&self) -> Option<Ipynb<'_>> {
        Ipynb::parse(&self.path, self.document.text())
    }

    /// The notebook's bytes, with these cells in the form that `read` gives.
    pub fn with_cells(&self, notebook: &Ipynb, cells: &str) -> Result<Vec<u8>, ToolError> {
        let json = notebook.with_text(cells);
        let json = json.map_err(|error| cannot_change(&self.name, format!("it {error}")))?;
        Ok(self.document.save(json.as_bytes()))
    }

    fn digest(&self) -> Option<String> {
        self.bytes.as_deref().map(digest)
    }

    fn hunks(&self, after: &[u8]) -> String {
        let document = Document::parse(after);
        let new = document.as_ref().map_or(after, Document::text).to_str_lossy();
        let old = self.document.text().to_str_lossy();
        // Masked whole, as a hunk could begin in the middle of a private key.
        let (old, new) = (self.masker.mask(&old), self.masker.mask(&new));
        TextDiff::configure().timeout(DIFF_TIME).diff_lines(&*old, &*new).unified_diff().to_string()
    }
}

pub fn cannot_change(name: &str, why: impl fmt::Display) -> ToolError {
    ToolError::new(format!("Cannot change `{name}`: {why}."))
}

/// What the model knows of the file as it is now.
#[derive(Clone, Copy)]
pub enum Knowledge {
    None,
    /// It has changed since the model saw it.
    Stale,
    /// The model has not seen the line with this number.
    Partial(u64),
    Whole,
}

impl Knowledge {
    fn of(target: &Target, seen: &Seen) -> Self {
        match (seen.get(&*target.path.to_string_lossy()), target.digest()) {
            _ if target.document.text().is_empty() => Self::Whole,
            (None, _) => Self::None,
            (Some(sighting), now) if now.as_ref() != Some(&sighting.digest) => Self::Stale,
            (Some(sighting), _) => {
                sighting.unseen.first().map_or(Self::Whole, |(line, _)| Self::Partial(*line))
            }
        }
    }
}

/// The arguments of a tool that changes one file.
pub trait Change: Send + 'static {
    fn path(&self) -> &str;
    /// Refuses a change that the model knows too little to make.
    fn check(&self, target: &Target, knowledge: Knowledge) -> Result<(), ToolError>;
    /// The file's new bytes.
    fn plan(&self, target: &Target) -> Result<Vec<u8>, ToolError>;
}

/// Remembers each file as it was when the user was asked about it, since the answer holds for that file alone.
#[derive(Clone, Default)]
pub struct Changer {
    asked: Arc<Mutex<HashMap<PathBuf, Option<String>>>>,
}

struct Saved {
    path: PathBuf,
    sighting: Sighting,
    name: String,
    hunks: String,
    created: bool,
}

impl Changer {
    pub fn details(&self, change: &impl Change, environment: &Environment) -> Vec<Detail> {
        let hunks = Target::load(change.path(), environment).and_then(|target| {
            let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
            asked.insert(target.path.clone(), target.digest());
            Ok(target.hunks(&change.plan(&target)?))
        });
        let path = change.path().to_owned();
        hunks.map(|hunks| vec![Detail::Diff { path, hunks }]).unwrap_or_default()
    }

    pub async fn run(&self, change: impl Change, context: &CallContext) -> Result<(), ToolError> {
        let (changer, environment, seen) =
            (self.clone(), context.environment.clone(), context.state.seen.clone());
        let Saved { path, sighting, name, mut hunks, created } =
            blocking(move || changer.save(&change, &environment, &seen)).await?;
        context.saw(&path, sighting).await;

        let count = |sign| hunks.lines().filter(|line| line.starts_with(sign)).count();
        let counts = format!("+{} -{}", count('+'), count('-'));
        let verb = if created { "Created" } else { "Changed" };
        let said = format!("{verb} `{name}` ({counts}).");
        if hunks.len() > MOST_DIFF_BYTES {
            let whole_lines = hunks.as_bytes()[..MOST_DIFF_BYTES].rfind_byte(b'\n');
            hunks.truncate(whole_lines.map_or(0, |at| at + 1));
            hunks.push_str("\\ The rest of the diff is left out\n");
        }
        if !hunks.is_empty() {
            context.display(Display::Diff { path: name, hunks }).await;
        }
        context.summarize(counts).await;
        context.print(said).await;
        Ok(())
    }

    fn save(
        &self,
        change: &impl Change,
        environment: &Environment,
        seen: &Seen,
    ) -> Result<Saved, ToolError> {
        let target = Target::load(change.path(), environment)?;
        let asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner).remove(&target.path);
        let knowledge = Knowledge::of(&target, seen);
        // Where the model has seen the file, that sighting already tells whether it has changed.
        let moved_on = asked.is_some_and(|then| then != target.digest())
            && (matches!(knowledge, Knowledge::None) || target.document.text().is_empty());
        change.check(&target, if moved_on { Knowledge::Stale } else { knowledge })?;

        let after = change.plan(&target)?;
        if target.bytes.as_ref() != Some(&after) {
            Staged::new(&target.path, target.bytes.as_deref(), &after)
                .and_then(Staged::commit)
                .map_err(|error| cannot_change(&target.name, error))?;
        }
        let sighting = match knowledge {
            Knowledge::Whole => Sighting::whole(&after),
            _ => Sighting::page(&after, (1, 0), after.lines().count() as u64),
        };
        let (hunks, created) = (target.hunks(&after), target.bytes.is_none());
        Ok(Saved { path: target.path, sighting, name: target.name, hunks, created })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Options;
    use crate::tools::edit::EditArgs;

    #[test]
    fn a_file_saved_while_the_question_was_open_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let variables = [("HOME".into(), folder.path().into())].into();
        let environment = Environment::load(folder.path(), variables, Options::default()).unwrap();
        let arguments = json!({"path": "a", "edits": [{"old_text": "old", "new_text": "new"}]});
        let edit: EditArgs = serde_json::from_value(arguments).unwrap();
        let (changer, path) = (Changer::default(), folder.path().join("a"));

        std::fs::write(&path, "old\n").unwrap();
        let diff = Detail::Diff { path: "a".into(), hunks: "@@ -1 +1 @@\n-old\n+new\n".into() };
        assert_eq!(changer.details(&edit, &environment), [diff]);
        std::fs::write(&path, "gold\n").unwrap();
        let refusal = changer.save(&edit, &environment, &Seen::new()).err().unwrap();
        assert!(refusal.text.contains("has changed"));
        assert_eq!(std::fs::read(&path).unwrap(), b"gold\n");
    }
}
