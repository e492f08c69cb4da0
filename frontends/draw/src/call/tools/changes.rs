//! The calls that change files.

use omp_engine::Outcome;

use super::CallView;
use crate::RenderOptions;
use crate::call::body;
use crate::output::{self, Keep};
use omp_text::Line;

const REMARK_LINES: usize = 6;

/// The diffs, and then what they do not show: a move, a deletion, or the errors that the change brought.
pub fn body(scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    let call = scene.call;
    let mut lines = body::plain(scene, look);
    if call.outcome() == Some(Outcome::Succeeded) && body::diffs(call).next().is_some() {
        let remarks = call.facts.remarks.join("\n");
        lines.extend(output::printed(
            &remarks,
            Keep::first(REMARK_LINES, look),
            look.theme.warning,
            look,
        ));
    }
    lines
}
