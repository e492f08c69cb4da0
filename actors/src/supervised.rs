//! An actor that starts at first need, and again after a panic.

use std::sync::{Arc, Mutex, PoisonError};

use actix::{Actor, Addr, Context};

use crate::Environment;

/// actix's own `Supervisor` does not restart after a panic: the address closes for good, and the job in hand fails
/// with a `MailboxError`. This gives the next job a new actor.
pub struct Supervised<A: Actor> {
    make: Box<dyn Fn() -> A + Send + Sync>,
    address: Mutex<Option<Addr<A>>>,
}

impl<A: Actor<Context = Context<A>>> Supervised<A> {
    pub fn new(
        environment: &Arc<Environment>,
        make: impl Fn(Arc<Environment>) -> A + Send + Sync + 'static,
    ) -> Self {
        let environment = environment.clone();
        Self { make: Box::new(move || make(environment.clone())), address: Mutex::new(None) }
    }

    /// Starts nothing.
    pub fn running(&self) -> Option<Addr<A>> {
        self.address.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn address(&self) -> Addr<A> {
        let mut address = self.address.lock().unwrap_or_else(PoisonError::into_inner);
        address.take_if(|address| !address.connected());
        address.get_or_insert_with(|| (self.make)().start()).clone()
    }
}
