//! The settings that the rules go by.

use std::sync::atomic::Ordering;

use omp_engine::cache::CachePolicy;
use omp_engine::compaction::CompactionPolicy;
use omp_engine::memory::Choice;
use omp_engine::rules::{Limits, Policy, RetryPolicy};
use omp_engine::state::Reply;
use omp_engine::{Model, ThinkingLevel, UserError};

use super::Services;
use super::settings::{
    BASE_DELAY, CLEAR_OUTPUT, COMPACTION, FALLBACK_CHAINS, KEEP_RECENT, KEEP_WARM, KEEP_WARM_IDLE,
    MAX_COST, MAX_DELAY, MAX_RETRIES, MAX_STEPS, MAX_TIME, MAX_UNTIL_RUNS, THRESHOLD_PERCENT,
    THRESHOLD_TOKENS,
};

impl Policy for Services {
    fn find_model(&self, name: &str) -> Result<Model, UserError> {
        self.host.providers.find_model(name)
    }

    fn retry(&self) -> RetryPolicy {
        RetryPolicy {
            max_retries: self.host.config.get(&MAX_RETRIES),
            base_delay_ms: self.host.config.get(&BASE_DELAY),
            max_delay_ms: self.host.config.get(&MAX_DELAY),
        }
    }

    fn fallback(&self, failed: &Model) -> Option<Model> {
        let names = self.host.config.get(&FALLBACK_CHAINS).remove("default")?;
        let chain: Vec<_> = names.iter().filter_map(|name| self.find_model(name).ok()).collect();
        let tried = chain
            .iter()
            .rposition(|model| model.name() == failed.name())
            .map_or(0, |last| last + 1);
        let has_key = |model: &Model| {
            self.host.providers.provider(&model.provider).is_ok_and(|it| it.require_key().is_ok())
        };
        chain.into_iter().skip(tried).find(has_key)
    }

    fn free_model(&self, failed: &Model) -> Option<Model> {
        self.host.providers.free_model(failed)
    }

    fn compaction(&self) -> CompactionPolicy {
        // oh-my-pi's files say "unset" with -1.
        let given = |value: i64| u64::try_from(value).ok().filter(|value| *value > 0);
        CompactionPolicy {
            automatic: self.host.config.get(&COMPACTION),
            threshold_tokens: given(self.host.config.get(&THRESHOLD_TOKENS)),
            threshold_percent: given(self.host.config.get(&THRESHOLD_PERCENT)),
            keep_recent_tokens: self.host.config.get(&KEEP_RECENT),
        }
    }

    fn cache(&self) -> CachePolicy {
        let config = &self.host.config;
        // Nobody comes back to a subagent that has finished.
        let idle_minutes = if self.lineage.is_subagent() { 0 } else { config.get(&KEEP_WARM_IDLE) };
        CachePolicy {
            clears_output: config.get(&CLEAR_OUTPUT),
            keeps_warm: config.get(&KEEP_WARM),
            keep_warm_idle_ms: u64::from(idle_minutes) * 60_000,
            ..CachePolicy::default()
        }
    }

    fn planner(&self) -> Result<Option<(Model, Option<ThinkingLevel>)>, UserError> {
        let planner = || {
            Ok((self.find_model("@plan")?, self.host.providers.thinking_level_of(Some("@plan"))))
        };
        self.host.providers.has_role("plan").then(planner).transpose()
    }

    fn validate_answer(&self, reply: &Reply) -> Option<Result<String, String>> {
        Some(self.options.output_schema.as_ref()?.validate(&reply.text()))
    }

    fn max_until_runs(&self) -> u32 {
        self.host.config.get(&MAX_UNTIL_RUNS)
    }

    fn checks_prompts(&self) -> bool {
        self.hooked.prompts.load(Ordering::Relaxed)
    }

    fn guards_prompts(&self) -> bool {
        omp_tools::hooks::may_block_prompts(&self.host.config)
    }

    fn checks_answers(&self) -> bool {
        self.hooked.answers.load(Ordering::Relaxed)
    }

    fn wakes_for_jobs(&self) -> bool {
        self.options.interactive && !self.lineage.is_subagent()
    }

    fn memory(&self) -> Choice {
        let choice = crate::memory::settings::choice(&self.host.config);
        let is_kept_out = self.lineage.is_subagent() || self.options.is_trial;
        Choice { automatic: choice.automatic && !is_kept_out, ..choice }
    }

    fn limits(&self) -> Limits {
        Limits {
            dollars: Some(self.host.config.get(&MAX_COST)).filter(|dollars| *dollars > 0.0),
            millis: Some(self.host.config.get(&MAX_TIME).saturating_mul(1000))
                .filter(|millis| *millis > 0),
            steps: Some(self.host.config.get(&MAX_STEPS)).filter(|steps| *steps > 0),
        }
    }
}
