use crate::settings::{Area, Setting};

pub const AREA: Area = Area::new("Retries", &[&MAX_RETRIES, &BASE_DELAY, &MAX_DELAY]);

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
