//! What is gathered before a turn's first request.

use std::sync::Arc;

use omp_engine::{Setup, Severity, UserError};

use crate::memory::Memory;
use crate::tools::Toolbox;
use crate::{Environment, Reporter, prompt, trust};

/// The same files and settings give the same setup, so a turn starts a new epoch only when one of them has changed.
pub async fn prepare(
    environment: Arc<Environment>,
    toolbox: Arc<Toolbox>,
    memory: Arc<Memory>,
    reporter: Reporter,
) -> Result<Setup, UserError> {
    if let Some(text) = trust::notice(&environment) {
        reporter.notice(Severity::Warning, text).await;
    }
    let (prepared, remembered) = tokio::join!(toolbox.prepare(&reporter), memory.prompt());
    prepared?;
    let mut warnings = Vec::new();
    let mut system = prompt::system(&environment, &mut warnings)?;
    reporter.warn_once(&environment, warnings).await;
    system.extend(remembered.iter().flat_map(|section| ["\n\n", section]));
    environment.masker().mask_in_place(&mut system);
    Ok(Setup { system, tools: toolbox.specs() })
}
