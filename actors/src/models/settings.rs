use std::collections::BTreeMap;

use omp_engine::ThinkingLevel;

use crate::settings::{Area, Setting};

pub const AREA: Area = Area::new("Models", &[&ROLES, &THINKING_LEVEL]);

pub const ROLES: Setting<BTreeMap<String, String>> = Setting::new(
    "modelRoles",
    BTreeMap::new,
    "The model for each role (`default`, `smol`, `slow`, `plan`, `task`), as `provider/id` or `provider/id:level`.",
);

pub const THINKING_LEVEL: Setting<ThinkingLevel> = Setting::new(
    "defaultThinkingLevel",
    ThinkingLevel::default,
    "How hard a reasoning model thinks, unless its name or `--thinking` gives a level.",
)
.project_may_set();
