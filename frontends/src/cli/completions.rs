//! `omp completions`: a shell's completion script.

use std::io::{Write, stdout};

use clap_complete::Shell;

use super::{CliResult, Globals};

/// Print a shell's completion script for omp
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub async fn run(self, _: Globals) -> CliResult {
        // The generator panics at a closed pipe, so it gets none.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::definition(), "omp", &mut script);
        Ok(stdout().write_all(&script)?)
    }
}
