//! From a session's log to its state, through the caches where they hold.

use omp_engine::state::FOLD_VERSION;
use omp_engine::{Millis, State, UserError};

use crate::{Cause, Damage, Meta, Records, SessionFolder, damage, meta, snapshot};

/// The fold of all that can be read of a log.
#[derive(Debug)]
pub struct Loaded {
    pub state: State,
    pub damage: Option<Damage>,
}

impl Loaded {
    /// The state to go on from and, after a torn tail, what to tell the user.
    ///
    /// Other damage is refused: events after it may yet be recovered, and new ones would take their numbers.
    pub fn resumable(self) -> Result<(State, Option<String>), UserError> {
        match self.damage {
            None => Ok((self.state, None)),
            Some(Damage { seq, cause: Cause::TornTail { lost, .. }, .. }) if seq > 1 => {
                let lost = damage::name_lost(&lost);
                let notice = format!("The end of this session's log was cut off, and {lost}.");
                Ok((self.state, Some(notice)))
            }
            Some(damage) => Err(damage.into()),
        }
    }
}

impl SessionFolder {
    /// Folds the log, starting from the snapshot if there is one. To append afterwards, take the lock first.
    pub fn load(&self) -> Result<Loaded, UserError> {
        let (mut state, mut records) = match snapshot::read(self.path()) {
            Some(state) => {
                let rest = Records::after_chunk_end(self, state.seq);
                (state, rest)
            }
            None => (State::default(), self.records(1)),
        };
        let from_the_start = state.seq == 0;
        let damage = records.try_for_each(|record| record.map(|record| state.apply(&record))).err();
        match damage {
            Some(damage @ Damage { cause: Cause::NewerFormat { .. }, .. }) => Err(damage.into()),
            None if state.seq == 0 => Err(self.has_no_events()),
            damage => {
                if from_the_start && damage.is_none() {
                    snapshot::discard(self.path());
                }
                Ok(Loaded { state, damage })
            }
        }
    }

    /// What a list shows of the session, from the cache or else from the log. `None` if the folder holds no session.
    pub fn meta(&self) -> Option<Meta> {
        self.meta_and_use().map(|(meta, _)| meta)
    }

    /// As [`Self::meta`], with the time that places it among the others by last use.
    pub(crate) fn meta_and_use(&self) -> Option<(Meta, Millis)> {
        let stored = meta::read(self.path());
        let used_at = stored.as_ref().map_or(0, |stored| stored.used_at);
        let with_use = |meta: Meta| {
            let used_at = used_at.max(meta.updated_at);
            (meta, used_at)
        };
        if let Some(stored) = stored.as_ref().filter(|stored| stored.fold == FOLD_VERSION) {
            return Some(with_use(stored.meta.clone()));
        }
        let newest = self.newest_chunk()?;
        match self.load() {
            Ok(Loaded { state, damage }) => {
                let (meta, used_at) = with_use(Meta::of(&state));
                if damage.is_none() && !self.is_live() {
                    meta::write(self.path(), newest, meta.clone(), used_at);
                }
                Some((meta, used_at))
            }
            Err(error) if error == self.has_no_events() => None,
            // It is listed all the same, and opening it says what is wrong.
            Err(_) => Some(with_use(stored.map(|stored| stored.meta).unwrap_or_default())),
        }
    }

    fn has_no_events(&self) -> UserError {
        UserError::new(format!("session {} has no events", self.id()))
            .hint("run `omp sessions --all` to list the others")
    }
}
