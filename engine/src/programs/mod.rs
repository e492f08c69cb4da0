//! Custom tools and hooks: what their manifests say, and the JSON that their programs exchange with omp.
//! `docs/extending.md` is the specification.
//!
//! Invariant: nothing is guessed. A key or an answer that is not understood is an error, since a guard that is
//! silently misread guards nothing.

mod fields;
pub mod hook;
pub mod tool;

pub use fields::Launch;
