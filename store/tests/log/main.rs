//! The store, through its public interface and the files that it leaves.

#![allow(clippy::unwrap_used)]

mod catalog;
mod damage;
mod fuzz;
mod round_trip;
mod support;
mod writers;
