//! The terminal frontend.

pub mod chord;
pub mod draw;
pub mod editor;
pub mod files;
pub mod fuzzy;
pub mod history;
pub mod screen;
pub mod text;
pub mod theme;
pub mod tty;
