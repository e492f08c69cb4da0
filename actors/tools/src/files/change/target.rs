//! A file that a tool is to change, and what the model knows of it.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use std::{fmt, io};

use bstr::ByteSlice;
use omp_engine::mask::{Destination, Masker, placeholders};
use omp_engine::wire::digest;
use omp_engine::{Millis, State};
use omp_host::files::{disk, spelling};
use omp_host::process::find_program;
use omp_host::project::workspace_of;
use omp_host::repository::Repository;
use omp_host::{Workspace, secrets};

use super::diff::Diff;
use crate::ToolError;
use crate::document::{Document, Ipynb, text_of};

/// A file that is to be changed, as it is now.
pub struct Target {
    /// As the call wrote it.
    pub name: String,
    pub path: PathBuf,
    pub exists: bool,
    pub document: Document,
    masker: Arc<Masker>,
    git: Option<PathBuf>,
}

impl Target {
    pub fn load(name: &str, workspace: &Workspace, masker: Arc<Masker>) -> Result<Self, ToolError> {
        if name.trim().is_empty() || name.ends_with('/') || name.contains("://") {
            return Err(ToolError::new(format!("`path` must name a file, and `{name}` does not.")));
        }
        let failed = |error: io::Error| cannot_change(name, error);
        let path = disk::real_path(&workspace.resolve(name)).map_err(failed)?;
        if workspace.lost_folder().is_some_and(|lost| path.starts_with(lost)) {
            return Err(cannot_change(name, "its folder is gone, and is not made again unasked"));
        }
        let bytes = disk::load(&path).map_err(failed)?;
        let exists = bytes.is_some();
        let document = Document::parse(bytes.unwrap_or_default())
            .map_err(|error| cannot_change(name, format!("it {error}")))?;
        let git = find_program("git", workspace);
        Ok(Self { name: name.to_owned(), path, exists, document, masker, git })
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        self.exists.then(|| self.document.bytes())
    }

    /// The error for a file that does not exist. `advice` is for one that has no near namesake either.
    pub fn missing(&self, advice: &str) -> ToolError {
        cannot_change(&self.name, spelling::no_such_file(&self.path, advice))
    }

    /// Text from the model, with the secrets that this file may hold in place of their placeholders.
    pub fn unmasked<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, ToolError> {
        if placeholders(text).next().is_none() {
            return Ok(text.into());
        }
        // The model has seen a notebook's secrets as they stand in its cells, without JSON's escapes.
        let cells = self.notebook().map(|notebook| notebook.text()).unwrap_or_default();
        let root = workspace_of(self.path.parent().unwrap_or(&self.path));
        let repository = self.git.clone().and_then(|git| Repository::with_program(git, root));
        let file = Destination {
            text: &[self.document.text(), cells.as_bytes()].concat(),
            audience: &|| secrets::audience(&self.path, repository.as_ref()),
            is_tracked: &|value| {
                repository.as_ref().is_some_and(|it| secrets::is_tracked(value, it))
            },
        };
        self.masker.restore(text, &file).map_err(|error| ToolError::new(error.to_string()))
    }

    /// The text with its secrets masked. It is done whole, as a few lines could begin in the middle of a private key.
    pub fn masked<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.masker.mask_bytes(text)
    }

    fn changed_at(&self) -> Option<Millis> {
        let time = self.path.metadata().ok()?.modified().ok()?;
        time.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok()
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

    /// As [`Self::with_cells`], for an edit, which must make a difference.
    pub fn with_edited_cells(&self, notebook: &Ipynb, cells: &[u8]) -> Result<Vec<u8>, ToolError> {
        match self.with_cells(notebook, &cells.to_str_lossy())? {
            same if self.bytes() == Some(&*same) => {
                Err(cannot_change(&self.name, "only the sources of its cells can be edited"))
            }
            bytes => Ok(bytes),
        }
    }

    pub fn digest(&self) -> Option<String> {
        self.bytes().map(digest)
    }

    pub(super) fn diff(&self, after: &[u8], max_bytes: usize) -> Diff {
        let new = text_of(after).unwrap_or(after.into());
        let (old, new) = (self.masked(self.document.text()), self.masked(&new));
        Diff::new(&old.to_str_lossy(), &new.to_str_lossy(), max_bytes)
    }
}

/// The error for a file that a tool may not or cannot change.
pub fn cannot_change(name: &str, why: impl fmt::Display) -> ToolError {
    ToolError::new(format!("Cannot change `{name}`: {why}."))
}

/// What the model knows of the file as it is now.
#[derive(Clone, Copy)]
pub enum Knowledge {
    None,
    /// It has changed since the model saw it.
    Stale,
    /// So it has, but by a command of the model's own, such as a formatter.
    Reworked,
    /// The model has not seen the line with this number.
    Partial(u64),
    Whole,
}

impl Knowledge {
    pub fn of(target: &Target, state: &State) -> Self {
        let view = state.seen.get(&*target.path.to_string_lossy());
        let current = view.filter(|it| target.digest().is_some_and(|now| now == it.digest));
        let masked = LazyCell::new(|| target.masked(target.document.text()));
        match current.map(|view| view.unseen.first()) {
            _ if target.document.text().is_empty() => Self::Whole,
            Some(None) => Self::Whole,
            _ if state.attached().any(|text| text.as_bytes() == &**masked) => Self::Whole,
            Some(Some((line, _))) => Self::Partial(*line),
            None if view.is_none() => Self::None,
            _ if target.changed_at().is_some_and(|at| state.ran_a_command_at(at)) => Self::Reworked,
            _ => Self::Stale,
        }
    }

    /// Why the model may not replace or delete the file, to follow its name.
    pub fn shortfall(self) -> Option<String> {
        match self {
            Self::Whole => None,
            Self::None => Some("already exists, and you have not read it".into()),
            Self::Stale | Self::Reworked => Some("has changed since you last saw it".into()),
            Self::Partial(line) => Some(format!("has lines that you have not read, from {line}")),
        }
    }
}
