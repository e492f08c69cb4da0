//! What omp asks about, what it starts unasked, and what it keeps secret.

pub mod approval;
pub mod fresh_clones;
pub mod resumed_modes;
pub mod secrets;
pub mod trust;
