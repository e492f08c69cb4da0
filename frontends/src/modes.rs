//! The words for approval modes and plan mode that the terminal and editors share.

use omp_engine::UserError;
use omp_engine::approval::Mode;

/// The prompt that follows the acceptance of a plan.
pub const CARRY_OUT_PLAN: &str = "Carry out the plan.";

/// When omp asks in this mode.
pub fn meaning(mode: Mode) -> &'static str {
    match mode {
        Mode::AlwaysAsk => "asks before every edit and command",
        Mode::Write => "asks before commands that do more than read",
        Mode::Yolo => "asks only before what cannot be undone",
    }
}

/// The approval mode of this name, in any letter case.
pub fn named(name: &str) -> Result<Mode, UserError> {
    Mode::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
        UserError::usage(format!("there is no approval mode `{name}`"))
            .hint("use always-ask, write or yolo")
    })
}
