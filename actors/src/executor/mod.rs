//! The executor, which runs the calls that the gate has permitted.

mod actor;

pub use actor::{ExecutorActor, Finished, Run};
