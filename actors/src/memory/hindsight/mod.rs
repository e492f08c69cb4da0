//! The `hindsight` backend. The logs are its outbox: a ledger beside each says how much of it the server has.

mod ledger;
pub mod models;
mod outbox;
mod recaller;
mod server;
pub mod tools;
mod upload;
mod uploader;

pub(super) use outbox::{deliver_project, status};
pub(super) use recaller::Recaller;
pub use server::Server;
pub(super) use upload::rebuild;
pub use upload::upload;
pub(super) use uploader::Uploader;
