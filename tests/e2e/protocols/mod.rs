//! The protocols that programs and editors speak.

pub mod acp;
pub mod requests;
pub mod rpc;
