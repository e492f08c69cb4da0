//! Subagents: a line each, with what it is doing or how it ended.

use omp_engine::subagents::Child;

use super::CallView;
use crate::call::body;
use crate::output::{self, Keep};
use crate::{RenderOptions, call, spinner, wording};
use omp_text::figures::count;
use omp_text::{Line, Style, markdown};

const MAX_LIVE_ROWS: usize = 10;

pub fn body(scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    let (call, mut children) = (scene.call, scene.state.subagents_of(scene.id));
    // A call that has become a job is settled while its subagents go on.
    if children.iter().all(|child| child.is_in_background) {
        return body::plain(scene, look);
    }
    let mut unshown = scene.list("tasks").len().saturating_sub(children.len());
    if call.outcome().is_none() && children.len() > MAX_LIVE_ROWS {
        children.sort_by_key(|child| child.end.is_some());
        unshown += children.split_off(MAX_LIVE_ROWS).len();
    }
    let mut lines: Vec<_> = children.iter().map(|child| row(scene, child, look)).collect();
    if unshown > 0 && call.outcome().is_none() {
        lines.push(look.muted(format!("and {}", count(unshown, "more task"))));
    }
    if call.outcome().is_some() && scene.is_own() {
        // No reply of the model's will retell the report of a task that the user started.
        let report: Vec<_> = call.output.lines().filter_map(wording::without_handle).collect();
        let report = markdown::draw(&report.join("\n"), look);
        lines.extend(report.iter().flat_map(|line| line.chop(look.width)));
    } else if call.outcome().is_some() && look.expanded {
        lines.extend(output::printed(&call.output, Keep::All, look.theme.muted, look));
    } else {
        let failures = call.facts.remarks.iter().flat_map(|why| why.lines());
        lines.extend(failures.flat_map(|why| Line::plain(why).wrap(look.width)));
    }
    lines
}

fn row(scene: &CallView, child: &Child, look: &RenderOptions) -> Line {
    let theme = &look.theme;
    let mark = match child.end {
        Some((outcome, _)) => call::outcome_mark(outcome, look),
        None => Line::new(spinner(theme, scene.now), theme.accent),
    };
    let title = Line::plain(&child.title).truncated(look.width / 2, theme.symbols.ellipsis);
    let line = mark.with(format!(" {} ", child.agent), theme.strong).then(&title);
    look.cut(line.with("  ", Style::PLAIN).with(child.status(), theme.muted))
}
