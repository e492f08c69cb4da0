//! The terminal frontend.
//!
//! The [`app`] holds a replica of the session and turns keys into effects, with no I/O. The `event_loop` is the loop around
//! it: it reads the [`tty`] and the [`link`], carries out the effects, and has [`screen`] write what changed. [`omp_draw`]
//! makes lines of the conversation, and [`editor`], [`panels`] and [`commands`] are what the user works with.

pub mod app;
mod background;
pub mod chord;
mod clipboard;
pub mod commands;
mod diff_viewer;
pub mod editor;
mod event_loop;
mod external_editor;
mod files;
mod fuzzy;
mod git;
mod handover;
mod history;
mod images;
mod keyboard;
pub mod keymap;
pub mod link;
mod mentions;
pub mod overview;
mod pager;
pub mod panels;
pub mod screen;
pub mod scrubber;
pub mod settings;
pub mod signals;
pub mod tty;
mod window;

pub use app::{Exit, Start};
pub use event_loop::run;
pub use link::{Launcher, Link};
