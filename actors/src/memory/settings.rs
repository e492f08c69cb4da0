use std::num::NonZeroUsize;

use omp_engine::memory::{Backend, Choice, Scoping};
use omp_host::Config;
use omp_host::settings::{Area, Setting};
use omp_replay::memory::{Mode, Retention};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

mod older;

#[rustfmt::skip]
pub const AREA: Area = Area::new("Memory", &[
    &BACKEND,
    &API_URL, &API_TOKEN, &BANK_ID, &BANK_PREFIX, &SCOPING, &PROJECT, &BANK_MISSION, &RETAIN_MISSION,
    &AUTO_RECALL, &AUTO_RETAIN, &RETAIN_MODE, &RETAIN_EVERY, &RETAIN_OVERLAP, &RETAIN_CONTEXT,
    &RECALL_BUDGET, &RECALL_TOKENS, &RECALL_TURNS, &RECALL_QUERY, &RECALL_TYPES,
    &MODELS, &MODELS_SEED, &MODELS_INTERVAL, &MODELS_CHARACTERS,
    &WAIT, &REQUEST_TIMEOUT, &RECALL_TIMEOUT, &RETAIN_TIMEOUT, &REFLECT_TIMEOUT, &DEBUG,
    &MAX_AGE, &MIN_IDLE, &MAX_PER_LAUNCH, &SCAN_LIMIT, &CONCURRENCY, &INPUT_TOKENS, &WINDOW_SHARE,
    &MAX_EXTRACTS, &SUMMARY_TOKENS,
])
.migrating(older::respell)
.adopting(older::adopt_older_forms);

pub const BACKEND: Setting<Backend> = Setting::new(
    "memory.backend",
    Backend::default,
    "What is remembered from session to session: nothing (`off`), summaries on this machine (`local`), or a `hindsight` server's memories.",
)
.project_may_tighten(|user, project| if project == Backend::Off { project } else { user });

pub const API_URL: Setting<String> = Setting::new(
    "hindsight.apiUrl",
    || "http://localhost:8888".into(),
    "The Hindsight server's address. Empty turns the backend off.",
)
.variable("HINDSIGHT_API_URL");

pub const API_TOKEN: Setting<String> =
    Setting::new("hindsight.apiToken", String::new, "The server's key, if it wants one.")
        .variable("HINDSIGHT_API_TOKEN")
        .secret();

pub const BANK_ID: Setting<String> =
    Setting::new("hindsight.bankId", || "omp".into(), "The bank that holds the memories.")
        .variable("HINDSIGHT_BANK_ID");

pub const BANK_PREFIX: Setting<String> =
    Setting::new("hindsight.bankIdPrefix", String::new, "Put before the bank's id, with a hyphen.");

pub const SCOPING: Setting<Scoping> = Setting::new(
    "hindsight.scoping",
    Scoping::default,
    "Projects are kept apart by a tag (`per-project-tagged`), by a bank each (`per-project`), or not at all (`global`).",
)
.variable("HINDSIGHT_SCOPING");

pub const PROJECT: Setting<String> = Setting::new(
    "hindsight.project",
    String::new,
    "The project's name in tags and bank ids. Empty: its own name and a hash of its remote or path.",
);

pub const BANK_MISSION: Setting<String> = Setting::new(
    "hindsight.bankMission",
    String::new,
    "What the bank is for, which guides `reflect`.",
)
.variable("HINDSIGHT_BANK_MISSION");

pub const RETAIN_MISSION: Setting<String> = Setting::new(
    "hindsight.retainMission",
    String::new,
    "What the server should draw from transcripts.",
);

pub const AUTO_RECALL: Setting<bool> =
    Setting::new("hindsight.autoRecall", || true, "Recall before a session's first request.")
        .variable("HINDSIGHT_AUTO_RECALL")
        .project_may_tighten(|user, project| user && project);

pub const AUTO_RETAIN: Setting<bool> = Setting::new(
    "hindsight.autoRetain",
    || true,
    "Send the conversation to the server as it goes.",
)
.variable("HINDSIGHT_AUTO_RETAIN")
.project_may_tighten(|user, project| user && project);

pub const RETAIN_MODE: Setting<Mode> = Setting::new(
    "hindsight.retainMode",
    Mode::default,
    "`full-session` keeps one document up to date. `last-turn` adds one for every few turns.",
)
.variable("HINDSIGHT_RETAIN_MODE");

pub const RETAIN_EVERY: Setting<NonZeroUsize> = Setting::new(
    "hindsight.retainEveryNTurns",
    || NonZeroUsize::MIN.saturating_add(2),
    "Retain after this many turns, and the rest when the session closes.",
)
.variable("HINDSIGHT_RETAIN_EVERY_N_TURNS");

pub const RETAIN_OVERLAP: Setting<usize> = Setting::new(
    "hindsight.retainOverlapTurns",
    || 2,
    "Under `last-turn`, how many earlier turns a document repeats for context.",
);

pub const RETAIN_CONTEXT: Setting<String> =
    Setting::new("hindsight.retainContext", || "omp".into(), "The `context` of what is retained.");

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Budget {
    Low,
    #[default]
    Mid,
    High,
}

pub const RECALL_BUDGET: Setting<Budget> = Setting::new(
    "hindsight.recallBudget",
    Budget::default,
    "How deep a recall or a reflection searches.",
)
.variable("HINDSIGHT_RECALL_BUDGET");

pub const RECALL_TOKENS: Setting<usize> =
    Setting::new("hindsight.recallMaxTokens", || 1024, "The most that one recall brings.")
        .variable("HINDSIGHT_RECALL_MAX_TOKENS");

pub const RECALL_TURNS: Setting<usize> = Setting::new(
    "hindsight.recallContextTurns",
    || 1,
    "How many turns an automatic recall's query draws on. 1 is the prompt alone.",
)
.variable("HINDSIGHT_RECALL_CONTEXT_TURNS");

pub const RECALL_QUERY: Setting<i64> =
    Setting::new("hindsight.recallMaxQueryChars", || 800, "The longest such query. 0 is no limit.")
        .variable("HINDSIGHT_RECALL_MAX_QUERY_CHARS");

pub const RECALL_TYPES: Setting<Vec<String>> = Setting::new(
    "hindsight.recallTypes",
    || vec!["world".into(), "experience".into()],
    "The kinds of memory to recall. Empty is all, `observation` too.",
);

pub const MODELS: Setting<bool> = Setting::new(
    "hindsight.mentalModelsEnabled",
    || true,
    "Give the model the bank's mental models, which are summaries that the server keeps current.",
);

pub const MODELS_SEED: Setting<bool> = Setting::new(
    "hindsight.mentalModelAutoSeed",
    || true,
    "Create those for the user's preferences and the project's conventions and decisions.",
);

pub const MODELS_INTERVAL: Setting<u64> = Setting::new(
    "hindsight.mentalModelRefreshIntervalMs",
    || 300_000,
    "How old they may be before a turn fetches them again.",
);

pub const MODELS_CHARACTERS: Setting<usize> = Setting::new(
    "hindsight.mentalModelMaxRenderChars",
    || 16_000,
    "The room that they share in the prompt.",
);

pub const WAIT: Setting<u64> = Setting::new(
    "hindsight.waitMs",
    || 5_000,
    "How long a first request or an exit waits for the server. What is late is caught up afterwards.",
);

pub const REQUEST_TIMEOUT: Setting<u64> = Setting::new(
    "hindsight.requestTimeoutMs",
    || 30_000,
    "The deadline of any request but the next three.",
)
.variable("HINDSIGHT_REQUEST_TIMEOUT_MS");

pub const RECALL_TIMEOUT: Setting<u64> =
    Setting::new("hindsight.recallTimeoutMs", || 30_000, "The deadline of a recall.")
        .variable("HINDSIGHT_RECALL_TIMEOUT_MS");

pub const RETAIN_TIMEOUT: Setting<u64> =
    Setting::new("hindsight.retainTimeoutMs", || 60_000, "The deadline of a retain.")
        .variable("HINDSIGHT_RETAIN_TIMEOUT_MS");

pub const REFLECT_TIMEOUT: Setting<u64> =
    Setting::new("hindsight.reflectTimeoutMs", || 120_000, "The deadline of a reflection.")
        .variable("HINDSIGHT_REFLECT_TIMEOUT_MS");

pub const DEBUG: Setting<bool> = Setting::new(
    "hindsight.debug",
    || false,
    "Note each request, without its text, in `~/.omp/debug/`.",
)
.variable("HINDSIGHT_DEBUG");

pub const MAX_AGE: Setting<f64> = Setting::new(
    "memories.maxRolloutAgeDays",
    || 30.0,
    "`local` passes over older sessions, except in a rebuild.",
);

pub const MIN_IDLE: Setting<f64> = Setting::new(
    "memories.minRolloutIdleHours",
    || 12.0,
    "`local` leaves a session alone for this long, since it may go on.",
);

pub const MAX_PER_LAUNCH: Setting<usize> = Setting::new(
    "memories.maxRolloutsPerStartup",
    || 64,
    "The most sessions that one launch summarises.",
);

pub const SCAN_LIMIT: Setting<usize> = Setting::new(
    "memories.threadScanLimit",
    || 300,
    "How many of the project's newest sessions a launch considers.",
);

pub const CONCURRENCY: Setting<usize> =
    Setting::new("memories.stage1Concurrency", || 8, "How many sessions are summarised at once.");

pub const INPUT_TOKENS: Setting<usize> = Setting::new(
    "memories.phase1InputTokenLimit",
    || 4_000,
    "How much of one session the model reads.",
);

pub const WINDOW_SHARE: Setting<f64> = Setting::new(
    "memories.rolloutPayloadPercent",
    || 0.7,
    "The share of the model's window that such input may fill, from 0 to 1.",
);

pub const MAX_EXTRACTS: Setting<usize> = Setting::new(
    "memories.maxRawMemoriesForGlobal",
    || 200,
    "How many of the newest extracts are consolidated.",
);

pub const SUMMARY_TOKENS: Setting<usize> = Setting::new(
    "memories.summaryInjectionTokenLimit",
    || 5_000,
    "The most of `memory_summary.md` that goes into the prompt.",
);

/// The backend that is in force. Hindsight without an address counts as off.
pub fn backend(config: &Config) -> Backend {
    match config.get(&BACKEND) {
        Backend::Hindsight if config.get(&API_URL).trim().is_empty() => Backend::Off,
        backend => backend,
    }
}

/// What the log records of the settings.
pub(crate) fn choice(config: &Config) -> Choice {
    let backend = backend(config);
    let automatic = match backend {
        Backend::Off => false,
        Backend::Local => true,
        Backend::Hindsight => config.get(&AUTO_RETAIN),
    };
    Choice { backend, automatic }
}

/// How turns are gathered into documents.
pub fn retention(config: &Config) -> Retention {
    Retention {
        mode: config.get(&RETAIN_MODE),
        every_turns: config.get(&RETAIN_EVERY).get(),
        overlap_turns: config.get(&RETAIN_OVERLAP),
        context: config.get(&RETAIN_CONTEXT),
    }
}
