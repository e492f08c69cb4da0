//! What the model can do, and what surrounds its calls: the [`Tool`] trait, the built-in tools, the clients of MCP and
//! language servers, hooks, skills and snapshots.
//!
//! A feature's pure part lives beside its effects. Nothing here is an actor: a running call reaches its session only
//! through a [`Reporter`].

pub mod approval;
pub mod ask;
pub mod attach;
mod cancellable;
pub mod custom_tools;
pub mod document;
pub mod files;
pub mod hooks;
pub mod instructions;
pub mod language_servers;
pub mod lsp;
pub mod mcp;
pub mod mermaid;
mod more_tools;
pub mod other_agents;
pub mod permissions;
pub mod picture;
pub mod programs;
pub mod search;
pub mod settings;
pub mod shell;
pub mod skills;
pub mod snapshots;
pub mod todo;
pub mod tool;
mod toolbox;
pub mod triggers;
pub mod web;
pub mod worktree;

pub use tool::{
    AnyTool, Arguments, CallContext, CallResult, MAX_UNWRITTEN, Mailbox, NestedCall, Reach,
    Reporter, Tool, ToolError, ToolSource,
};
pub use toolbox::Toolbox;
