//! What the model's work on a project's memory has cost. It belongs to no session, so it has an account of its own.

use omp_engine::UserError;
use omp_engine::output::counted;
use omp_engine::state::Spent;
use omp_host::settings::file;

use crate::memory::Scope;

const RECORD: &str = "spent";

pub fn add(scope: &Scope, more: Spent) -> Result<(), UserError> {
    file::update(&scope.record(RECORD), |saved| {
        let mut spent: Spent = serde_json::from_str(saved).unwrap_or_default();
        spent += more;
        Ok(serde_json::json!(spent).to_string())
    })
}

/// The sum in words, once there is one.
pub fn total(scope: &Scope) -> Option<String> {
    let spent: Spent = serde_json::from_str(&file::read(&scope.record(RECORD)).ok()??).ok()?;
    let tokens = counted(spent.all_tokens(), "token", "tokens");
    Some(match spent.unpriced_replies {
        0 => format!("{tokens}, ${:.4}", spent.dollars),
        _ => format!("{tokens}, not all at a known price"),
    })
}
