//! What the tests of several areas share.

pub mod calls;
pub mod folders;
pub mod isolation;
