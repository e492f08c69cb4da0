//! Whether a word such as `export` is a subcommand or the start of a message.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Command, FromArgMatches};

use super::{Cli, Globals, say};

/// A shorter word is too easily one letter away from a subcommand.
const MIN_TYPO_LENGTH: usize = 5;

/// The subcommands whose names have never started a message, so nobody means one by them.
const FIRST_SUBCOMMANDS: [&str; 20] = [
    "replay",
    "attach",
    "fork",
    "sessions",
    "export",
    "memory",
    "stats",
    "import",
    "undo",
    "gc",
    "eval",
    "setup",
    "config",
    "models",
    "login",
    "mcp",
    "acp",
    "trust",
    "completions",
    "man",
];

/// After one of a session's own flags there is no subcommand, which would run as if that flag had not been given.
pub(super) fn parse() -> Cli {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let first = Globals::skip(arguments.get(1..).unwrap_or_default()).first();
    let is_session = first.is_some_and(|word| word.as_encoded_bytes().starts_with(b"-"));
    let mut command = super::definition().args_conflicts_with_subcommands(is_session);
    let cli = command
        .try_get_matches_from_mut(&arguments)
        .and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches))
        .unwrap_or_else(|error| {
            let Some(tip) = unquoted_message_tip().filter(|_| error.use_stderr()) else {
                error.exit()
            };
            let _ = error.print();
            say("hint", &tip);
            std::process::exit(error.exit_code())
        });
    if cli.run.prints() || arguments.iter().any(|word| word == "--") {
        return cli;
    }
    let (word, mistake) = match cli.run.words() {
        [word, ..] if command.find_subcommand(word).is_some() => {
            (word, "is a subcommand, so its flags go after it".to_owned())
        }
        _ if is_session => return cli,
        [word, path @ ..] if word == "help" && names_subcommand(&command, path) => {
            let path = path.iter().map(String::as_str);
            command.get_matches_from(["omp"].into_iter().chain(path).chain(["--help"]));
            return cli;
        }
        [word] => match meant(&command, word) {
            Some(meant) => (word, format!("is not a subcommand; did you mean `omp {meant}`?")),
            None => return cli,
        },
        _ => return cli,
    };
    let tip = "To start a message with that word, quote the message or put `--` before it.";
    command.error(ErrorKind::ArgumentConflict, format!("`{word}` {mistake}\n{tip}")).exit()
}

/// What to add when a subcommand has failed on plain words, as in `omp stop the server`, which may have been a message.
pub(super) fn unquoted_message_tip() -> Option<String> {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let words = Globals::skip(&arguments).iter().map(|word| word.to_string_lossy());
    let words: Vec<_> = words.take_while(|word| !word.starts_with('-')).collect();
    let (name, rest) = words.split_first()?;
    let is_plain = |word: &str| word != "last" && word.chars().all(char::is_alphabetic);
    let may_be_message = super::definition().find_subcommand(&**name).is_some()
        && !FIRST_SUBCOMMANDS.contains(&&**name)
        && (rest.len() > 1 || rest.iter().any(|word| is_plain(word)));
    may_be_message.then(|| {
        format!(
            "`{name}` is a subcommand; to send these words as a message, quote them: omp \"{}\"",
            words.join(" ")
        )
    })
}

fn names_subcommand(command: &Command, path: &[String]) -> bool {
    path.iter().try_fold(command, |command, name| command.find_subcommand(name)).is_some()
}

/// The subcommand or flag that a lone word was probably meant for. As a message it would set the model to work.
fn meant(command: &Command, word: &str) -> Option<String> {
    let is_near =
        |name: &&str| word.len() >= MIN_TYPO_LENGTH && strsim::osa_distance(word, name) == 1;
    let subcommand = command.get_subcommands().map(Command::get_name).find(is_near);
    let is_flag = ["continue", "resume", "version"].contains(&word);
    subcommand.map(str::to_owned).or_else(|| is_flag.then(|| format!("--{word}")))
}
