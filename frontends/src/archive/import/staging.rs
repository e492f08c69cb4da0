//! The sessions of one file, between being written and being kept.
//!
//! Invariant: a file that cannot be read to its end changes nothing in the store.

use std::cell::RefCell;
use std::fs;
use std::io::Write;

use omp_engine::{Record, State, UserError};
use omp_replay::import::{Artifact, Destination, Sink};
use omp_store::{Draft, Lock, Meta, SessionFolder, Store, Writer, files};
use omp_tools::tool::artifact;

/// Holds what an import has written.
pub struct Staging {
    /// With none, the sessions are only to be read.
    store: Option<Store>,
    finished: RefCell<Vec<(String, Finished)>>,
}

enum Finished {
    New(SessionFolder),
    Growth(Box<(Lock, Vec<Record>, Meta)>),
}

impl Staging {
    pub fn of(store: Store) -> Self {
        Self { store: Some(store), finished: RefCell::default() }
    }

    pub fn temporary() -> Self {
        Self { store: None, finished: RefCell::default() }
    }

    /// Stores it all. The session `main` comes last, so an import that was cut short can be run again.
    pub fn commit(self, main: &str) -> Result<(), UserError> {
        let (Some(store), mut finished) = (self.store, self.finished.into_inner()) else {
            return Ok(());
        };
        finished.sort_by_key(|(id, _)| id == main);
        finished.into_iter().try_for_each(|(_, finished)| match finished {
            // A run that was cut short has stored this subagent.
            Finished::New(draft) if store.folder(draft.id()).meta().is_some() => Ok(()),
            Finished::New(draft) => store.publish_unused(&draft).map(drop),
            Finished::Growth(growth) => {
                let (lock, records, meta) = *growth;
                let (commit, commits) = std::sync::mpsc::channel();
                let writer = Writer::start(lock, move |result| drop(commit.send(result)));
                // One append is stored whole or not at all, so it cannot come twice.
                writer.append(records.into(), Some(meta));
                drop(writer);
                commits.try_iter().last().transpose().map(drop)
            }
        })
    }

    /// The temporary session `main`, with its subagents beside it, where an export looks for them.
    pub fn gather(self, main: &str) -> Result<SessionFolder, UserError> {
        let new = |(_, it)| if let Finished::New(folder) = it { Some(folder) } else { None };
        let mut folders: Vec<_> = self.finished.into_inner().into_iter().filter_map(new).collect();
        folders.sort_by_key(|folder| folder.id() == main);
        let main = folders.pop().ok_or_else(|| UserError::new("the file holds no events"))?;
        for subagent in folders {
            let place = main.path().with_file_name(subagent.id());
            fs::rename(subagent.path(), place).map_err(|error| main.cannot_write(&error))?;
        }
        Ok(main)
    }
}

impl Destination for Staging {
    fn find(&self, id: &str) -> Option<SessionFolder> {
        Some(self.store.as_ref()?.folder(id)).filter(|folder| folder.meta().is_some())
    }

    fn create(&self, id: &str) -> Result<Box<dyn Sink + '_>, UserError> {
        let draft = self.store.as_ref().map_or_else(|| Draft::temporary(id), |it| it.draft(id))?;
        Ok(Box::new(New { staging: self, draft: draft.streamed() }))
    }

    fn extend(&self, folder: &SessionFolder) -> Result<Box<dyn Sink + '_>, UserError> {
        let lock = folder.lock().map_err(|error| error.hint("close it there, and import again"))?;
        Ok(Box::new(Growth { staging: self, folder: folder.clone(), lock, records: Vec::new() }))
    }
}

struct New<'a> {
    staging: &'a Staging,
    draft: Draft,
}

impl Sink for New<'_> {
    fn push(&mut self, record: Record) -> Result<(), UserError> {
        self.draft.push(record)
    }

    fn push_artifact(&mut self, artifact: Artifact) -> Result<(), UserError> {
        append(self.draft.folder(), &artifact)
    }

    fn finish(self: Box<Self>, _: &State) -> Result<(), UserError> {
        let folder = self.draft.finish()?;
        self.staging.finished.borrow_mut().push((folder.id().into(), Finished::New(folder)));
        Ok(())
    }
}

/// What a stored session gains.
struct Growth<'a> {
    staging: &'a Staging,
    folder: SessionFolder,
    lock: Lock,
    records: Vec<Record>,
}

impl Sink for Growth<'_> {
    fn push(&mut self, record: Record) -> Result<(), UserError> {
        self.records.push(record);
        Ok(())
    }

    fn push_artifact(&mut self, artifact: Artifact) -> Result<(), UserError> {
        append(&self.folder, &artifact)
    }

    fn finish(self: Box<Self>, state: &State) -> Result<(), UserError> {
        if !self.records.is_empty() {
            let growth = Finished::Growth(Box::new((self.lock, self.records, Meta::of(state))));
            self.staging.finished.borrow_mut().push((self.folder.id().into(), growth));
        }
        Ok(())
    }
}

fn append(folder: &SessionFolder, Artifact { call, text }: &Artifact) -> Result<(), UserError> {
    let append = || {
        files::create_private_folder(&folder.artifacts())?;
        let path = artifact::path(folder.path(), *call);
        files::private_options().append(true).open(path)?.write_all(text.as_bytes())
    };
    append().map_err(|error| folder.cannot_write(&error))
}
