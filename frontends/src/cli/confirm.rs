//! The question before something is deleted, restored or uploaded.

use std::io::{IsTerminal, Write, stderr, stdin};

use omp_engine::UserError;

use super::CliResult;

/// Any answer but yes is an error. `yes` is the command's `--yes`.
pub fn confirm(question: &str, yes: bool) -> CliResult {
    if yes {
        return Ok(());
    }
    if !stdin().is_terminal() {
        let error = UserError::new("nothing was changed, as there is no terminal to ask on");
        return Err(error.hint("add `--yes` to go ahead").into());
    }
    write!(stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(UserError::new("nothing was changed").into()),
    }
}
