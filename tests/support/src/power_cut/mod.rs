//! Recording omp's writes from outside, on Linux, to replay them as a power cut would leave them.
//!
//! `preload/syncs.rs` holds omp at each sync while the folders are read. So every write is seen, whoever made it and how.

mod disk;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

pub use disk::Recording;
use disk::{Moment, Node, NodeId, SyncCall};

use crate::Scenario;

const SOCKET_VARIABLE: &str = "SYNC_RECORDER";

/// Records a scenario's project and `~/.omp`.
pub struct WriteRecorder<T>(Arc<Mutex<Recorder<T>>>);

struct Recorder<T> {
    recording: Recording<T>,
    /// By inode. Each is held open, so that no new file can take its number.
    known: HashMap<u64, (NodeId, File)>,
    nodes_seen: usize,
    take_note: Box<dyn Fn() -> T + Send>,
    kills_next: bool,
}

impl<T: Send + 'static> WriteRecorder<T> {
    /// The scenario must be [watching syncs](Scenario::watching_syncs). `take_note` is called at each moment.
    pub fn start(omp: &mut Scenario, take_note: impl Fn() -> T + Send + 'static) -> Self {
        let mut recorder = Recorder {
            recording: Recording { roots: Vec::new(), moments: Vec::new() },
            known: HashMap::new(),
            nodes_seen: 0,
            take_note: Box::new(take_note),
            kills_next: false,
        };
        for root in [omp.home.join(".omp"), omp.project.clone()] {
            let node = recorder.read(&root, &mut BTreeMap::new()).unwrap();
            recorder.recording.roots.push((root, node));
        }
        recorder.look(None);

        let socket = omp.home.join("recorder");
        let listener = UnixListener::bind(&socket).unwrap();
        omp.variables.insert(SOCKET_VARIABLE.into(), socket.into());
        let recorder = Arc::new(Mutex::new(recorder));
        let served = Arc::downgrade(&recorder);
        std::thread::spawn(move || listener.incoming().try_for_each(|it| serve(&served, it.ok()?)));
        Self(recorder)
    }

    /// Adds a moment that is no sync.
    pub fn look(&self) {
        self.0.lock().unwrap().look(None);
    }

    /// Has omp die in place of its next sync.
    pub fn kill_at_next_sync(&self) {
        self.0.lock().unwrap().kills_next = true;
    }

    pub fn finish(self, omp: &mut Scenario) -> Recording<T> {
        let socket = omp.variables.remove(std::ffi::OsStr::new(SOCKET_VARIABLE)).unwrap();
        let empty = Recording { roots: Vec::new(), moments: Vec::new() };
        let recording = std::mem::replace(&mut self.0.lock().unwrap().recording, empty);
        drop(self);
        // This wakes the thread, which then ends.
        UnixStream::connect(socket).unwrap();
        recording
    }
}

fn serve<T>(recorder: &Weak<Mutex<Recorder<T>>>, mut caller: UnixStream) -> Option<()> {
    let recorder = recorder.upgrade()?;
    let (mut recorder, mut line) = (recorder.lock().unwrap(), String::new());
    BufReader::new(&caller).read_line(&mut line).unwrap();
    // A thread that was about to sync has ended with its process.
    let Some((kind, link)) = line.trim_end().split_once(' ') else { return Some(()) };
    if std::mem::take(&mut recorder.kills_next) {
        caller.write_all(b"die").unwrap();
    } else if let (Ok(path), Ok(metadata)) = (fs::read_link(link), fs::metadata(link)) {
        recorder.look(Some((path, metadata.ino(), kind == "full")));
    }
    Some(())
}

impl<T> Recorder<T> {
    fn look(&mut self, sync: Option<(PathBuf, u64, bool)>) {
        self.known.retain(|_, (_, file)| file.metadata().unwrap().nlink() > 0);
        let mut nodes = BTreeMap::new();
        for (root, _) in self.recording.roots.clone() {
            self.read(&root, &mut nodes).unwrap();
        }
        let sync = match sync {
            Some((path, inode, is_full)) => {
                // A file elsewhere may be on another drive, so its sync counts for nothing.
                let Some(&(node, _)) = self.known.get(&inode) else { return };
                Some(SyncCall { node, path, is_full })
            }
            None => None,
        };
        self.recording.moments.push(Moment { nodes, sync, note: (self.take_note)() });
    }

    /// It fails if one of omp's other threads has just taken the name away.
    fn read(&mut self, path: &Path, nodes: &mut BTreeMap<NodeId, Arc<Node>>) -> io::Result<NodeId> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        let node = if metadata.is_dir() {
            let entries = fs::read_dir(path)?.flatten();
            let entries =
                entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir() || it.is_file()));
            let named =
                |it: fs::DirEntry| Some((it.file_name(), self.read(&it.path(), nodes).ok()?));
            Node::Folder(entries.filter_map(named).collect())
        } else {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            Node::File {
                bytes,
                permissions: metadata.permissions(),
                modified: metadata.modified()?,
            }
        };
        self.nodes_seen += 1;
        let id = self.known.entry(metadata.ino()).or_insert((self.nodes_seen, file)).0;
        let earlier = self.recording.moments.last().and_then(|moment| moment.nodes.get(&id));
        nodes
            .insert(id, earlier.filter(|it| ***it == node).cloned().unwrap_or_else(|| node.into()));
        Ok(id)
    }
}
