//! Writing results to stdout, and remarks and errors to stderr.

use std::io::{self, Write};
use std::process::ExitCode;

use omp_engine::{UserError, json_lines};

use omp_text::sanitize_lines;

/// Writes one labelled message to stderr.
pub fn say(label: &str, text: &str) {
    let _ = writeln!(io::stderr(), "{label}: {}", sanitize_lines(text));
}

/// Writes each of these to stderr as a warning.
pub fn warn_all(warnings: impl IntoIterator<Item = impl ToString>) {
    for warning in warnings {
        say("warning", &warning.to_string());
    }
}

/// Writes a line to stdout, sanitized, since the text may come from a server, a model or a file.
pub fn print(text: &str) -> CliResult {
    Ok(writeln!(io::stdout(), "{}", sanitize_lines(text))?)
}

/// Writes a value as one line of JSON.
pub fn print_json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    out.write_all(json_lines::encode(value)?.as_bytes())
}

pub type CliResult<T = ()> = Result<T, CliError>;

/// Why a subcommand failed.
#[derive(Debug)]
pub enum CliError {
    User(UserError),
    /// From writing the result. An error of any other file becomes a `UserError` that names the file.
    Output(io::Error),
}

impl From<UserError> for CliError {
    fn from(error: UserError) -> Self {
        Self::User(error)
    }
}

impl From<io::Error> for CliError {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl CliError {
    /// Writes the error to stderr, and returns its exit code.
    pub fn report(self) -> ExitCode {
        let error = match self {
            // The reader has all it wants, as with `| head`.
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return ExitCode::SUCCESS;
            }
            Self::Output(error) => UserError::new(format!("cannot write the output: {error}")),
            Self::User(error) => error,
        };
        say("error", &error.message);
        if let Some(hint) = &error.hint {
            say("hint", hint);
        }
        ExitCode::from(error.kind.exit_code())
    }
}
