//! Every setting that omp has.

use omp_host::settings::Registry;

/// Every area of settings, in the order of the manual.
pub const SETTINGS: Registry = Registry(&[
    omp_host::providers::settings::AREA,
    omp_actors::model::settings::AREA,
    omp_actors::session::settings::AREA,
    crate::terminal::settings::AREA,
    omp_tools::settings::AREA,
    omp_tools::web::settings::AREA,
    omp_actors::kernel::settings::AREA,
    omp_tools::settings::UNDO_AREA,
    omp_actors::memory::settings::AREA,
    omp_tools::mcp::settings::AREA,
    omp_tools::approval::settings::AREA,
    omp_actors::session::subagents::settings::AREA,
    omp_tools::skills::settings::AREA,
]);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registered_settings_are_distinct_described_and_valid_by_default() {
        let all: Vec<_> = SETTINGS.settings().collect();
        for setting in &all {
            let key = setting.key();
            let section = format!("{}.", key.to_lowercase());
            let below = all
                .iter()
                .filter(|other| format!("{}.", other.key().to_lowercase()).starts_with(&section));
            assert_eq!(
                below.count(),
                1,
                "`{key}` is registered twice, or has another setting under it"
            );
            assert!(!setting.facts().about.is_empty(), "{key}");
            assert_eq!(setting.check(&setting.default_value()), Ok(()), "{key}");
        }
    }
}
