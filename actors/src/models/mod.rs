//! Which models there are, where they are served and with which key.

pub mod settings;
