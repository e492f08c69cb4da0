//! The terminal frontend's settings.

use omp_host::settings::{Area, Setting};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::keymap::Rebindings;

pub const AREA: Area =
    Area::new("Terminal", &[&HIDE_THINKING, &SYMBOLS, &IMAGES, &DIAGRAMS, &NOTIFY, &KEYS]);

pub const HIDE_THINKING: Setting<bool> =
    Setting::new("hideThinkingBlock", || false, "Draw a pulse in place of the model's reasoning.")
        .project_may_set();

pub const SYMBOLS: Setting<SymbolPreset> = Setting::new(
    "symbolPreset",
    || SymbolPreset::Unicode,
    "The marks that the terminal is drawn with. `ascii` is for fonts that lack the others.",
);

pub const IMAGES: Setting<bool> = Setting::new(
    "terminal.showImages",
    || true,
    "Draw images in a terminal that can. Otherwise they are named.",
);

pub const DIAGRAMS: Setting<bool> =
    Setting::new("tui.renderMermaid", || true, "Draw the Mermaid fences in replies as diagrams.")
        .project_may_set();

pub const NOTIFY: Setting<bool> = Setting::new(
    "terminal.notify",
    || true,
    "Notify, or ring the bell, when omp is done or waiting and its terminal is not in use.",
);

pub const KEYS: Setting<Rebindings> = Setting::new(
    "keys",
    Rebindings::default,
    "The keys of the terminal's actions, by the action's name, as in `keys.queue: alt+enter`.",
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SymbolPreset {
    #[serde(alias = "nerd")]
    Unicode,
    Ascii,
}
