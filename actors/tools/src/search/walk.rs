//! What `grep` and `glob` share: which files a search covers.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use globset::{ErrorKind, GlobBuilder, GlobSet};
use ignore::types::{Types, TypesBuilder};
use ignore::{DirEntry, WalkState};
use omp_engine::approval::Detail;
use omp_engine::output::counted;
use omp_host::Workspace;
use omp_host::files::{accents, spelling, walk};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::permissions::HiddenFiles;
use crate::{CallContext, ToolError};

const MAX_THREADS: usize = 12;

/// The files that one search covers, and what went wrong on the way.
pub struct Walk {
    root: PathBuf,
    /// The same place in each added folder, for a search that names no folder.
    more_roots: Vec<PathBuf>,
    cwd: PathBuf,
    filter: Option<Filter>,
    types: Types,
    ignored: bool,
    hidden: HiddenFiles,
    has_hidden_a_file: AtomicBool,
    cancel: CancellationToken,
    has_met_a_file: AtomicBool,
    /// How many places could not be searched, and the reason for the first by name.
    failures: Mutex<(u64, Option<String>)>,
}

#[derive(Clone)]
struct Filter {
    text: String,
    glob: GlobSet,
    /// It has no `/`, so it is for names at any depth.
    by_name: bool,
    /// It began with `!`.
    negated: bool,
}

impl Walk {
    /// The files under `path` that match `glob`. Either may be empty.
    pub fn new(
        path: &str,
        glob: &str,
        ignored: bool,
        context: &CallContext,
    ) -> Result<Self, ToolError> {
        let CallContext { workspace, config, cancel, .. } = context;
        let root = workspace.resolve(path);
        let hidden = HiddenFiles::around(&root, config).map_err(|error| error.with_hint())?;
        if let Err(error) = root.metadata() {
            let error = spelling::near_miss(&root).unwrap_or_else(|| error.to_string());
            return Err(ToolError::new(format!("Cannot search `{path}`: {error}.")));
        }
        let (negated, glob) = glob.strip_prefix('!').map_or((false, glob), |glob| (true, glob));
        let by_name = !glob.contains('/');
        // The walk starts as deep as the glob allows, which may also be outside the folder, or in an ignored one.
        let plain = glob.find(['*', '?', '[', '{', '\\']).map_or(glob, |at| &glob[..at]);
        let deepest = plain.rfind('/').filter(|_| !negated).map_or(0, |at| at + 1);
        let (folder, rest) = glob.split_at(deepest);
        let root = workspace.resolve(if folder.starts_with("~/") {
            folder.into()
        } else {
            Path::new(path).join(folder)
        });

        let is_everywhere =
            path.is_empty() && !folder.starts_with(['/', '~']) && !folder.contains("..");
        let added = workspace.added.iter().filter(|_| is_everywhere);
        let more_roots = added.map(|added| added.join(folder).components().collect()).collect();

        let set = compile(rest, false)
            .map_err(|error| format!("`{glob}` is not a valid glob: {}.", error.kind()))?;
        Ok(Self {
            root: root.components().collect(),
            more_roots,
            cwd: workspace.cwd.clone(),
            filter: (!rest.is_empty()).then_some(Filter {
                text: rest.into(),
                glob: set,
                by_name,
                negated,
            }),
            types: Types::empty(),
            ignored,
            hidden,
            has_hidden_a_file: AtomicBool::default(),
            cancel: cancel.clone(),
            has_met_a_file: AtomicBool::default(),
            failures: Mutex::default(),
        })
    }

    /// Only the files of one of ripgrep's types, such as `go`, unless that is empty.
    pub fn of_type(self, name: &str) -> Result<Self, ToolError> {
        if name.is_empty() {
            return Ok(self);
        }
        let types = TypesBuilder::new().add_defaults().select(name).build();
        let types = types.map_err(|_| format!("There is no file type `{name}`. Use `glob`."))?;
        Ok(Self { types, ..self })
    }

    /// Visits the files on several threads. Each thread makes a visitor of its own, which gets all but folders, in no
    /// order. Links are not followed.
    pub fn visit<'a, Visitor: FnMut(&DirEntry) -> io::Result<()> + Send + 'a>(
        &'a self,
        mut make_visitor: impl FnMut() -> Visitor,
    ) {
        for root in [&self.root].into_iter().chain(&self.more_roots).filter(|it| it.exists()) {
            self.visit_below(root, &mut make_visitor);
        }
    }

    fn visit_below<'a, Visitor: FnMut(&DirEntry) -> io::Result<()> + Send + 'a>(
        &'a self,
        root: &'a Path,
        mut make_visitor: impl FnMut() -> Visitor,
    ) {
        // An added folder may hold the first root, which has had its walk.
        let walked = (root != self.root).then_some(self.root.as_path());
        let obeys_rules = !self.ignored;
        let mut above = root.ancestors().filter(|_| obeys_rules && root.is_dir());
        if let Some(reason) = above.find_map(unusable_rules) {
            return self.fail(reason);
        }
        let unusable = Arc::new(Mutex::new(Vec::new()));
        let reasons = unusable.clone();
        let note = move |folder: &Path| reasons.lock().extend(unusable_rules(folder));
        let walk = walk::without(".git", root, obeys_rules, note)
            .hidden(false)
            .types(self.types.clone())
            .require_git(root.ancestors().any(|folder| folder.join(".git").exists()))
            .current_dir(&self.cwd)
            .threads(omp_store::files::thread_count(MAX_THREADS))
            .build_parallel();
        let is_hidden = &self.hidden.below(root);
        walk.run(|| {
            let mut visitor = make_visitor();
            Box::new(move |entry| {
                match entry {
                    _ if self.cancel.is_cancelled() => return WalkState::Quit,
                    Ok(entry) if walked == Some(entry.path()) => return WalkState::Skip,
                    Ok(entry) if is_hidden(entry.path()) && self.covers(root, &entry) => {
                        self.has_hidden_a_file.store(true, Ordering::Relaxed);
                    }
                    Ok(entry) if self.covers(root, &entry) => {
                        // Not stored each time, or the threads would fight over it.
                        if !self.has_met_a_file.load(Ordering::Relaxed) {
                            self.has_met_a_file.store(true, Ordering::Relaxed);
                        }
                        if let Err(error) = visitor(&entry) {
                            self.fail(format!("{}: {error}", self.name(entry.path())));
                        }
                    }
                    Err(error) if error.is_io() => self.fail(error.to_string()),
                    Ok(_) | Err(_) => {}
                }
                WalkState::Continue
            })
        });
        for reason in unusable.lock().drain(..) {
            self.fail(reason);
        }
    }

    /// A path as results show it: relative to the working folder, if it lies there.
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.cwd).unwrap_or(path).to_string_lossy().replace('\n', "\\n")
    }

    pub fn cancel(&self) -> &CancellationToken {
        &self.cancel
    }

    /// What the results must end with so that they do not mislead.
    pub fn notes(&self, found_any: bool) -> Result<String, ToolError> {
        if self.cancel.is_cancelled() {
            return Err(ToolError::stopped());
        }
        let mut notes = String::new();
        if !found_any {
            let covers_all = self.ignored || !self.root.is_dir();
            notes += if covers_all {
                "No matches.\n"
            } else {
                "No matches outside ignored files, which `ignored: true` adds.\n"
            };
            let hint = spelling::near_miss(&self.root).or_else(|| self.in_another_case());
            notes.extend(hint.map(|hint| format!("[Perhaps a slip: {hint}.]\n")));
        }
        if self.has_hidden_a_file.load(Ordering::Relaxed) {
            notes += "[The user's rules keep some files out of this search.]\n";
        }
        if let (count, Some(first)) = &*self.failures.lock() {
            notes += &format!("[Could not search {}. {first}]\n", counted(*count, "path", "paths"));
        }
        Ok(notes)
    }

    /// For a glob that fits no file, the first that it would fit in any letter case.
    fn in_another_case(&self) -> Option<String> {
        let filter =
            self.filter.as_ref().filter(|_| !self.has_met_a_file.load(Ordering::Relaxed))?;
        let walk = Self {
            root: self.root.clone(),
            more_roots: self.more_roots.clone(),
            cwd: self.cwd.clone(),
            filter: Some(Filter { glob: compile(&filter.text, true).ok()?, ..filter.clone() }),
            types: self.types.clone(),
            ignored: self.ignored,
            hidden: self.hidden.clone(),
            has_hidden_a_file: AtomicBool::default(),
            cancel: self.cancel.clone(),
            has_met_a_file: AtomicBool::default(),
            failures: Mutex::default(),
        };
        let first = Mutex::new(None);
        walk.visit(|| {
            |entry| {
                let first = &mut *first.lock();
                *first = first.take().into_iter().chain([self.name(entry.path())]).min();
                Ok(())
            }
        });
        let first = first.into_inner()?;
        Some(format!("in another letter case the glob matches `{first}`"))
    }

    fn covers(&self, root: &Path, entry: &DirEntry) -> bool {
        let matches = |Filter { glob, by_name, negated, .. }: &Filter| {
            let whole = || entry.path().strip_prefix(root).unwrap_or(entry.path());
            glob.is_match(if *by_name { entry.file_name().as_ref() } else { whole() }) != *negated
        };
        entry.file_type().is_some_and(|kind| !kind.is_dir())
            && self.filter.as_ref().is_none_or(matches)
    }

    fn fail(&self, reason: String) {
        let (count, first) = &mut *self.failures.lock();
        *count += 1;
        *first = first.take().into_iter().chain([reason]).min();
    }
}

/// Why a folder's ignore files cannot be given to the walk.
fn unusable_rules(folder: &Path) -> Option<String> {
    let file = walk::endless_rules(folder)?;
    Some(format!(
        "{} is a pipe, a device or too large; `ignored: true` does without it",
        file.display()
    ))
}

/// It matches however a name's accents are spelt, and takes `app/[id]/*` for a folder of that name too.
fn compile(glob: &str, ignore_case: bool) -> Result<GlobSet, globset::Error> {
    let build = |spelling: &str| {
        let mut glob = GlobBuilder::new(spelling);
        glob.literal_separator(true).empty_alternates(true).case_insensitive(ignore_case).build()
    };
    let mut set = GlobSet::builder();
    match build(glob) {
        // `[post-id]` can only be a name.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidRange(..)) => {}
        built => _ = set.add(built?),
    }
    let literal = glob.replace(r"\[", "[").replace('[', r"\[");
    let mut others = vec![accents::composed(&literal), accents::decomposed(&literal)];
    others.retain(|other| other != glob);
    for other in others {
        set.add(build(&other)?);
    }
    set.build()
}

/// What the user is shown of a search.
pub fn details(pattern: &str, path: &str, workspace: &Workspace) -> Vec<Detail> {
    vec![
        Detail::Text { label: "Pattern".into(), text: pattern.to_owned() },
        Detail::Text { label: "In".into(), text: workspace.resolve(path).display().to_string() },
    ]
}
