//! The built-in tools.

pub mod apply_patch;
pub mod bash;
pub mod calling;
mod edit;
pub mod file_encodings;
pub mod grep_and_glob;
pub mod images;
pub mod jobs;
pub mod lsp;
pub mod mermaid;
pub mod notebooks;
pub mod outside_changes;
pub mod planning;
pub mod profiles;
pub mod read;
pub mod web;
