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
    /// How often the user had saved the sandbox's setting by then.
    sandbox_saves: u64,
}

impl Config {
    /// The approval mode and the sandbox in force: the session's or, outside one, those of the settings.
    ///
    /// A file that has changed never lifts a session's sandbox, since a process inside it can write the project's
    /// settings. It takes the user's saving that very setting.
    pub fn safeguards(&self) -> Safeguards {
        let now = self.configured_safeguards();
        let Some(adopted) = *self.session.lock() else { return now };
        let mut safeguards = adopted.safeguards.following(adopted.configured, now);
        if adopted.sandbox_saves == self.loaded.lock().sandbox_saves {
            safeguards.sandbox = safeguards.sandbox.max(adopted.safeguards.sandbox);
        }
        safeguards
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
        let sandbox_saves = self.loaded.lock().sandbox_saves;
        *self.session.lock() = Some(Adopted { safeguards, configured, sandbox_saves });
    }

    fn configured_safeguards(&self) -> Safeguards {
        Safeguards { mode: self.get(&MODE), sandbox: self.get(&SANDBOX) }
    }
}
