//! The command line, headless runs and the files that configure them.

pub mod arguments;
pub mod config_file_forms;
pub mod input_limits;
pub mod print_mode;
pub mod scripts;
pub mod settings;
