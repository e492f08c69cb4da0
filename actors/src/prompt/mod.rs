//! The system prompt.
//!
//! Invariant: no clock, and nothing else that changes by itself. A changed prompt loses the provider's cache.

mod context_files;

use std::fmt::Write;

use omp_engine::UserError;

use crate::{Environment, text_file};

const DEFAULT: &str = include_str!("system.md");
const MOST_BYTES: u64 = 1 << 20;

pub fn system(environment: &Environment) -> Result<String, UserError> {
    let options = &environment.options;
    let mut prompt =
        match (&options.system_prompt, context_files::custom_system_prompt(environment)) {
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
    let files = context_files::find(environment);
    if !files.is_empty() {
        prompt.push_str("\n\nFollow these instructions from the user and the project. Where they differ, the later wins.");
    }
    for file in files {
        let text = text_file::read(&file, MOST_BYTES)?;
        let _ =
            write!(prompt, "\n\n<instructions path={file:?}>\n{}\n</instructions>", text.trim());
    }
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
