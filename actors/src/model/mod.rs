//! The actor that sends a request to a model and streams the reply back.

mod endpoint;

pub use endpoint::Endpoint;
