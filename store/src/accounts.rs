//! `accounts`: a cache of what a session has spent, so that a sum over thousands of sessions opens no log.

use std::collections::BTreeMap;
use std::sync::Arc;

use omp_engine::state::{FOLD_VERSION, Period};
use omp_engine::{Seq, UserError};

use crate::{Listing, Loaded, Store};

const CACHE: &str = "accounts";

impl Store {
    /// The accounts of the session's [`Ledger`](omp_engine::state::Ledger), as far as its log can be read.
    pub fn accounts(&self, listing: &Listing) -> Result<BTreeMap<String, Vec<Period>>, UserError> {
        let folder = self.folder(&listing.id);
        // Every run that spends anything moves `meta` on.
        let key = (FOLD_VERSION, listing.meta.seq);
        if let Some((cached, accounts)) = folder.read_cache::<((u32, Seq), _)>(CACHE)
            && cached == key
        {
            return Ok(accounts);
        }
        let Loaded { state, damage } = folder.load()?;
        let accounts = Arc::unwrap_or_clone(state.ledger).accounts;
        if !listing.live && damage.is_none() {
            folder.write_cache(CACHE, &(key, &accounts));
        }
        Ok(accounts)
    }
}
