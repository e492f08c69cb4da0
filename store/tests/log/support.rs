use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use omp_engine::{Event, FORMAT_VERSION, Record, Seq, Severity, State, UserError};
use omp_store::{Damage, Meta, SessionFolder, Store, Writer};
use tempfile::TempDir;

pub struct Home {
    pub store: Store,
    pub folder: SessionFolder,
    pub root: TempDir,
}

pub fn home() -> Home {
    let root = tempfile::tempdir().unwrap();
    let store = Store::new(root.path().join("sessions"));
    Home { folder: store.folder("one"), store, root }
}

/// A writer, with the live fold of all that it was given.
pub struct Run {
    pub state: State,
    pub records: Vec<Record>,
    pub now: u64,
    writer: Writer,
    commits: Receiver<Result<Seq, UserError>>,
}

impl Run {
    pub fn start(folder: &SessionFolder) -> Self {
        Self::start_in(folder, "/project")
    }

    pub fn start_in(folder: &SessionFolder, cwd: &str) -> Self {
        let mut run = Self::from_state(folder, State::default());
        let (id, cwd) = (folder.id().into(), cwd.into());
        run.sync([Event::SessionStarted {
            format: FORMAT_VERSION,
            id,
            cwd,
            project: String::new(),
            added_folders: Vec::new(),
        }]);
        run
    }

    pub fn resume(folder: &SessionFolder) -> Self {
        Self::from_state(folder, folder.load().unwrap().resumable().unwrap().0)
    }

    pub fn from_state(folder: &SessionFolder, state: State) -> Self {
        let (sender, commits) = mpsc::channel();
        let writer = Writer::start(folder.lock().unwrap(), move |commit| drop(sender.send(commit)));
        Self { state, records: Vec::new(), now: 1_000, writer, commits }
    }

    pub fn append(&mut self, events: impl IntoIterator<Item = Event>, sync: bool) {
        let start = self.records.len();
        for event in events {
            let record = Record { seq: self.state.seq + 1, at: self.now, event };
            self.state.apply(&record);
            self.records.push(record);
        }
        self.writer.append(self.records[start..].into(), sync.then(|| Meta::of(&self.state)));
    }

    pub fn sync(&mut self, events: impl IntoIterator<Item = Event>) {
        self.append(events, true);
        self.committed().unwrap();
    }

    pub fn committed(&self) -> Result<(), UserError> {
        while self.commits.recv_timeout(Duration::from_secs(60)).unwrap()? < self.state.seq {}
        Ok(())
    }

    pub fn close(self) -> Vec<Record> {
        self.writer.close(self.state);
        self.records
    }
}

pub fn note(text: impl Into<String>) -> Event {
    Event::Noticed { severity: Severity::Info, text: text.into() }
}

pub fn read(folder: &SessionFolder) -> (Vec<Record>, Option<Damage>) {
    let mut records = Vec::new();
    let damage = folder.records(1).try_for_each(|record| record.map(|record| records.push(record)));
    (records, damage.err())
}

/// Every file and folder below `folder`, sorted.
pub fn walk(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = entries.flat_map(|path| [walk(&path), vec![path]].concat()).collect();
    paths.sort();
    paths
}

pub fn chunk_files(folder: &SessionFolder) -> Vec<PathBuf> {
    walk(folder.path()).into_iter().filter(|path| path.ends_with("db")).collect()
}
