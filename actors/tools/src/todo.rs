//! The `todo` tool.

use omp_engine::approval::ToolTier;
use omp_engine::todo::{self, Todo};
use omp_engine::{Display, ToolKind};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{CallContext, Tool, ToolError};

const MAX_ITEMS: usize = 100;
const MAX_ITEM_BYTES: usize = 500;

/// The `todo` tool.
pub struct TodoList;

/// Replace your todo list, which the user sees. Use it for work of three steps or more, and keep it true as you go.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    items: Vec<Todo>,
}

impl Tool for TodoList {
    const NAME: &'static str = "todo";
    const KIND: ToolKind = ToolKind::Todos;
    const SUBJECT: &'static [&'static str] = &[""];
    const ALIASES: &'static [&'static str] = &["todo_write"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] =
        &[("todos", "items"), ("content", "text")];
    const TIER: ToolTier = ToolTier::Read;
    type Args = Args;

    fn brief(&self) -> Option<String> {
        Some("set the plan that the user sees, for long work".into())
    }

    async fn run(&self, Args { mut items }: Args, context: &CallContext) -> Result<(), ToolError> {
        let fits = |item: &Todo| (1..=MAX_ITEM_BYTES).contains(&item.text.trim().len());
        if items.len() > MAX_ITEMS || !items.iter().all(fits) {
            return Err(ToolError::new(format!(
                "The list was not changed: give at most {MAX_ITEMS} items, each of 1 to {MAX_ITEM_BYTES} bytes."
            )));
        }
        let masker = context.secrets.masker();
        for Todo { text, .. } in &mut items {
            *text = masker.mask(text).split_whitespace().collect::<Vec<_>>().join(" ");
        }
        let tally = if items.is_empty() { "cleared".into() } else { todo::tally(&items) };
        context.display(Display::Todos { items }).await;
        context.print(format!("Todo list: {tally}.")).await;
        context.summarize(tally).await;
        Ok(())
    }
}
