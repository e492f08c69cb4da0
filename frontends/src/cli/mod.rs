//! The command line. A new subcommand is one file, and one line in `subcommands!`.

mod acp;
mod arguments;
mod attach;
mod blame;
mod columns;
mod completions;
mod config;
mod diff;
mod doctor;
mod eval;
mod export;
mod first_message;
mod fork;
mod gc;
mod import;
mod login;
mod man;
mod mcp;
mod memory;
mod merge;
mod models;
mod overview;
mod replay;
mod rerun;
mod run;
mod scrub;
mod sessions;
mod setup;
mod source;
mod stats;
mod stop;
mod trust;
mod undo;
mod usage;
mod wait;
mod worktree;

use std::process::ExitCode;

use clap::CommandFactory;
use omp_actors::session::owner;

use crate::confirm;
use crate::globals::Globals;
use crate::interruptions::Interruptions;
use crate::output::{CliError, CliResult, print, print_json, say, warn_all};

/// Each entry is a module, and its type of `clap::Args` with `async fn run(self, Globals) -> CliResult`. The type's doc
/// comment is the subcommand's help.
macro_rules! subcommands {
    ($($module:ident::$name:ident,)*) => {
        #[derive(clap::Subcommand)]
        enum Subcommand {
            $($name($module::$name),)*
        }

        impl Subcommand {
            async fn run(self, globals: Globals) -> CliResult {
                match self {
                    $(Self::$name(subcommand) => subcommand.run(globals).await,)*
                }
            }
        }
    };
}

subcommands! {
    replay::Replay,
    attach::Attach,
    overview::Overview,
    wait::Wait,
    stop::Stop,
    fork::Fork,
    rerun::Rerun,
    merge::Merge,
    sessions::Sessions,
    export::Export,
    memory::Memory,
    stats::Stats,
    usage::Usage,
    import::Import,
    diff::Diff,
    blame::Blame,
    undo::Undo,
    gc::Gc,
    eval::Eval,
    setup::Setup,
    config::Config,
    models::Models,
    login::Login,
    mcp::Mcp,
    acp::Acp,
    trust::Trust,
    doctor::Doctor,
    completions::Completions,
    man::Man,
}

/// A terminal coding agent whose session is a log
#[derive(clap::Parser)]
#[command(name = "omp", version, disable_help_subcommand = true)]
struct Cli {
    #[command(flatten)]
    run: run::Run,
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    subcommand: Option<Subcommand>,
}

/// What the parser, the help, the completions, the man pages and `docs/cli.md` are all made from.
pub fn definition() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    omp_store::silence_caught_panics();
    if std::env::args_os().nth(1).is_some_and(|word| word == owner::FLAG) {
        return finish(own_session());
    }
    let Cli { run, globals, subcommand } = arguments::parse();
    let Some(subcommand) = subcommand else { return finish(run.run(globals)) };
    let code = finish(subcommand.run(globals));
    if code != ExitCode::SUCCESS
        && let Some(tip) = arguments::unquoted_message_tip()
    {
        say("hint", &tip);
    }
    code
}

/// Runs the program's work to its end, and reports its error.
fn finish(work: impl Future<Output = CliResult>) -> ExitCode {
    let system = actix::System::new();
    let result = system.block_on(work);
    // Dropping the runtime would wait for blocking work that nobody wants any more, such as a read of stdin.
    std::mem::forget(system);
    result.map_or_else(CliError::report, |()| ExitCode::SUCCESS)
}

/// Runs as the detached owner that a terminal or `--background` has started.
async fn own_session() -> CliResult {
    let mut interruptions = Interruptions::listen()?;
    Ok(owner::run(crate::SETTINGS, crate::diagnostics::start, interruptions.next()).await?)
}
