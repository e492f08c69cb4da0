//! The snapshots around a call, from which undo learns what that call changed.
//!
//! Invariant: what a call can be seen to destroy is saved, and the log says where, before the call runs. Otherwise the
//! user is asked.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use omp_engine::approval::{Answer, Detail, Question, ToolTier};
use omp_engine::state::receipt::Tally;
use omp_engine::undo::{ChangeAuthor, Comparison, EMPTY_TREE, Scope, Snapshot, may_change_files};
use omp_engine::{CallId, Millis, Outcome, Report, State};
use omp_host::process::find_program;
use omp_host::{Config, Workspace, blocking, now};
use omp_store::sync;
use parking_lot::Mutex;

use super::SnapshotRepo;
use super::coverage::is_small;
use super::named::Saved;
use super::pack::Packer;
use super::repo::SyncTime;
use super::review::Counter;
use super::scanner::Scanner;
use crate::settings::UNDO;
use crate::{Reach, Reporter, ToolError};

/// The log has no more of the paths that one command names.
const MAX_NAMED: usize = 64;

/// Takes the snapshots around the calls of one session.
#[derive(Clone)]
pub struct Recorder {
    /// The root of the folder that the session works in.
    root: PathBuf,
    /// For a subagent, the session that faces the user, which answers for its changes, and the call that it works for.
    topmost: Option<(Reporter, CallId)>,
    shared: Arc<Shared>,
}

/// What a session that faces the user shares with its subagents.
struct Shared {
    config: Config,
    /// Somebody can answer questions.
    is_interactive: bool,
    turn: Mutex<Turn>,
    packer: Arc<Packer>,
}

#[derive(Default)]
struct Turn {
    scanner: Option<Scanner>,
    /// Why the workspace has no snapshot. It is not walked again in this turn.
    failure: Option<String>,
    counter: Option<Counter>,
}

impl Recorder {
    pub fn new(config: Config, is_interactive: bool) -> Self {
        let root = config.workspace.root.clone();
        let shared =
            Shared { config, is_interactive, turn: Mutex::default(), packer: Arc::default() };
        Self { root, topmost: None, shared: shared.into() }
    }

    /// The recorder of a subagent that works in `root` for this session's `call`.
    pub fn for_subagent(&self, root: PathBuf, reporter: Reporter, call: CallId) -> Self {
        let topmost = self.topmost.clone().or(Some((reporter, call)));
        Self { root, topmost, shared: self.shared.clone() }
    }

    /// Ends the session's turn, and gives the work of packing what it has stored.
    pub fn end_turn(&self) -> impl Future<Output = ()> + use<> {
        let own = self.topmost.is_none().then(|| self.shared.clone());
        if let Some(shared) = &own {
            shared.end_turn();
        }
        async move {
            if let Some(shared) = own {
                shared.packer.pack(&shared.config.workspace).await;
            }
        }
    }

    /// Waits a short while for the packing that is due.
    pub async fn close(&self) {
        if self.topmost.is_none() {
            self.shared.packer.close(&self.shared.config.workspace).await;
        }
    }
}

impl Shared {
    /// Lets go of the store and of the workspace's watches, so that the next turn starts with a walk.
    fn end_turn(&self) {
        let Some(mut turn) = self.turn.try_lock() else { return };
        turn.failure = None;
        if turn.scanner.is_some() || turn.counter.is_some() {
            // The kernel takes some milliseconds to give watches up.
            let ended = std::mem::take(&mut *turn);
            std::thread::spawn(move || drop(ended));
        }
    }

    /// Counts what a call has changed, for the turn's receipt.
    fn count(&self, before: &Snapshot, after: &Snapshot) -> io::Result<Tally> {
        let (mut turn, workspace) = (self.turn.lock(), &self.config.workspace);
        let open = || Counter::new(SnapshotRepo::open(workspace, &workspace.root)?);
        let mut counter = turn.counter.take().map_or_else(open, Ok)?;
        let tally = counter.count(&before.tree, &after.tree)?;
        turn.counter = Some(counter);
        Ok(tally)
    }

    /// The workspace's last snapshot, if it is known to hold still. It never blocks.
    fn unchanged(&self) -> Option<Snapshot> {
        self.turn.try_lock()?.scanner.as_mut()?.unchanged()
    }

    /// A snapshot of the workspace is synced at once whatever `sync_time` is, since the next call builds on it.
    fn save(&self, scope: Scope, named: &[PathBuf], sync_time: SyncTime) -> io::Result<Saved> {
        let workspace = &self.config.workspace;
        let open = |sync_time| {
            SnapshotRepo::open(workspace, &workspace.root)
                .map(|repo| repo.packed_by(self.packer.clone(), sync_time))
        };
        if scope == Scope::Named {
            return Ok(Saved { snapshot: open(sync_time)?.save_only(named, None)?, scope });
        }
        let mut turn = self.turn.lock();
        if let Some(reason) = &turn.failure {
            return Err(io::Error::other(reason.clone()));
        }
        let mut scanner =
            turn.scanner.take().map_or_else(|| open(SyncTime::Now).map(Scanner::new), Ok)?;
        let snapshot = scanner.snapshot().inspect_err(|it| turn.failure = Some(it.to_string()))?;
        let scanner = turn.scanner.insert(scanner);
        if scope == Scope::Workspace {
            return Ok(Saved { snapshot, scope });
        }
        scanner.save_with(named)
    }
}

/// The session that faces the user, which answers for its subagents' changes, and its call that is at work.
struct Owner {
    shared: Arc<Shared>,
    reporter: Reporter,
    call: CallId,
}

impl Owner {
    async fn save(
        &self,
        scope: Scope,
        named: &[PathBuf],
        sync_time: SyncTime,
    ) -> io::Result<Saved> {
        let shared = self.shared.clone();
        if scope == Scope::Workspace
            && let Some(snapshot) = shared.unchanged()
        {
            return Ok(Saved { snapshot, scope });
        }
        let named = named.to_vec();
        blocking(move || {
            let saved = shared.save(scope, &named, sync_time)?;
            if sync_time == SyncTime::Now {
                let Workspace { home, root, .. } = &*shared.config.workspace;
                sync::before_writing(home, named.iter().chain([root]).map(PathBuf::as_path))?;
            }
            Ok(saved)
        })
        .await
    }

    async fn report_failure(&self, error: &io::Error) {
        self.reporter.report(Report::SnapshotFailed { reason: error.to_string() }).await;
    }
}

/// What the gate let a call destroy because it would be saved first.
#[derive(Default)]
pub struct AtRisk {
    /// The paths that it deletes or replaces.
    pub destroys: Vec<PathBuf>,
    /// Its commands that rely on a snapshot of the whole workspace, such as `git reset --hard`.
    pub discards: Vec<String>,
}

/// A call whose first snapshot has been taken.
pub struct Recording {
    owner: Owner,
    scope: Scope,
    named: Vec<PathBuf>,
    only_checks: bool,
    started: Millis,
    before: Snapshot,
}

impl Recording {
    /// Saves what the call may change. `None` if there will be nothing to compare. After an error the call must not run.
    pub async fn start(
        recorder: &Recorder,
        reporter: &Reporter,
        state: &State,
        call: CallId,
        reach: Reach,
        AtRisk { destroys, discards }: &AtRisk,
    ) -> Result<Option<Self>, ToolError> {
        let (topmost, its_call) = recorder.topmost.clone().unwrap_or((reporter.clone(), call));
        let owner = Owner { shared: recorder.shared.clone(), reporter: topmost, call: its_call };
        if !may_change_files(state, call) || !owner.shared.config.get(&UNDO) {
            return Ok(None);
        }
        let only_checks = reach == Reach::Checks;
        let (mut scope, mut named) = match reach {
            Reach::Files(files) => (Scope::Named, [&files[..], &destroys[..]].concat()),
            Reach::Workspace | Reach::Checks => {
                let added = added_folders(&owner.shared.config.workspace, reporter).await;
                let named = [&added[..], &destroys[..]].concat();
                (if named.is_empty() { Scope::Workspace } else { Scope::WorkspaceAndNamed }, named)
            }
        };
        // An isolated subagent's worktree is a copy, whose changes go into a patch.
        if recorder.root != owner.shared.config.workspace.root {
            scope = Scope::Named;
            named.retain(|place| !place.starts_with(&recorder.root));
        }
        named.sort_unstable();
        named.dedup();
        let span = state.undo.open().filter(|_| recorder.topmost.is_none());
        if scope == Scope::Named && named.is_empty() {
            // A turn with no snapshot at all would look like one in which snapshots were off.
            if recorder.topmost.is_none() && !span.is_some_and(|span| span.is_recorded) {
                let root = recorder.root.to_string_lossy().into_owned();
                let snapshot = Snapshot { root, tree: EMPTY_TREE.into() };
                reporter.report(Report::SnapshotTaken { call, scope, snapshot }).await;
            }
            return Ok(None);
        }

        let started = now();
        let mut saved = owner.save(scope, &named, SyncTime::Now).await;
        let mut unsaved: Vec<_> =
            discards.iter().map(|it| format!("What `{it}` throws away")).collect();
        // Without git, the gate has judged the call as one that cannot be undone.
        let has_git = || find_program("git", &owner.shared.config.workspace).is_some();
        if let (Err(error), Scope::WorkspaceAndNamed) = (&saved, scope) {
            owner.report_failure(error).await;
            if has_git() {
                ask_to_go_on(recorder, reporter, state, call, &unsaved, error).await?;
            }
            // The user is not asked about them twice.
            unsaved.clear();
            scope = Scope::Named;
            saved = owner.save(scope, &named, SyncTime::Now).await;
        }
        let Saved { snapshot: before, scope: held } = match saved {
            Ok(saved) => saved,
            Err(error) => {
                owner.report_failure(&error).await;
                if has_git() {
                    let existing = destroys.iter().filter(|place| place.symlink_metadata().is_ok());
                    unsaved.extend(existing.map(|place| place.display().to_string()));
                    ask_to_go_on(recorder, reporter, state, call, &unsaved, &error).await?;
                }
                return Ok(None);
            }
        };

        let mut running = span.iter().flat_map(|span| &span.running);
        if !running.any(|step| step.author == ChangeAuthor::Call(call) && step.before == before) {
            let snapshot = before.clone();
            owner
                .reporter
                .report(Report::SnapshotTaken { call: owner.call, scope: held, snapshot })
                .await;
            owner.reporter.until_written().await;
        }
        Ok(Some(Self { owner, scope, named, only_checks, started, before }))
    }

    /// Takes the second snapshot, and tells the session if it differs from the first.
    pub async fn finish(self) {
        let Self { owner, scope, named, only_checks, started, before } = self;
        match owner.save(scope, &named, SyncTime::TurnEnd).await {
            Ok(Saved { snapshot: after, scope }) if after != before => {
                let root = &owner.shared.config.workspace.root;
                let inside =
                    named.iter().filter_map(|place| place.strip_prefix(root).ok()?.to_str());
                let named = inside.take(if scope == Scope::Named { 0 } else { MAX_NAMED });
                let named = named.map(String::from).collect();
                let (shared, pair) = (owner.shared.clone(), (before.clone(), after.clone()));
                let tally = blocking(move || shared.count(&pair.0, &pair.1)).await;
                let tally = tally.unwrap_or_else(|error| {
                    tracing::warn!(%error, "a call's changes were not counted");
                    Tally::default()
                });
                let comparison =
                    Comparison { scope, started, named, only_checks, before, after, tally };
                owner.reporter.report(Report::FilesChanged { call: owner.call, comparison }).await;
            }
            Ok(_) => {}
            Err(error) => owner.report_failure(&error).await,
        }
    }
}

/// The added folders that are saved whole around a command. The user is warned of the others.
async fn added_folders(workspace: &Workspace, reporter: &Reporter) -> Vec<PathBuf> {
    let root = workspace.root.clone();
    let added: Vec<_> =
        workspace.added.iter().filter(|it| !it.starts_with(&root)).cloned().collect();
    if added.is_empty() {
        return added;
    }
    let can_be_saved = move |folder: &PathBuf| !root.starts_with(folder) && is_small(folder);
    let (saved, others): (Vec<_>, Vec<_>) =
        blocking(move || added.into_iter().partition(can_be_saved)).await;
    let warning = |folder: PathBuf| {
        format!(
            "`{}` is large or holds the working folder, so undo covers only what the file tools change there, and \
             what a command is seen to delete or replace.",
            folder.display()
        )
    };
    reporter.warn_once(others.into_iter().map(warning)).await;
    saved
}

/// Asks whether a call may destroy what could not be saved.
async fn ask_to_go_on(
    recorder: &Recorder,
    reporter: &Reporter,
    state: &State,
    id: CallId,
    unsaved: &[String],
    fault: &io::Error,
) -> Result<(), ToolError> {
    let Some(call) = state.call(id).filter(|_| !unsaved.is_empty()) else { return Ok(()) };
    let reason = format!("What this call deletes or replaces could not be saved, since {fault}");
    if !recorder.shared.is_interactive {
        let text = format!("{reason}. There is nobody to ask, so nothing was run.");
        return Err(ToolError::of(Outcome::Unapproved, text));
    }
    let detail = |label: &str, text| Detail::Text { label: label.into(), text };
    let question = Question {
        tier: call.grant.as_ref().map_or(ToolTier::Exec, |grant| grant.tier),
        reason: reason.clone(),
        details: vec![
            detail("Arguments", call.arguments.clone()),
            detail("Not saved", unsaved.join("\n")),
        ],
        rule: None,
        choices: None,
    };
    match reporter.ask(id, call.name.clone(), call.arguments.clone(), question).await {
        Some(Answer::Once | Answer::Session | Answer::Always) => Ok(()),
        _ => Err(ToolError::of(
            Outcome::Refused,
            format!("{reason}. The user has not allowed that, so nothing was run."),
        )),
    }
}
