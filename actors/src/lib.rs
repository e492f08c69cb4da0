//! The actors, one folder each, with the actor itself in its `actor.rs`.
//!
//! The [`session`] actor alone decides and appends. The others take a job as a message, tell the session what happens
//! through a [`Reporter`](omp_tools::Reporter), and answer the message when the job is over. Rules live in
//! `omp_engine`, not here.

pub mod approval;
pub mod executor;
pub mod kernel;
pub mod mcp;
pub mod memory;
pub mod model;
pub mod session;
mod supervised;
