//! A shell command.

use super::CallView;
use crate::RenderOptions;
use crate::call::body;
use crate::output::{self, Keep};
use omp_text::Line;

/// Expanded, a command that may not have fitted its line is shown whole.
pub fn body(scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    let source = scene.source();
    let command = source.trim();
    let long = command.contains('\n') || command.len() > look.width / 2;
    let mut lines = Vec::new();
    if long && look.expanded && scene.call.outcome().is_some() {
        lines = output::code(command, "bash", Keep::All, look);
    }
    lines.extend(body::plain(scene, look));
    lines
}
