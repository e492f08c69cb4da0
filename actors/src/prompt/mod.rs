//! The system prompt.
//!
//! Invariant: no clock, and nothing else that changes by itself. A changed prompt loses the provider's cache.

mod context_files;
mod instructions;

use std::fmt::Write;

use omp_engine::UserError;

use crate::definitions::Owner;
use crate::{Environment, text_file};
use instructions::Instructions;

const DEFAULT: &str = include_str!("system.md");
const MOST_BYTES: u64 = 1 << 20;

/// What is left out of it, and why, joins `warnings`.
pub fn system(environment: &Environment, warnings: &mut Vec<String>) -> Result<String, UserError> {
    let options = &environment.options;
    let custom = context_files::custom_system_prompt(environment).filter(|file| {
        let admitted = Owner::of(file, environment).admit(file, environment);
        admitted.map_err(|warning| warnings.push(warning)).is_ok()
    });
    let mut prompt = match (&options.system_prompt, custom) {
        (Some(given), _) => text_or_file(given, environment)?,
        (None, Some(file)) => text_file::read(&file, MOST_BYTES)?,
        (None, None) => DEFAULT.to_owned(),
    };
    prompt.truncate(prompt.trim_end().len());
    let _ = write!(
        prompt,
        "\n\nWorking folder: {}\nSystem: {}",
        environment.cwd.display(),
        std::env::consts::OS
    );
    prompt.push_str(&Instructions::gather(environment, warnings)?);
    if let Some(given) = &options.append_system_prompt {
        let _ = write!(prompt, "\n\n{}", text_or_file(given, environment)?.trim_end());
    }
    prompt.extend(environment.subagent.as_ref().map(|subagent| subagent.instructions()));
    Ok(prompt)
}

fn text_or_file(given: &str, environment: &Environment) -> Result<String, UserError> {
    let path = environment.resolve(given);
    if path.is_file() { text_file::read(&path, MOST_BYTES) } else { Ok(given.to_owned()) }
}
