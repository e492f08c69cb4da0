use omp_host::settings::{Area, Setting};

pub const AREA: Area = Area::new("Undo", &[&ENABLED]);

pub const ENABLED: Setting<bool> = Setting::new(
    "undo.enabled",
    || true,
    "Save files before a call can change them, so that the call can be undone.",
);
