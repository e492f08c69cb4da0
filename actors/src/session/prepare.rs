//! What is gathered before a turn's first request.

use std::sync::Arc;

use omp_engine::{Setup, UserError};

use crate::tools::Toolbox;
use crate::{Environment, Reporter, prompt};

/// The same files and settings give the same setup, so a turn starts a new epoch only when one of them has changed.
pub async fn prepare(
    environment: Arc<Environment>,
    toolbox: Arc<Toolbox>,
    _: Reporter,
) -> Result<Setup, UserError> {
    Ok(Setup { system: prompt::system(&environment)?, tools: toolbox.specs() })
}
