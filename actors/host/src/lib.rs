//! What omp knows of the machine that it runs on: folders, settings, providers, secrets, the network and processes.
//!
//! Each is a value of its own, and each needs only those before it: [`Workspace`], [`Config`], [`Http`], [`Providers`]
//! and [`Secrets`]. A clone is cheap, and shares its caches and changes with the original.
//!
//! Invariant: no globals, since several sessions share a process, each with its own folder, variables and settings.

pub mod awake;
pub mod browser;
mod config;
pub mod files;
pub mod git;
mod host;
pub mod http;
pub mod other_agents;
pub mod process;
pub mod project;
pub mod providers;
pub mod repository;
mod runtime;
pub mod secrets;
pub mod settings;
pub mod trust;
mod workspace;

pub use config::{Config, Flags, MODE, SANDBOX};
pub use host::Host;
pub use http::Http;
pub use providers::Providers;
pub use runtime::{blocking, now};
pub use secrets::Secrets;
pub use workspace::{GIT_LOCATIONS, Variables, Workspace, WorktreeHome};
