//! The clock, and the way off the actors' thread.

use omp_engine::Millis;
use tokio::task::JoinError;

/// The present time, as the log records it.
pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond().try_into().unwrap_or(0)
}

/// Does slow work off the actors' thread. A panic there is the caller's.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}
