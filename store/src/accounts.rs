//! `accounts`: a cache of what a session has spent, so that a sum over thousands of sessions opens no log.

use std::collections::BTreeMap;
use std::sync::Arc;

use omp_engine::state::{FOLD_VERSION, Period};
use omp_engine::{Seq, UserError};
use serde::{Deserialize, Serialize};

use crate::{Listing, Loaded, Store};

const CACHE: &str = "accounts";

#[derive(Serialize, Deserialize)]
struct Stored {
    fold: u32,
    /// As in `meta`, which every run that spends anything moves on.
    seq: Seq,
    accounts: BTreeMap<String, Vec<Period>>,
}

impl Store {
    /// The accounts of the session's [`Ledger`](omp_engine::state::Ledger), as far as its log can be read.
    pub fn accounts(&self, listing: &Listing) -> Result<BTreeMap<String, Vec<Period>>, UserError> {
        let (folder, seq) = (self.folder(&listing.id), listing.meta.seq);

        let is_fresh = |stored: &Stored| (stored.fold, stored.seq) == (FOLD_VERSION, seq);
        if let Some(stored) = folder.read_cache(CACHE).filter(is_fresh) {
            return Ok(stored.accounts);
        }
        let Loaded { state, damage } = folder.load()?;
        let accounts = Arc::unwrap_or_clone(state.ledger).accounts;
        let stored = Stored { fold: FOLD_VERSION, seq, accounts };
        if !listing.live && damage.is_none() {
            folder.write_cache(CACHE, &stored);
        }
        Ok(stored.accounts)
    }
}
