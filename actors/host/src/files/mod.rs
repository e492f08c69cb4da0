//! Files on disk, as every part of omp reads and writes them.

pub mod accents;
pub mod disk;
pub mod spelling;
pub mod text_file;
pub mod walk;
