use std::collections::BTreeMap;

use omp_host::settings::{Area, Setting};

pub const AREA: Area = Area::new(
    "Turns",
    &[
        &MAX_RETRIES,
        &BASE_DELAY,
        &MAX_DELAY,
        &FALLBACK_CHAINS,
        &COMPACTION,
        &THRESHOLD_TOKENS,
        &THRESHOLD_PERCENT,
        &KEEP_RECENT,
        &CLEAR_OUTPUT,
        &KEEP_WARM,
        &KEEP_WARM_IDLE,
        &MAX_COST,
        &MAX_TIME,
        &MAX_STEPS,
        &MAX_UNTIL_RUNS,
        &KEEP_JOBS,
    ],
);

pub const MAX_RETRIES: Setting<u32> =
    Setting::new("retry.maxRetries", || 8, "How often a failed request is sent again.");

pub const BASE_DELAY: Setting<u64> = Setting::new(
    "retry.baseDelayMs",
    || 500,
    "The wait before the first retry. It doubles each time, up to 8 s.",
);

pub const MAX_DELAY: Setting<u64> = Setting::new(
    "retry.maxDelayMs",
    || 60_000,
    "If a server asks for a longer wait than this, the turn fails at once.",
);

pub const FALLBACK_CHAINS: Setting<BTreeMap<String, Vec<String>>> = Setting::new(
    "retry.fallbackChains",
    BTreeMap::new,
    "Under `default`, the models to go on with, in order, when the retries run out or there is no credit.",
);

pub const COMPACTION: Setting<bool> = Setting::new(
    "compaction.enabled",
    || true,
    "Summarise the older conversation when the window is nearly full.",
)
.project_may_set();

pub const THRESHOLD_TOKENS: Setting<i64> = Setting::new(
    "compaction.thresholdTokens",
    || 0,
    "Compact at this many tokens. 0 leaves it to `compaction.thresholdPercent`.",
);

pub const THRESHOLD_PERCENT: Setting<i64> = Setting::new(
    "compaction.thresholdPercent",
    || 0,
    "Compact when the window is this full. 0 means from 75 in a small window to 85 in a large one, and at 250,000 tokens at most.",
);

pub const KEEP_RECENT: Setting<u64> = Setting::new(
    "compaction.keepRecentTokens",
    || 20_000,
    "How much of the newest conversation a compaction keeps word for word, if the window has room.",
);

pub const CLEAR_OUTPUT: Setting<bool> = Setting::new(
    "cache.clearOldOutput",
    || true,
    "Replace the output of calls before the last ten steps by notes, when that lowers the cost.",
);

pub const KEEP_WARM: Setting<bool> = Setting::new(
    "cache.keepWarm",
    || true,
    "Refresh the provider's cache while a turn waits, for as long as that is cheaper than a miss.",
);

pub const KEEP_WARM_IDLE: Setting<u32> = Setting::new(
    "cache.keepWarmIdleMinutes",
    || 0,
    "Refresh it between turns too, for up to this many minutes after the last request.",
);

pub const MAX_COST: Setting<f64> = Setting::new(
    "limits.maxCost",
    || 0.0,
    "Stop a turn once it has cost this many dollars, as `--max-cost` does. 0 is no limit.",
);

pub const MAX_TIME: Setting<u64> = Setting::new(
    "limits.maxSeconds",
    || 0,
    "Stop a turn after this many seconds, as `--max-time` does. 0 is no limit.",
);

pub const MAX_STEPS: Setting<u32> = Setting::new(
    "limits.maxSteps",
    || 0,
    "Stop a turn after this many replies of the model, as `--max-steps` does. 0 is no limit.",
);

pub const MAX_UNTIL_RUNS: Setting<u32> = Setting::new(
    "limits.maxUntilRuns",
    || 10,
    "Stop a turn once the command of `--until` has failed this often.",
);

pub const KEEP_JOBS: Setting<u32> = Setting::new(
    "sessions.keepJobsSeconds",
    || 3600,
    "How long background jobs run on in a session that has no turn under way and no terminal.",
);
