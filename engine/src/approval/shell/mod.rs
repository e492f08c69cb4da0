//! What a shell line amounts to.
//!
//! The line is parsed elsewhere into [`Node`]s. [`trace`] follows it as a shell would, without running anything, and
//! lists each program that it starts. [`catastrophes`], [`destruction`] and [`patterns`] judge that list.

mod catastrophes;
mod destruction;
mod file_tools;
mod invocation;
mod line;
mod options;
mod patterns;
mod readers;
mod scopes;
mod searches;
mod syntax;
mod trace;
mod wrappers;

use std::path::Path;

pub use line::Line;
pub use patterns::{Pattern, Patterns, matches};
pub use readers::{Commands, GIT_READER_SETTINGS, SimpleCommand, commands, only_reads};
pub use searches::Search;
pub use syntax::{Node, Redirect, Word, WordPart};

use self::destruction::Destruction;
use super::paths::Places;
use super::{Policy, ToolApprovalDecision, ToolTier};

/// What the rules need to know of the shell that will run the line.
pub trait Shell: Places {
    fn parse(&self, line: &str) -> Node;
}

/// Decides what a shell line amounts to. `folder` is where the line starts, as an absolute path. The strictest outcome
/// of any of its commands wins.
pub fn judge(
    line: &str,
    folder: &Path,
    patterns: &Patterns,
    shell: &dyn Shell,
) -> ToolApprovalDecision {
    let trace = trace::of(line, folder, shell);
    let ruling = patterns.rule_on(line, &trace, "`bash.patterns`");
    let decision = match (ruling, catastrophes::find(&trace, shell)) {
        (Some((Policy::Deny, reason)), _) => return by_rule(Policy::Deny, reason, ToolTier::Exec),
        (_, Some(reason)) => ToolApprovalDecision::warning(reason),
        (Some((Policy::Prompt, reason)), None) => by_rule(Policy::Prompt, reason, ToolTier::Exec),
        (Some((Policy::Allow, reason)), None) => by_rule(Policy::Allow, reason, ToolTier::Write),
        (None, None) => ToolApprovalDecision {
            scopes: scopes::of(line, folder, &trace, shell.workspace()),
            ..ToolTier::Exec.into()
        },
    };
    let Destruction { destroys, discards, losses } = destruction::of(&trace, patterns, shell);
    ToolApprovalDecision { destroys, discards, losses, ..decision }
}

fn by_rule(policy: Policy, reason: String, tier: ToolTier) -> ToolApprovalDecision {
    ToolApprovalDecision { policy: Some(policy), reason: Some(reason), ..tier.into() }
}
