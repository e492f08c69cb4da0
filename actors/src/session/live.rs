//! Hearing of changes in the live sessions of all projects.

use std::time::Duration;

use futures_util::{Stream, stream};
use omp_host::blocking;
use omp_store::{LiveSession, Store};

/// The list is polled, because a killed owner changes no file and tells nobody.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Gives [`Store::live`] at once, and again whenever it differs. The stream never ends.
pub fn watch_live(store: Store) -> impl Stream<Item = Vec<LiveSession>> {
    stream::unfold(None, move |known: Option<Vec<LiveSession>>| {
        let store = store.clone();
        async move {
            loop {
                if known.is_some() {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
                let store = store.clone();
                let live = blocking(move || store.live()).await;
                if known.as_ref() != Some(&live) {
                    return Some((live.clone(), Some(live)));
                }
            }
        }
    })
}
