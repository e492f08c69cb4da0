//! What stands under a call's line: only what the reader needs.

use std::ops::Range;

use omp_engine::state::{Call, CallStatus};
use omp_engine::{Caller, Display, Outcome, Seq, ToolKind};

use super::tools::CallView;
use crate::output::{self, Keep};
use crate::{RenderOptions, call, diff, image, wording};
use omp_text::{Line, Style};

/// The user ran the command to read its output.
pub const OWN_LINES: usize = 200;
const FAILURE_LINES: usize = 12;
const DIFF_LINES: usize = 40;
/// A new file is all additions, and its start is enough to know it by.
const NEW_FILE_LINES: usize = 10;
const NESTED_CALLS: usize = 8;

/// The calls that it made, its diffs, its output where that is of interest, and its images.
pub fn plain(scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    let (call, printed) = (scene.call, &wording::output(scene.call));
    let mut lines = nested(scene, scene.id..Seq::MAX, look);
    let several = diffs(call).nth(1).is_some();
    for (path, hunks) in diffs(call) {
        lines.extend(several.then(|| look.cut(Line::plain(scene.relative(path)))));
        let most = if hunks.starts_with("@@ -0,0 ") { NEW_FILE_LINES } else { DIFF_LINES };
        lines.extend(diff::folded(path, hunks, most, look));
    }
    let to_be_read = look.expanded || scene.is_own() || call.outcome() == Some(Outcome::Failed);
    let style = if to_be_read { Style::PLAIN } else { look.theme.muted };
    lines.extend(match call.outcome() {
        None => output::under_way(printed, &call.progress, style, look),
        Some(outcome) => kept(scene, outcome, look).map_or_else(Vec::new, |keep| {
            output::printed_in_color(printed, &call.facts.colors, keep.of(call), style, look)
        }),
    });
    lines.extend(call.images().map(|picture| image::draw(picture, look)));
    lines
}

fn kept(scene: &CallView, outcome: Outcome, look: &RenderOptions) -> Option<Keep> {
    match outcome {
        Outcome::Skipped => None,
        Outcome::Succeeded if diffs(scene.call).next().is_some() => None,
        _ if look.expanded => Some(Keep::All),
        _ if scene.is_own() => Some(Keep::Last(OWN_LINES)),
        Outcome::Succeeded
            if scene.call.profile().kind == ToolKind::Shell && !scene.is_nested() =>
        {
            Some(Keep::Last(output::GLIMPSE))
        }
        Outcome::Succeeded => None,
        _ if scene.is_nested() => Some(Keep::Last(1)),
        Outcome::Cancelled | Outcome::Unknown => Some(Keep::Last(output::GLIMPSE)),
        Outcome::Failed | Outcome::Refused | Outcome::Unapproved => Some(Keep::Last(FAILURE_LINES)),
    }
}

/// Each path with its hunks.
pub fn diffs(call: &Call) -> impl Iterator<Item = (&str, &str)> + Clone {
    call.displays.iter().filter_map(|placed| match &placed.display {
        Display::Diff { path, hunks } => Some((path.as_str(), hunks.as_str())),
        _ => None,
    })
}

/// The last of the calls that this one made `during` these events.
pub fn nested(scene: &CallView, during: Range<Seq>, look: &RenderOptions) -> Vec<Line> {
    let CallView { state, id, call, now, .. } = *scene;
    let end = if let CallStatus::Finished { seq, .. } = call.status { seq } else { Seq::MAX };
    let after = &state.entries[state.entries.partition_point(|entry| entry.seq < during.start)..];
    let within = after.iter().take_while(|entry| entry.seq < end.min(during.end));
    let made = within.filter_map(|entry| {
        let made = entry.block.as_call()?;
        (made.caller == Caller::Call { parent: id } && made.question().is_none())
            .then_some((entry.seq, made))
    });
    let left_out =
        if look.expanded { 0 } else { made.clone().count().saturating_sub(NESTED_CALLS) };
    let note = (left_out > 0).then(|| output::folded(left_out, "earlier call", look));
    let shown = made.skip(left_out).flat_map(|(id, made)| call::draw(state, id, made, look, now));
    note.into_iter().chain(shown).collect()
}
