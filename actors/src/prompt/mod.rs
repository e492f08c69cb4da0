//! The system prompt.
//!
//! Invariant: no clock, and nothing else that changes by itself. A changed prompt loses the provider's cache.

mod context_files;
mod instructions;

use std::fmt::Write;
use std::path::Path;

use omp_engine::UserError;

use crate::Environment;
use crate::definitions::Owner;
use crate::text_file::Text;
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
        (Some(given), _) => text_or_file(given, environment, warnings)?,
        (None, custom) => {
            let written = custom.map(|file| read(&file, warnings)).transpose()?;
            written.filter(|text| !text.trim().is_empty()).unwrap_or_else(|| DEFAULT.to_owned())
        }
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
        let _ = write!(prompt, "\n\n{}", text_or_file(given, environment, warnings)?.trim_end());
    }
    prompt.extend(environment.subagent.as_ref().map(|subagent| subagent.instructions()));
    Ok(prompt)
}

fn text_or_file(
    given: &str,
    environment: &Environment,
    warnings: &mut Vec<String>,
) -> Result<String, UserError> {
    let path = environment.resolve(given);
    let is_file = path.metadata().is_ok_and(|found| !found.is_dir());
    if is_file { read(&path, warnings) } else { Ok(given.to_owned()) }
}

/// A letter in another encoding is worth a warning, but not the loss of the whole file.
fn read(path: &Path, warnings: &mut Vec<String>) -> Result<String, UserError> {
    let text = Text::named(path, MOST_BYTES)?;
    warnings.extend(text.damage().as_ref().map(UserError::with_hint));
    Ok(text.lossy())
}
