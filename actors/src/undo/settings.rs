use crate::settings::{Area, Setting};

pub const AREA: Area = Area::new("Undo", &[&ENABLED]);

pub const ENABLED: Setting<bool> = Setting::new(
    "undo.enabled",
    || true,
    "Take a snapshot of the workspace before and after a turn that can change it.",
);
