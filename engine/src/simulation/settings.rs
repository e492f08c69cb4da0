//! The user's settings, which differ from run to run.

use fastrand::Rng;

use crate::cache::CachePolicy;
use crate::compaction::CompactionPolicy;
use crate::memory::{Backend, Choice};
use crate::rules::{Limits, Policy, RetryPolicy};
use crate::state::Reply;
use crate::{Model, Prices, ThinkingLevel, UserError};

pub const MODELS: [&str; 5] =
    ["anthropic-messages", "openai-completions", "openai-responses", "google-generative-ai", "?"];

#[derive(Clone, Copy)]
pub struct Settings {
    pub window: u64,
    pub compaction: CompactionPolicy,
    pub cache: CachePolicy,
    pub limits: Limits,
    pub has_planner: bool,
    pub has_schema: bool,
    pub has_hooks: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            window: 128_000,
            compaction: CompactionPolicy {
                automatic: true,
                threshold_tokens: None,
                threshold_percent: None,
                keep_recent_tokens: 20_000,
            },
            cache: CachePolicy::default(),
            limits: Limits::default(),
            has_planner: false,
            has_schema: false,
            has_hooks: false,
        }
    }
}

impl Settings {
    /// Small enough for a few steps to reach each limit.
    pub fn random(random: &mut Rng) -> Self {
        let mut mostly = || random.u8(..4) > 0;
        Self {
            window: if mostly() { 128_000 } else { 600 },
            compaction: CompactionPolicy {
                automatic: mostly(),
                threshold_tokens: mostly().then_some(400),
                threshold_percent: None,
                keep_recent_tokens: 60,
            },
            cache: CachePolicy {
                kept_steps: 1,
                min_cleared_bytes: 0,
                keep_warm_idle_ms: 100,
                ..CachePolicy::default()
            },
            limits: Limits {
                dollars: (!mostly()).then_some(0.03),
                millis: (!mostly()).then_some(1),
                steps: (!mostly()).then_some(4),
            },
            has_planner: mostly(),
            has_schema: !mostly(),
            has_hooks: !mostly(),
        }
    }
}

impl Policy for Settings {
    fn find_model(&self, name: &str) -> Result<Model, UserError> {
        let api =
            serde_json::from_value(name.into()).map_err(|_| UserError::usage("unknown model"))?;
        // A cache that always lapses has output cleared at every chance.
        let cache_lifetime_seconds = (name != MODELS[0]).then_some(0);
        Ok(Model {
            compat: crate::wire::Compat { cache_lifetime_seconds, ..Default::default() },
            context_window: self.window,
            reasoning: true,
            vision: name != MODELS[1],
            prices: (name != MODELS[3]).then(|| Prices { input: 100.0, ..Prices::default() }),
            ..Model::new("simulated", name, api)
        })
    }

    fn retry(&self) -> RetryPolicy {
        RetryPolicy { max_retries: 2, base_delay_ms: 10, max_delay_ms: 1000 }
    }

    fn fallback(&self, failed: &Model) -> Option<Model> {
        self.find_model(MODELS[0]).ok().filter(|model| model != failed)
    }

    fn compaction(&self) -> CompactionPolicy {
        self.compaction
    }

    fn cache(&self) -> CachePolicy {
        self.cache
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn validate_answer(&self, reply: &Reply) -> Option<Result<String, String>> {
        let fits = reply.parts.len() > 1;
        self.has_schema.then(|| if fits { Ok("{}".into()) } else { Err("- too short".into()) })
    }

    fn max_until_runs(&self) -> u32 {
        2
    }

    fn checks_prompts(&self) -> bool {
        self.has_hooks
    }

    fn guards_prompts(&self) -> bool {
        self.has_hooks
    }

    fn checks_answers(&self) -> bool {
        self.has_hooks
    }

    fn memory(&self) -> Choice {
        Choice { backend: Backend::Hindsight, automatic: true }
    }

    fn planner(&self) -> Result<Option<(Model, Option<ThinkingLevel>)>, UserError> {
        Ok(self.has_planner.then_some((self.find_model(MODELS[2])?, Some(ThinkingLevel::Max))))
    }
}
