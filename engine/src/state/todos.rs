//! The part of the fold that knows the todo list.

use super::{Call, State};
use crate::Display;
use crate::todo::Todo;

impl State {
    /// The todo list as it stands. A rewind takes it back with the calls that wrote it.
    pub fn todos(&self) -> &[Todo] {
        let written = self.todo_calls.iter().rev().find_map(|id| self.call(*id)?.todos());
        written.unwrap_or(&self.summarised_todos)
    }

    /// Saves the list, before a compaction drops the calls that wrote it.
    pub(super) fn keep_todos(&mut self) {
        self.summarised_todos = self.todos().into();
        self.todo_calls.clear();
    }
}

impl Call {
    /// The list that the call wrote, if it wrote one.
    pub fn todos(&self) -> Option<&[Todo]> {
        self.displays.iter().rev().find_map(|placed| match &placed.display {
            Display::Todos { items } => Some(items.as_slice()),
            _ => None,
        })
    }
}
