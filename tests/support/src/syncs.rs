//! Watching omp's syncs from outside, on Linux.

use std::process::Command;

use crate::Scenario;

impl Scenario {
    /// Preloads `preload/syncs.rs`, which says what its variables do. It is compiled here, as it is no part of any crate.
    pub fn watching_syncs(self) -> Self {
        let library = self.home.join("syncs.so");
        let mut rustc = Command::new("rustc");
        rustc
            .args(["--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols", "-o"])
            .arg(&library);
        rustc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/preload/syncs.rs"));
        assert!(rustc.status().unwrap().success());
        let tally = self.home.join("syncs");
        self.with_variable("LD_PRELOAD", library).with_variable("SYNC_TALLY", tally)
    }

    /// How many syncs since the last call would have been full ones on macOS.
    pub fn take_full_syncs(&self) -> usize {
        let tally = self.home.join("syncs");
        let count = std::fs::read(&tally).unwrap().len();
        std::fs::write(tally, "").unwrap();
        count
    }
}
