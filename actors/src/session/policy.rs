//! The settings that the rules go by.

use omp_engine::compaction::CompactionPolicy;
use omp_engine::memory::Choice;
use omp_engine::rules::{Limits, Policy, RetryPolicy};
use omp_engine::{Model, ThinkingLevel, UserError};

use super::settings::*;
use crate::Environment;

impl Policy for Environment {
    fn find_model(&self, name: &str) -> Result<Model, UserError> {
        Environment::find_model(self, name)
    }

    fn retry(&self) -> RetryPolicy {
        RetryPolicy {
            max_retries: self.setting(&MAX_RETRIES),
            base_delay_ms: self.setting(&BASE_DELAY),
            max_delay_ms: self.setting(&MAX_DELAY),
        }
    }

    fn fallback(&self, failed: &Model) -> Option<Model> {
        let names = self.setting(&FALLBACK_CHAINS).remove("default")?;
        let chain: Vec<_> = names.iter().filter_map(|name| self.find_model(name).ok()).collect();
        let tried = chain
            .iter()
            .rposition(|model| model.name() == failed.name())
            .map_or(0, |last| last + 1);
        let has_key =
            |model: &Model| self.provider(&model.provider).is_ok_and(|it| it.require_key().is_ok());
        chain.into_iter().skip(tried).find(has_key)
    }

    fn compaction(&self) -> CompactionPolicy {
        // oh-my-pi's files say "unset" with -1.
        let given = |value: i64| u64::try_from(value).ok().filter(|value| *value > 0);
        CompactionPolicy {
            automatic: self.setting(&COMPACTION),
            threshold_tokens: given(self.setting(&THRESHOLD_TOKENS)),
            threshold_percent: given(self.setting(&THRESHOLD_PERCENT)),
            keep_recent_tokens: self.setting(&KEEP_RECENT),
        }
    }

    fn planner(&self) -> Result<Option<(Model, Option<ThinkingLevel>)>, UserError> {
        let planner = || Ok((self.find_model("@plan")?, self.thinking_level_of(Some("@plan"))));
        self.has_role("plan").then(planner).transpose()
    }

    fn wakes_for_jobs(&self) -> bool {
        self.options.interactive && self.subagent.is_none()
    }

    fn memory(&self) -> Choice {
        self.memory_choice()
    }

    fn limits(&self) -> Limits {
        Limits {
            dollars: Some(self.setting(&MAX_COST)).filter(|dollars| *dollars > 0.0),
            millis: Some(self.setting(&MAX_TIME).saturating_mul(1000)).filter(|millis| *millis > 0),
        }
    }
}
