use std::collections::BTreeMap;

use omp_engine::ThinkingLevel;

use crate::settings::{Area, Setting};

pub const AREA: Area = Area::new(
    "Models",
    &[
        &ROLES,
        &CYCLE_ORDER,
        &THINKING_LEVEL,
        &THINKING_BUDGETS,
        &DISABLED_PROVIDERS,
        &TITLES,
        &CATALOGUE_URL,
        &AUTO_REFRESH,
    ],
);

pub const ROLES: Setting<BTreeMap<String, String>> = Setting::new(
    "modelRoles",
    BTreeMap::new,
    "The model for each role (`default`, `smol`, `slow`, `plan`, `task`), as `provider/id` or `provider/id:level`.",
);

pub const CYCLE_ORDER: Setting<Vec<String>> = Setting::new(
    "cycleOrder",
    || ["smol", "default", "slow"].map(String::from).into(),
    "The roles whose models alt+p goes through.",
);

pub const THINKING_LEVEL: Setting<ThinkingLevel> = Setting::new(
    "defaultThinkingLevel",
    ThinkingLevel::default,
    "How hard a reasoning model thinks, unless its name or `--thinking` gives a level.",
)
.project_may_set();

pub const THINKING_BUDGETS: Setting<BTreeMap<ThinkingLevel, u64>> = Setting::new(
    "thinkingBudgets",
    BTreeMap::new,
    "Tokens of thinking for a level, on models that take a budget.",
);

pub const DISABLED_PROVIDERS: Setting<Vec<String>> = Setting::new(
    "disabledProviders",
    Vec::new,
    "Providers that omp neither uses nor probes, even with a key.",
);

pub const TITLES: Setting<bool> = Setting::new(
    "models.titles",
    || true,
    "Ask a small model for each session's title, in the terminal and in an editor.",
);

/// Where the catalogue comes from, unless the user names another source.
pub(super) const MODELS_DEV: &str = "https://models.dev/api.json";

pub const CATALOGUE_URL: Setting<String> = Setting::new(
    "models.catalogueUrl",
    || MODELS_DEV.to_owned(),
    "Where the catalogue of models and prices is refreshed from, in the format of models.dev.",
);

pub const AUTO_REFRESH: Setting<bool> = Setting::new(
    "models.autoRefresh",
    || true,
    "Refresh the catalogue in the background once a day, while a hosted provider is in use.",
);
