//! The `local` backend: a model makes an extract of each past session, and then consolidates the extracts.
//!
//! Invariants: one process at a time works on a project, and a reply that cannot be used changes no file of an earlier one.

mod files;
mod phases;
mod spending;

use omp_engine::memory::{Backend, blocks};
use omp_engine::output::counted;
use omp_engine::{Millis, State, UserError};
use omp_host::files::text_file;
use omp_host::settings::file;
use omp_host::{blocking, now};
use omp_store::files::create_private_parent;
use omp_store::{Listing, LockedFile};

use self::files::{Extracts, SUMMARY, Stored};
use self::phases::{ExtractJob, Run};
use super::settings::{MAX_AGE, MAX_PER_LAUNCH, MIN_IDLE, SCAN_LIMIT, SUMMARY_TOKENS};
use super::{Progress, Scope};

const HOUR: f64 = 3_600_000.0;
const TRIES: u32 = 3;
const MAX_SUMMARY_BYTES: u64 = 4 << 20;

/// The summary, unless the model has been told it already.
pub fn block(scope: &Scope, state: &State) -> Result<String, UserError> {
    let path = scope.folder().join(SUMMARY);
    let mut summary =
        if path.is_file() { text_file::read(&path, MAX_SUMMARY_BYTES)? } else { String::new() };
    scope.host.secrets.masker().mask_in_place(&mut summary);
    Ok(blocks::local(state, &summary, scope.setting(&SUMMARY_TOKENS)))
}

/// Takes in the sessions that have been idle for long enough, unless another process is at it.
pub async fn catch_up(scope: &Scope) -> Result<(), UserError> {
    let Some(run) = begin(scope, false).await? else { return Ok(()) };
    let hours_idle =
        |listing: &Listing| now().saturating_sub(listing.meta.updated_at) as f64 / HOUR;
    let ripe = scope.setting(&MIN_IDLE)..=scope.setting(&MAX_AGE) * 24.0;
    let jobs = (run.sessions.iter().take(scope.setting(&SCAN_LIMIT)))
        .filter(|listing| is_pending(listing, &run.extracts, run.cleared_at))
        .filter(|listing| !listing.live && ripe.contains(&hours_idle(listing)))
        .filter(|listing| {
            run.extracts.get(&listing.id).is_none_or(|it| it.failures_at(listing.meta.seq) < TRIES)
        })
        .take(scope.setting(&MAX_PER_LAUNCH))
        .map(|listing| ExtractJob { listing: listing.clone(), consented: false });
    let jobs = jobs.collect();
    run.work(jobs, &|_, _| {}).await
}

/// Reads every session that is pending or `consented`, whatever its age, and consolidates. Returns how many sessions
/// had to be read.
pub async fn rebuild(
    scope: &Scope,
    consented: &[String],
    progress: Progress<'_>,
) -> Result<usize, UserError> {
    let _ = std::fs::remove_file(scope.record("cleared"));
    let Some(run) = begin(scope, true).await? else { return Ok(0) };
    let job = |listing: &Listing| {
        let consented = consented.contains(&listing.id);
        let is_whole =
            |stored: &Stored| [stored.consented_until, stored.seq] == [listing.meta.seq; 2];
        let adds_turns = consented && !run.extracts.get(&listing.id).is_some_and(is_whole);
        (adds_turns || is_pending(listing, &run.extracts, 0))
            .then(|| ExtractJob { listing: listing.clone(), consented })
    };
    let jobs: Vec<_> = run.sessions.iter().filter_map(job).collect();
    let count = jobs.len();
    run.work(jobs, progress).await.map(|()| count)
}

fn is_pending(Listing { id, meta, .. }: &Listing, extracts: &Extracts, cleared_at: Millis) -> bool {
    meta.memory.contains(&Backend::Local)
        && meta.updated_at > cleared_at
        && extracts.get(id).is_none_or(|stored| stored.seq != meta.seq)
}

/// When the memory was last cleared. Sessions from before this stay forgotten until a rebuild.
fn cleared_at(scope: &Scope) -> Millis {
    file::read(&scope.record("cleared")).ok().flatten().and_then(|at| at.parse().ok()).unwrap_or(0)
}

/// Deletes the project's local memory, and notes when.
pub fn clear(scope: &Scope) -> Result<(), UserError> {
    file::replace(&scope.record("cleared"), &now().to_string())?;
    files::remove(&scope.folder())
}

/// The rows of `omp memory status`.
pub async fn status(scope: &Scope) -> Result<Vec<(&'static str, String)>, UserError> {
    let scope = scope.clone();
    blocking(move || {
        let (extracts, cleared_at) = (files::extracts(&scope.folder()), cleared_at(&scope));
        let read = extracts.values().filter(|stored| stored.seq > 0).count();
        let pending =
            scope.sessions()?.iter().filter(|it| is_pending(it, &extracts, cleared_at)).count();
        let [read, pending] =
            [read, pending].map(|count| counted(count as u64, "session", "sessions"));
        let mut rows = vec![
            ("backend", "local".into()),
            ("folder", scope.folder().display().to_string()),
            ("read", read),
            ("pending", pending),
        ];
        rows.extend(spending::total(&scope).map(|total| ("spent", total)));
        Ok(rows)
    })
    .await
}

/// Takes the project's lock, and reads what a run starts from. `None` if another process has the lock, and this one is
/// not to wait for it.
async fn begin(scope: &Scope, waits: bool) -> Result<Option<Run>, UserError> {
    let scope = scope.clone();
    blocking(move || {
        let path = scope.record("lock");
        let lock = create_private_parent(&path).and_then(|_| LockedFile::open(&path, waits));
        let Some(lock) = lock.map_err(|error| file::unsaved(&path, &error))? else {
            return Ok(None);
        };
        let sessions = scope.sessions()?;
        let (extracts, cleared_at) = (files::extracts(&scope.folder()), cleared_at(&scope));
        Ok(Some(Run { scope, sessions, extracts, cleared_at, _lock: lock }))
    })
    .await
}
