//! The approval mode, the sandbox and plan mode, which belong to a session and outlast the process that ran it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mode;

/// Where commands and kernels may write, in rising order of strictness.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    #[default]
    Off,
    Workspace,
}

/// What limits a session's calls. A log that names none has the loosest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Safeguards {
    pub mode: Mode,
    pub sandbox: Sandbox,
}

impl Safeguards {
    /// The stricter mode and the stricter sandbox of the two.
    #[must_use]
    pub fn tightened(self, other: Self) -> Self {
        Self { mode: self.mode.min(other.mode), sandbox: self.sandbox.max(other.sandbox) }
    }

    /// What a session has once its settings have changed from `old` to `new`.
    ///
    /// Where it had what the settings said, it follows them. Where it had something of its own, a change only tightens it.
    #[must_use]
    pub fn following(self, old: Self, new: Self) -> Self {
        fn follow<T: PartialEq>(own: T, old: T, new: T, strictest: T) -> T {
            if old == new {
                own
            } else if own == old {
                new
            } else {
                strictest
            }
        }
        let strictest = self.tightened(new);
        Self {
            mode: follow(self.mode, old.mode, new.mode, strictest.mode),
            sandbox: follow(self.sandbox, old.sandbox, new.sandbox, strictest.sandbox),
        }
    }
}

/// Whether plan mode is on and, if not, how it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanMode {
    #[default]
    Off,
    On,
    /// Off, because the user accepted the plan.
    Accepted,
}

#[cfg(test)]
mod tests {
    use super::Mode::{AlwaysAsk, Write, Yolo};
    use super::*;

    #[test]
    fn a_change_of_settings_loosens_only_a_session_that_went_by_them() {
        let with = |mode| Safeguards { mode, sandbox: Sandbox::Off };
        for (own, old, new, expected) in [
            (Write, Write, Yolo, Yolo),
            (AlwaysAsk, Write, Yolo, AlwaysAsk),
            (Yolo, Write, Write, Yolo),
            (Yolo, Write, AlwaysAsk, AlwaysAsk),
        ] {
            assert_eq!(with(own).following(with(old), with(new)), with(expected));
        }
    }
}
