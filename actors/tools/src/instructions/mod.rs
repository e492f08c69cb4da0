//! The system prompt, and the first look at the workspace.
//!
//! Invariant: the prompt has no clock, and nothing else that changes by itself. A changed prompt loses the provider's cache.

pub(crate) mod context_files;
mod first_look;
mod gather;
mod subfolders;

use std::fmt::Write;
use std::path::{Path, PathBuf};

pub use first_look::first_look;
use gather::Instructions;
use omp_engine::UserError;
use omp_host::Config;
use omp_host::files::text_file::Text;
pub use subfolders::Subfolders;

use crate::skills::Owner;
use crate::triggers::Trigger;

const DEFAULT: &str = include_str!("system.md");
const MAX_BYTES: u64 = 1 << 20;

/// What the command line and the session add to the files.
#[derive(Clone, Copy, Default)]
pub struct PromptOptions<'a> {
    /// Text, or the path of a file, to stand in for the built-in prompt.
    pub replacement: Option<&'a str>,
    /// Text, or the path of a file, to end the prompt with.
    pub addition: Option<&'a str>,
    /// The model has the `read` tool, and so a use for lists of skills and rules.
    pub can_read: bool,
}

/// A system prompt, with what was found on the way to it.
pub struct SystemPrompt {
    pub text: String,
    /// The rules that wait for a call to meet their `condition`.
    pub triggers: Vec<Trigger>,
    /// The files of instructions that it holds.
    pub files: Vec<PathBuf>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

/// Gathers the prompt from the user's and the project's files.
pub fn system_prompt(config: &Config, options: PromptOptions) -> Result<SystemPrompt, UserError> {
    let mut warnings = Vec::new();
    let custom = context_files::custom_system_prompt(&config.workspace).filter(|file| {
        let admitted = Owner::of(file, config).admit(file, config);
        admitted.map_err(|warning| warnings.push(warning)).is_ok()
    });
    let mut prompt = match (options.replacement, custom) {
        (Some(given), _) => text_or_file(given, config, &mut warnings)?,
        (None, custom) => {
            let written = custom.map(|file| read(&file, &mut warnings)).transpose()?;
            written.filter(|text| !text.trim().is_empty()).unwrap_or_else(|| DEFAULT.to_owned())
        }
    };
    prompt.truncate(prompt.trim_end().len());
    let _ = write!(
        prompt,
        "\n\nWorking folder: {}\nSystem: {}",
        config.workspace.cwd.display(),
        std::env::consts::OS
    );
    if let Some(shell) = crate::shell::Shell::find(&config.workspace).description {
        let _ = write!(prompt, "\nShell: {shell}");
    }
    for folder in &config.workspace.added {
        let _ = write!(prompt, "\nAlso in the workspace: {}", folder.display());
    }
    let (instructions, triggers, files) =
        Instructions::gather(config, options.can_read, &mut warnings)?;
    prompt.push_str(&instructions);
    if let Some(given) = options.addition {
        let _ = write!(prompt, "\n\n{}", text_or_file(given, config, &mut warnings)?.trim_end());
    }
    Ok(SystemPrompt { text: prompt, triggers, files, warnings })
}

fn text_or_file(
    given: &str,
    config: &Config,
    warnings: &mut Vec<String>,
) -> Result<String, UserError> {
    let path = config.workspace.resolve(given);
    let is_path = !given.is_empty() && path.symlink_metadata().is_ok() || looks_like_path(given);
    if is_path { read(&path, warnings) } else { Ok(given.to_owned()) }
}

/// Whether the text was meant as a file's name, and so is mistyped if there is none. `/no_think` is a prompt.
fn looks_like_path(given: &str) -> bool {
    let is_document = [".md", ".txt"].iter().any(|end| given.to_lowercase().ends_with(end));
    if given.contains(char::is_whitespace) {
        is_document
            && !given.contains('\n')
            && ["/", "./", "../", "~/"].iter().any(|it| given.starts_with(it))
    } else {
        is_document || given.trim_start_matches('/').contains('/')
    }
}

/// A letter in another encoding is worth a warning, but not the loss of the whole file.
fn read(path: &Path, warnings: &mut Vec<String>) -> Result<String, UserError> {
    let text = Text::named(path, MAX_BYTES)?;
    warnings.extend(text.damage().as_ref().map(UserError::with_hint));
    Ok(text.lossy())
}
