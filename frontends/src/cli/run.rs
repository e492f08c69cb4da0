//! `omp` with no subcommand: open a session, and hand it to a frontend.

use omp_engine::UserError;

use super::{CliResult, Globals};

#[derive(clap::Args)]
pub struct Run {}

impl Run {
    pub async fn run(self, globals: Globals) -> CliResult {
        globals.environment()?;
        Err(UserError::usage("name a subcommand").into())
    }
}
