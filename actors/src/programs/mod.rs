//! Custom tools and hooks: programs in any language, each with a manifest, that read JSON and answer in JSON.
//!
//! Invariants: a project's program starts only if the project is trusted at that moment. Each run is bounded in time
//! and in output. With no manifest, no process or task is started.

mod calls;
mod hooks;
mod manifests;
mod program;
mod tools;
mod watch;

pub use calls::HookedCall;
pub use hooks::Hooks;
pub use tools::CustomTools;
pub use watch::Watchers;
