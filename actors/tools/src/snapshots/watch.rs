//! The kernel's word on which paths have changed, so that a snapshot after the first need not walk the workspace.
//!
//! It only says where to look. Where there is no such word, or it may be incomplete, the whole workspace is walked.

pub use platform::Watcher;

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::{BTreeSet, HashMap};
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::Path;
    use std::sync::atomic::{AtomicBool, Ordering};

    use bstr::BString;
    use parking_lot::Mutex;
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    /// NFS, SMB, CIFS, SMB2, 9P, FUSE and Ceph tell of no change that another machine makes.
    const SHARED_FILE_SYSTEMS: [u32; 7] =
        [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x0102_1997, 0x6573_5546, 0x00c3_6400];

    /// A program that never stops writing must not keep the reader for ever.
    const MAX_EVENTS: usize = 20_000;

    const CHANGES: WatchFlags = WatchFlags::MODIFY
        .union(WatchFlags::ATTRIB)
        .union(WatchFlags::CLOSE_WRITE)
        .union(WatchFlags::CREATE)
        .union(WatchFlags::DELETE)
        .union(WatchFlags::MOVED_FROM)
        .union(WatchFlags::MOVED_TO)
        .union(WatchFlags::MOVE_SELF)
        .union(WatchFlags::DELETE_SELF);

    /// Watches the folders that a walk has entered.
    pub struct Watcher {
        events: OwnedFd,
        /// Each watched folder's path from the root, with its `/`.
        prefixes: Mutex<HashMap<i32, BString>>,
        is_incomplete: AtomicBool,
    }

    impl Watcher {
        pub fn new(root: &Path) -> Option<Self> {
            if SHARED_FILE_SYSTEMS.contains(&(rustix::fs::statfs(root).ok()?.f_type as u32)) {
                return None;
            }
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { events, prefixes: Mutex::default(), is_incomplete: false.into() })
        }

        /// Call it before the folder is listed, so that no change falls between the two.
        pub fn watch(&self, folder: &Path, prefix: &[u8]) {
            match inotify::add_watch(&self.events, folder, CHANGES) {
                Ok(id) => {
                    self.prefixes.lock().insert(id, prefix.into());
                }
                // The folder above tells when this one is back or can be read.
                Err(Errno::NOENT | Errno::ACCESS) if !prefix.is_empty() => {}
                Err(_) => self.is_incomplete.store(true, Ordering::Relaxed),
            }
        }

        /// False once a folder could not be watched, as when the user's limit is reached.
        pub fn is_complete(&self) -> bool {
            !self.is_incomplete.load(Ordering::Relaxed)
        }

        /// The paths that may have changed since the last time, where the empty path is everything. It never blocks.
        pub fn take_changed(&self) -> BTreeSet<BString> {
            let prefixes = self.prefixes.lock();
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = inotify::Reader::new(&self.events, &mut buffer);
            let mut changed = BTreeSet::new();
            for _ in 0..MAX_EVENTS {
                let event = match reader.next() {
                    Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => event,
                    Err(Errno::AGAIN) => return changed,
                    _ => break,
                };
                match (prefixes.get(&event.wd()), event.file_name()) {
                    (Some(prefix), Some(name)) if name == c".git" && !prefix.is_empty() => {}
                    (Some(prefix), Some(name)) => {
                        changed.insert([&prefix[..], name.to_bytes()].concat().into());
                    }
                    (Some(prefix), None) if prefix.is_empty() => _ = changed.insert(prefix.clone()),
                    _ => {}
                }
            }
            [BString::default()].into()
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::collections::BTreeSet;
    use std::path::Path;

    use bstr::BString;

    /// This system has none.
    pub enum Watcher {}

    impl Watcher {
        pub fn new(_: &Path) -> Option<Self> {
            None
        }

        pub fn watch(&self, _: &Path, _: &[u8]) {
            match *self {}
        }

        pub fn is_complete(&self) -> bool {
            match *self {}
        }

        pub fn take_changed(&self) -> BTreeSet<BString> {
            match *self {}
        }
    }
}
