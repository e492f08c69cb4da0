//! Any text gets a decision from the gate, and a line that only reads destroys nothing. Nothing is run.

#![no_main]

#[path = "../bench/imagined_machine.rs"]
mod imagined_machine;

use std::path::Path;

use imagined_machine::ImaginedMachine;
use omp_engine::approval::shell::{self, Patterns};

const WORKSPACE: &str = "/home/someone/project";

libfuzzer_sys::fuzz_target!(|line: &str| {
    let (machine, folder) = (ImaginedMachine::at(WORKSPACE), Path::new(WORKSPACE));
    let decision = shell::judge(line, folder, &Patterns::default(), &machine);
    if shell::commands(line, folder, &machine).only_read {
        assert!(decision.destroys.is_empty() && decision.losses.is_empty(), "{decision:?}");
    }
});
