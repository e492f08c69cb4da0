//! `omp acp`.

use omp_actors::session::Options;
use omp_host::Flags;

use super::{CliResult, Globals};
use crate::acp;

/// Serve an editor over the Agent Client Protocol, on stdin and stdout
#[derive(clap::Args)]
pub struct Acp {
    /// The model that new sessions start with
    #[arg(long)]
    model: Option<String>,
    /// The mode that sessions start in: always-ask, write or yolo
    #[arg(long, value_name = "MODE")]
    approval_mode: Option<String>,
    /// Trust the files of every project that the editor opens, for this run only
    #[arg(long)]
    trust: bool,
    /// Do as `omp login` does, and exit. An editor adds this to sign you in
    #[arg(long)]
    login: bool,
}

impl Acp {
    pub async fn run(self, globals: Globals) -> CliResult {
        if self.login {
            return super::login::Login::default().run(globals).await;
        }
        let key = omp_tools::approval::settings::MODE.key;
        let overrides = Vec::from_iter(self.approval_mode.map(|mode| (key.into(), mode.into())));
        let options = Options {
            interactive: true,
            titles: true,
            flags: Flags { trusted: self.trust, overrides, ..Flags::default() },
            ..Options::default()
        };
        Ok(acp::serve(acp::Launch { globals, options, model: self.model }).await?)
    }
}
