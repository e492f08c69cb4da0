//! Whether a word such as `export` is a subcommand or the start of a message.

use std::ffi::OsString;

use clap::FromArgMatches;
use clap::error::ErrorKind;

use super::{Cli, Globals};

/// After one of a session's own flags there is no subcommand, which would run as if that flag had not been given.
pub(super) fn parse() -> Cli {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let first = Globals::skip(arguments.get(1..).unwrap_or_default()).first();
    let is_session = first.is_some_and(|word| word.as_encoded_bytes().starts_with(b"-"));
    let mut command = super::definition().args_conflicts_with_subcommands(is_session);
    let cli = command
        .try_get_matches_from_mut(&arguments)
        .and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches))
        .unwrap_or_else(|error| error.exit());
    let is_plainly_a_message = cli.run.prints() || arguments.iter().any(|word| word == "--");
    if let Some(word) = cli.run.first_word().filter(|_| !is_plainly_a_message)
        && command.find_subcommand(word).is_some()
    {
        let message = format!(
            "`{word}` is a subcommand, so its flags go after it; to start a message with that word, put `--` before it"
        );
        command.error(ErrorKind::ArgumentConflict, message).exit();
    }
    cli
}
