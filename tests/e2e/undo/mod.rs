//! Taking back what a session did.

pub mod files;
pub mod git_state;
pub mod hard_places;
pub mod snapshot_store;
mod steps;
