//! The protocols that programs and editors speak.

pub mod acp;
pub mod rpc;
pub mod requests;
