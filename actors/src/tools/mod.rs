//! The tool executor, and the tools. A new tool is one file and one line in [`Toolbox::new`].

mod apply_patch;
pub(crate) mod artifact;
mod ask;
mod bash;
mod change;
mod context;
pub mod disk;
mod edit;
mod eval;
mod executor;
mod fetch;
mod glob;
mod grep;
mod job;
mod jobs;
mod lsp;
pub(crate) mod names;
mod output;
mod read;
mod render_mermaid;
mod running;
pub(crate) mod settings;
mod source;
mod task;
mod todo;
mod tool;
mod toolbox;
mod walk;
mod web_search;
mod write;

pub(crate) use change::Intent;
pub use context::CallContext;
pub use executor::{Executor, Finished, Run};
pub use source::ToolSource;
pub use tool::{AnyTool, Arguments, Tool, ToolApproval, ToolError, blocking};
pub use toolbox::{Toolbox, current_name};
