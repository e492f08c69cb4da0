//! `omp man`: the man pages.

use std::io::stdout;
use std::path::PathBuf;

use omp_engine::UserError;

use super::{CliResult, Globals};

/// Print the man page, or write one for omp and for each subcommand
#[derive(clap::Args)]
pub struct Man {
    /// A folder to write all the pages to, such as ~/.local/share/man/man1
    folder: Option<PathBuf>,
}

impl Man {
    pub async fn run(self, globals: Globals) -> CliResult {
        let Some(folder) = self.folder else {
            return Ok(clap_mangen::Man::new(super::definition()).render(&mut stdout())?);
        };
        let folder = globals.workspace()?.resolve(&folder);
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(super::definition(), &folder))
            .map_err(|error| {
                UserError::new(format!("cannot write in {}: {error}", folder.display()))
                    .hint("name a folder that you can write to")
                    .into()
            })
    }
}
