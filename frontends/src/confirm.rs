//! The question before something is deleted, restored or uploaded.

use std::io::{self, IsTerminal, Write, stderr, stdin};

use omp_engine::UserError;

use crate::output::CliResult;

/// Asks a question, and fails on any answer but yes. `yes` is the command's `--yes`.
pub fn confirm(question: &str, yes: bool) -> CliResult {
    if yes {
        return Ok(());
    }
    if !stdin().is_terminal() {
        let error = UserError::new("nothing was changed, as there is no terminal to ask on");
        return Err(error.hint("add `--yes` to go ahead").into());
    }
    match agrees(question)? {
        Some(true) => Ok(()),
        Some(false) | None => Err(UserError::new("nothing was changed").into()),
    }
}

/// Asks a question of yes or no. It returns `None` if the input ends without an answer.
pub fn agrees(question: &str) -> io::Result<Option<bool>> {
    write!(stderr(), "{question} [y/N] ")?;
    let answer = stdin().lines().next().transpose()?;
    if answer.is_none() {
        writeln!(stderr())?;
    }
    Ok(answer.map(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}
