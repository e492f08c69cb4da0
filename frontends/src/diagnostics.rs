//! The debug log: a file under `~/.omp/debug/`, written only when asked for.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use omp_actors::memory::settings::DEBUG;
use omp_engine::mask::Masker;
use omp_host::Host;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output::say;

/// Starts the debug log if `OMP_LOG` or a setting asks for one.
pub fn start(host: &Host) {
    let of_memory = || host.config.get(&DEBUG).then_some("omp_actors::memory=debug");
    let Some(filter) = host.workspace.variable("OMP_LOG").or_else(of_memory) else { return };
    let targets = match filter.parse::<Targets>() {
        Ok(targets) => targets,
        Err(error) => {
            return say("warning", &format!("OMP_LOG is not a filter such as `debug`: {error}"));
        }
    };
    let folder = host.workspace.home.join("debug");
    match create(&folder) {
        Ok(file) => {
            let layer = tracing_subscriber::fmt::layer()
                .with_writer(Mutex::new(Masked(file, host.secrets.masker())));
            // A process with several sessions keeps the log that its first one asked for.
            let _ = tracing_subscriber::registry().with(layer).with(targets).try_init();
        }
        Err(error) => {
            say("warning", &format!("cannot write a debug log in {}: {error}", folder.display()))
        }
    }
}

/// A log file that masks secrets. Each write is one whole event, so no secret is split.
struct Masked(File, Arc<Masker>);

impl Write for Masked {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0.write_all(self.1.mask(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn create(folder: &Path) -> io::Result<File> {
    omp_store::files::create_private_folder(folder)?;
    let name =
        format!("{}-{}.log", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), std::process::id());
    omp_store::files::private_options().append(true).open(folder.join(name))
}
