//! Hearing of changes in the live sessions of all projects.

use std::time::Duration;

use futures_util::{Stream, stream};
use omp_engine::Status;
use omp_host::blocking;
use omp_store::{LiveSession, Store};

/// The list is polled, because a killed owner changes no file and tells nobody.
const POLL_INTERVAL: Duration = Duration::from_millis(80);

/// Gives [`Store::overview`] at once, and again whenever it differs. A session that leaves that list while it is
/// watched stays in this one, as closed. The stream never ends.
pub fn watch_overview(store: Store) -> impl Stream<Item = Vec<LiveSession>> {
    stream::unfold(None, move |known: Option<Vec<LiveSession>>| {
        let store = store.clone();
        async move {
            loop {
                if known.is_some() {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
                let (store, before) = (store.clone(), known.clone().unwrap_or_default());
                let sessions = blocking(move || refresh(&store, before)).await;
                if known.as_ref() != Some(&sessions) {
                    return Some((sessions.clone(), Some(sessions)));
                }
            }
        }
    })
}

fn refresh(store: &Store, mut missing: Vec<LiveSession>) -> Vec<LiveSession> {
    let mut sessions = store.overview();
    missing.retain(|known| sessions.iter().all(|listed| listed.id != known.id));
    for known in missing {
        let folder = store.folder(&known.id);
        if known.status == Status::Closed || folder.is_live() {
            sessions.push(known);
        } else if let Ok(loaded) = folder.load() {
            // It may have ended between two polls, so only its log knows how.
            sessions.push(LiveSession::of(&loaded.state).closed());
        }
    }
    sessions.sort_by_cached_key(LiveSession::rank);
    sessions
}
