//! What a session is, and what it does next.
//!
//! A [`Command`] from a frontend or a [`Report`] from a worker becomes [`Event`]s ([`rules`]). The events fold into a
//! [`State`], which is both what frontends draw and what the next model request is derived from ([`history`],
//! [`wire`]).
//!
//! Invariant: no I/O, clock, randomness or async. They arrive inside commands and reports, so replay is exact.

pub mod approval;
pub mod arguments;
pub mod cache;
mod call;
pub mod cells;
mod command;
pub mod compaction;
pub mod diff;
mod error;
mod event;
pub mod files;
pub mod finishing;
mod format_1;
pub mod history;
mod ids;
pub mod jobs;
pub mod json_lines;
mod language;
pub mod mask;
pub mod memory;
mod message;
mod model;
pub mod notebook;
pub mod output;
pub mod patch;
pub mod planning;
pub mod profile;
pub mod pulse;
mod reply;
pub mod request;
pub mod rpc;
pub mod rules;
#[cfg(test)]
mod simulation;
pub mod state;
mod status;
pub mod subagents;
pub mod todo;
pub mod undo;
pub mod usage;
pub mod window;
pub mod wire;

pub use call::{CallFacts, CallId, Caller, Display, Outcome, ToolSpec};
pub use command::{Command, Report, Setup};
pub use error::{ErrorKind, UserError};
pub use event::{Event, FORMAT_VERSION, ImportProgress, Record, Severity, TurnEnd};
pub use ids::{Millis, Seq};
pub use message::{Attachment, Author, Delivery, Image, Message, NonAnswer, Topic};
pub use model::adaptation::Adaptation;
pub use model::{Api, Model, PriceTier, Prices, ThinkingLevel, Usage};
pub use profile::{Profiles, ToolKind, ToolProfile};
pub use reply::{Delta, Failure, FailureKind, Objection, PartKind, Stop};
pub use state::State;
pub use status::Status;
