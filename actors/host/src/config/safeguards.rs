//! The safeguards in force, for the gate and the sandbox to read. The session's log decides them.

use omp_engine::approval::{Mode, Safeguards, Sandbox};

use super::Config;
use crate::settings::Setting;

pub const MODE: Setting<Mode> = Setting::new(
    "tools.approvalMode",
    Mode::default,
    "What runs unasked: reads (`always-ask`), also edits in the workspace (`write`), or all but catastrophes and lasting losses (`yolo`).",
)
.project_may_tighten(Mode::min)
.when_invalid(|_| Mode::AlwaysAsk.name().into());

pub const SANDBOX: Setting<Sandbox> = Setting::new(
    "tools.sandbox",
    Sandbox::default,
    "With `workspace`, shell commands and kernels can write only in the workspace and the temporary folder (Linux).",
)
.project_may_tighten(Sandbox::max)
.when_invalid(|_| "workspace".into());

/// The safeguards that a session has put in force.
#[derive(Clone, Copy)]
pub(super) struct Adopted {
    safeguards: Safeguards,
    /// What the settings said at that moment.
    configured: Safeguards,
}

impl Config {
    /// The approval mode and the sandbox in force: the session's or, outside one, those of the settings.
    pub fn safeguards(&self) -> Safeguards {
        let now = self.configured_safeguards();
        let adopted = *self.session.lock();
        adopted.map_or(now, |it| it.safeguards.following(it.configured, now))
    }

    /// Starts from the stricter of the log and the settings, except where a flag of this run says otherwise.
    pub fn open_safeguards(&self, logged: Safeguards) {
        let configured = self.configured_safeguards();
        let has_flag = |key: &str| self.flags.overrides.iter().any(|(flag, _)| flag == key);
        let mut safeguards = logged.tightened(configured);
        if has_flag(MODE.key) {
            safeguards.mode = configured.mode;
        }
        if has_flag(SANDBOX.key) {
            safeguards.sandbox = configured.sandbox;
        }
        self.adopt_safeguards(safeguards);
    }

    /// Puts these in force.
    pub fn adopt_safeguards(&self, safeguards: Safeguards) {
        let configured = self.configured_safeguards();
        *self.session.lock() = Some(Adopted { safeguards, configured });
    }

    fn configured_safeguards(&self) -> Safeguards {
        Safeguards { mode: self.get(&MODE), sandbox: self.get(&SANDBOX) }
    }
}
