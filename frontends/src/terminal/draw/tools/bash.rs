//! A shell command.

use omp_engine::Outcome;

use super::Scene;
use crate::terminal::draw::output::{self, Keep};
use crate::terminal::draw::{Look, body};
use crate::terminal::text::Line;

/// Expanded, a command that may not have fitted its line is shown whole.
pub fn body(scene: &Scene, look: &Look) -> Vec<Line> {
    let command = scene.string("command").trim();
    let long = command.contains('\n') || command.len() > look.width / 2;
    let mut lines = Vec::new();
    if long && look.expanded && scene.call.outcome().is_some() {
        lines = output::code(command, "bash", Keep::All, look);
    }
    lines.extend(body::plain(scene, without_ending(scene), look));
    lines
}

/// A last line in brackets tells the model how the command ended. The call's own line says that already.
fn without_ending<'a>(scene: &Scene<'a>) -> &'a str {
    let output = scene.call.output.trim_end();
    let (before, last) = output.rsplit_once('\n').unwrap_or(("", output));
    let has_ending = match scene.call.outcome() {
        Some(Outcome::Failed | Outcome::Cancelled) => scene.summary().is_some(),
        outcome => outcome == Some(Outcome::Unknown),
    };
    let said = has_ending && last.starts_with('[') && last.ends_with(']');
    if said { before } else { &scene.call.output }
}
