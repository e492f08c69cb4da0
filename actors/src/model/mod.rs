//! Requests to models: the actor that streams a turn's replies, and [`Ask`] for a question on the side.

mod actor;
mod ask;
mod exchange;
mod patience;
pub mod settings;

pub use actor::{ModelActor, Stream};
pub use ask::{Answer, Ask};
pub use exchange::Exchange;
