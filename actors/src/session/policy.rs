//! The settings that the rules go by.

use omp_engine::rules::{Policy, RetryPolicy};
use omp_engine::{Model, UserError};

use super::settings::{BASE_DELAY, MAX_DELAY, MAX_RETRIES};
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
}
