//! Tools that are defined at run time, by files or by servers.

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use crate::{AnyTool, Reporter};

/// A supplier of tools that are defined at run time.
pub trait ToolSource: Send + Sync {
    /// Runs before each turn's first request. It is the only time at which [`Self::listed`] may change.
    fn prepare<'a>(&'a self, reporter: &'a Reporter) -> LocalBoxFuture<'a, ()>;

    /// The tools that requests list, after the built-in ones.
    fn listed(&self) -> Vec<Arc<dyn AnyTool>>;

    /// A tool that may be called though requests do not list it.
    fn unlisted(&self, _name: &str) -> Option<Arc<dyn AnyTool>> {
        None
    }

    /// Whether `--tools` may name this tool. Asked before the first [`Self::prepare`].
    fn may_define(&self, name: &str) -> bool;

    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}
