//! `omp setup`: which interpreters cells would get.

use omp_actors::kernel::{self, Probe, settings};
use omp_engine::cells::Language;

use super::{CliResult, Globals, print, say};

/// Check that Python and JavaScript cells can run. Installs nothing
#[derive(clap::Args)]
pub struct Setup {}

impl Setup {
    pub async fn run(self, globals: Globals) -> CliResult {
        let host = globals.host()?;
        let mut verdict = Ok(());
        for language in [Language::Python, Language::Js] {
            let finding = match kernel::probe(language, &host.config).await {
                Ok(Probe { program, version, passed_over }) => {
                    for reason in passed_over.iter() {
                        say("warning", reason);
                    }
                    format!("{version} at {}", program.display())
                }
                // JavaScript is an extra, and a language that is turned off is as the user wants it.
                Err(error) if language == Language::Js || !host.config.get(&settings::PYTHON) => {
                    format!("not available: {}", error.with_hint())
                }
                Err(error) => {
                    verdict = Err(error.into());
                    "not available".to_owned()
                }
            };
            print(&format!("{}: {finding}", language.name()))?;
        }
        verdict
    }
}
