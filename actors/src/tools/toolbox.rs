//! A session's tools.

use std::sync::Arc;

use omp_engine::{Caller, ToolSpec, UserError};

use super::{AnyTool, ToolError};
use crate::Environment;

pub struct Toolbox {
    environment: Arc<Environment>,
    /// In the order in which requests list them.
    tools: Vec<Arc<dyn AnyTool>>,
}

impl Toolbox {
    pub fn new(environment: Arc<Environment>) -> Result<Self, UserError> {
        let tools: Vec<Arc<dyn AnyTool>> = vec![
            Arc::new(super::read::Read),
            Arc::new(super::bash::Bash),
            Arc::new(super::edit::Edit::default()),
            Arc::new(super::write::Write::default()),
            Arc::new(super::grep::Grep),
            Arc::new(super::glob::Glob),
            Arc::new(super::eval::Eval::new(&environment)),
        ];
        let known: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
        match environment
            .options
            .tools
            .iter()
            .flatten()
            .find(|name| !known.contains(&current_name(name)))
        {
            Some(name) => Err(UserError::usage(format!("unknown tool `{name}`"))
                .hint(format!("use {}", known.join(", ")))),
            None => Ok(Self { environment, tools }),
        }
    }

    pub async fn close(&self) {
        futures_util::future::join_all(self.tools.iter().map(|tool| tool.close())).await;
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.offered().map(|tool| tool.spec()).collect()
    }

    /// The user may run any tool. The model, and calls on its behalf, only those that are offered.
    pub fn find(&self, name: &str, caller: Caller) -> Result<Arc<dyn AnyTool>, ToolError> {
        let found = match caller {
            Caller::User { .. } => self.tools.iter().find(|tool| tool.name() == name),
            Caller::Model | Caller::Call { .. } => self.offered().find(|tool| tool.name() == name),
        };
        found.cloned().ok_or_else(|| {
            let offered: Vec<_> = self.offered().map(|tool| tool.name()).collect();
            ToolError::new(format!(
                "There is no tool `{name}`. The tools are: {}.",
                offered.join(", ")
            ))
        })
    }

    fn offered(&self) -> impl Iterator<Item = &Arc<dyn AnyTool>> {
        let chosen = |name: &str| {
            self.environment
                .options
                .tools
                .as_ref()
                .is_none_or(|only| only.iter().any(|n| current_name(n) == name))
        };
        self.tools
            .iter()
            .filter(move |tool| chosen(tool.name()) && tool.is_available(&self.environment))
    }
}

/// Two tools had other names in oh-my-pi, which people's scripts and settings still use.
pub fn current_name(name: &str) -> &str {
    match name {
        "search" => "grep",
        "find" => "glob",
        name => name,
    }
}
