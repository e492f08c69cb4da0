//! The tool executor, and the tools. A new tool is one file and one line in [`Toolbox::new`].

mod artifact;
mod context;
mod executor;
mod output;
mod tool;
mod toolbox;

pub use context::CallContext;
pub use executor::{Executor, Finished, Run};
pub use tool::{AnyTool, Arguments, Tool, ToolApproval, ToolError};
pub use toolbox::Toolbox;
