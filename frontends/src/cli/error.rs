//! How a run that went wrong ends.

use std::io;
use std::process::ExitCode;

use omp_engine::UserError;

use super::say;

pub type CliResult<T = ()> = Result<T, CliError>;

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
    pub(super) fn report(self) -> ExitCode {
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
