use omp_engine::Model;
use omp_host::settings::{Area, Setting};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::patch;
use crate::language_servers::settings as lsp;

pub const AREA: Area = Area::new(
    "Tools",
    &[&EDIT_MODE, &lsp::ENABLED, &lsp::ON_EDIT, &lsp::TIMEOUT, &lsp::SERVERS, &MERMAID],
);

pub const UNDO_AREA: Area = Area::new("Undo", &[&UNDO]);

/// The recorder obeys it, and the gate reads it to know whether a loss could be undone.
pub const UNDO: Setting<bool> = Setting::new(
    "undo.enabled",
    || true,
    "Save files before a call can change them, so that the call can be undone.",
);

pub const EDIT_MODE: Setting<EditMode> = Setting::new(
    "edit.mode",
    || EditMode::Auto,
    "`replace` offers `edit`, and `apply_patch` that tool. `auto` is `apply_patch` for OpenAI's models alone.",
)
.project_may_set();

pub const MERMAID: Setting<bool> =
    Setting::new("renderMermaid.enabled", || false, "Offer the `render_mermaid` tool.")
        .project_may_set();

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EditMode {
    Auto,
    Replace,
    ApplyPatch,
}

impl EditMode {
    pub fn patches(self, model: Option<&Model>) -> bool {
        self == Self::ApplyPatch || (self == Self::Auto && model.is_some_and(patch::is_native_to))
    }
}
