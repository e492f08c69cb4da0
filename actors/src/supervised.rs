//! An actor that starts at first need, and again after a panic.

use std::panic::AssertUnwindSafe;

use actix::{Actor, Addr, Context};
use futures_util::FutureExt;
use parking_lot::Mutex;

pub const PANICKED: &str = "omp itself failed at this step, which is a bug in omp";

/// Runs `work`, and gives `None` if it panicked.
pub async fn catch_panic<T>(work: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(work).catch_unwind().await.ok()
}

/// The address of an actor that starts at first need, and again after a panic. actix's own `Supervisor` does not
/// restart after a panic: the address closes for good, and the job in hand fails with a `MailboxError`. This gives the
/// next job a new actor.
pub struct Supervised<A: Actor> {
    make: Box<dyn Fn() -> A + Send + Sync>,
    address: Mutex<Option<Addr<A>>>,
}

impl<A: Actor<Context = Context<A>>> Supervised<A> {
    pub fn new(make: impl Fn() -> A + Send + Sync + 'static) -> Self {
        Self { make: Box::new(make), address: Mutex::new(None) }
    }

    /// Supervises an actor that keeps nothing between messages, so that any copy of it can take its place.
    pub fn stateless(actor: A) -> Self
    where
        A: Clone + Send + Sync,
    {
        Self::new(move || actor.clone())
    }

    /// The actor's address, if it has been started.
    pub fn running(&self) -> Option<Addr<A>> {
        self.address.lock().clone()
    }

    pub fn address(&self) -> Addr<A> {
        let mut address = self.address.lock();
        address.take_if(|address| !address.connected());
        address.get_or_insert_with(|| (self.make)().start()).clone()
    }

    /// Has the next job start a new actor. A panic in the future that a handler has returned leaves the actor running,
    /// in a state that nobody planned.
    pub fn retire(&self) {
        self.address.lock().take();
    }
}

#[cfg(test)]
impl<A: Actor<Context = Context<A>>> Supervised<A> {
    /// Puts an actor in place that takes its jobs in, does none, and panics when the guard is dropped.
    pub fn doom(&self) -> tokio_util::sync::DropGuard {
        let (moment, mut context) = (tokio_util::sync::CancellationToken::new(), Context::new());
        let panics = moment.clone().cancelled_owned().map(|()| panic!("the actor broke"));
        actix::AsyncContext::wait(&mut context, actix::fut::wrap_future(panics));
        *self.address.lock() = Some(context.run((self.make)()));
        moment.drop_guard()
    }
}
