//! The terminal frontend's settings.

use omp_host::settings::{Area, Setting};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::keymap::Rebindings;

pub const AREA: Area = Area::new(
    "Terminal",
    &[
        &THEME,
        &ACCENT,
        &STATUS_LINE,
        &HIDE_THINKING,
        &SYMBOLS,
        &IMAGES,
        &DIAGRAMS,
        &NOTIFY,
        &STOP_ON_HANGUP,
        &KEYS,
        &VIM,
    ],
);

pub const THEME: Setting<ThemeName> = Setting::new(
    "terminal.theme",
    || ThemeName::Auto,
    "The background that rows are tinted for. `auto` asks the terminal, and `plain` tints nothing.",
);

pub const ACCENT: Setting<Accent> = Setting::new(
    "terminal.accent",
    || Accent::Cyan,
    "The colour of marks, paths, headings and code within prose, from the terminal's palette.",
);

pub const STATUS_LINE: Setting<Vec<StatusField>> = Setting::new(
    "terminal.statusLine",
    || {
        use StatusField::{Context, Cost, Folder, Mode, Model, Thinking};
        vec![Model, Thinking, Folder, Mode, Context, Cost]
    },
    "The fields of the status line, in order. There are also `title` and `tokens`.",
);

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

pub const STOP_ON_HANGUP: Setting<bool> = Setting::new(
    "terminal.stopOnHangup",
    || false,
    "Stop the turn and the jobs when the window is closed or the connection drops.",
);

pub const KEYS: Setting<Rebindings> = Setting::new(
    "keys",
    Rebindings::default,
    "The keys of the terminal's actions, by the action's name, as in `keys.queue: alt+enter`.",
);

pub const VIM: Setting<bool> =
    Setting::new("terminal.vim", || false, "Edit the draft with vim's modes and keys.");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SymbolPreset {
    #[serde(alias = "nerd")]
    Unicode,
    Ascii,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ThemeName {
    Auto,
    Dark,
    Light,
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Accent {
    Cyan,
    Blue,
    Magenta,
    Green,
    Yellow,
    Red,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StatusField {
    Model,
    Thinking,
    Folder,
    Mode,
    Context,
    Cost,
    Title,
    Tokens,
}
