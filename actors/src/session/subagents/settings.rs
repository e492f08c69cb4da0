use std::num::NonZeroU8;

use omp_host::settings::{Area, Setting};

pub const AREA: Area = Area::new("Subagents", &[&MAX_CONCURRENCY, &MAX_DEPTH]);

pub const DEPTH_LIMIT: usize = 4;

pub const MAX_CONCURRENCY: Setting<NonZeroU8> = Setting::new(
    "task.maxConcurrency",
    || NonZeroU8::MIN.saturating_add(31),
    "How many subagents work at once, at each depth. The others wait their turn.",
)
.project_may_tighten(Ord::min);

pub const MAX_DEPTH: Setting<usize> = Setting::new(
    "task.maxRecursionDepth",
    || 2,
    "How deep subagents may nest, up to 4. With 0 there is no `task` tool.",
)
.project_may_tighten(Ord::min);
