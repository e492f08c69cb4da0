//! Requests to models: the actor that streams a turn's replies, and [`Ask`] for a question on the side.

mod actor;
mod ask;
mod exchange;
mod refresh;
pub mod settings;
mod timeouts;

pub use actor::{ModelActor, Stream};
pub use ask::{Ask, AskReply, answer};
pub use exchange::Exchange;
pub use refresh::refresh_cache;
