//! The terminal frontend.

pub mod text;
pub mod theme;
