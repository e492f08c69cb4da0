//! `omp usage`: the explanation of one session's bill.

use std::io::stdout;

use super::source::session_to_read;
use super::{CliResult, Globals, print, print_json, say};

/// Explain a session's cost: what fills its context, each cache miss, and what another model would cost
#[derive(clap::Args)]
pub struct Usage {
    /// An id, the start of one, `last` for the newest in this folder, or a session's file
    #[arg(default_value = "last")]
    session: String,
    /// Price the context for this model too, in place of the roles' models. Can be repeated
    #[arg(long, value_name = "MODEL")]
    model: Vec<String>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Usage {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        let loaded = session_to_read(&services.host, &self.session)?.load()?;
        if let Some(damage) = &loaded.damage {
            say("warning", &damage.to_string());
        }
        let bill = services.bill(&loaded.state, &self.model)?;
        if self.json {
            return Ok(print_json(&bill, &mut stdout())?);
        }
        let sections = crate::usage::sections(&bill).into_iter().map(|lines| lines.join("\n"));
        print(&sections.collect::<Vec<_>>().join("\n\n"))
    }
}
