//! A session's bill, with the models that the settings know.

use omp_engine::usage::Bill;
use omp_engine::{State, UserError};
use omp_host::providers::settings::CYCLE_ORDER;

use super::Services;

impl Services {
    /// The bill, with a forecast for each of `models` or, if there are none, for those of the roles of `cycleOrder`.
    pub fn bill(&self, state: &State, models: &[String]) -> Result<Bill, UserError> {
        let find = |name: &String| self.host.providers.find_model(name);
        let others: Vec<_> = if models.is_empty() {
            let roles = self.host.config.get(&CYCLE_ORDER);
            roles.iter().filter_map(|role| find(&format!("@{role}")).ok()).collect()
        } else {
            models.iter().map(find).collect::<Result<_, _>>()?
        };
        Ok(Bill::of(state, &others, omp_host::now()))
    }
}
