//! Work on many sessions, on several threads and in bounded memory.

use std::sync::mpsc;

const MAX_THREADS: usize = 8;

/// Hands `take` each result in the order of `items`. At most two results a thread are held at a time.
pub fn in_order<T: Sync, R: Send, E>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(&T, R) -> Result<(), E>,
) -> Result<(), E> {
    let threads = omp_store::files::thread_count(MAX_THREADS);
    std::thread::scope(|scope| {
        let lane = |first: usize| {
            let (results, lane) = mpsc::sync_channel(1);
            let (mut share, work) = (items.iter().skip(first).step_by(threads), &work);
            scope.spawn(move || share.try_for_each(|item| results.send(work(item)).ok()));
            lane
        };
        let lanes: Vec<_> = (0..threads.min(items.len())).map(lane).collect();
        // A lane ends early only by a panic, which the scope passes on.
        let results = lanes.iter().cycle().map_while(|lane| lane.recv().ok());
        items.iter().zip(results).try_for_each(|(item, result)| take(item, result))
    })
}
