//! The reader, against files that are damaged in any way at all.

use std::fs;
use std::path::{Path, PathBuf};

use omp_engine::{Event, Message, PartKind, Record, State};
use omp_store::{Damage, Meta, SessionFolder};
use omp_test_support::fuzz::fuzz;

use crate::support::{Run, home, note, read, walk};

/// A closed session, as its files.
struct Sample {
    files: Vec<(PathBuf, Vec<u8>)>,
    records: Vec<Record>,
}

fn events() -> [Event; 4] {
    [
        Event::MessageAdded { message: Message::from_user("a prompt, é界") },
        Event::RequestStarted { codec: 1, digest: "0".repeat(32), bytes: 300 },
        Event::PartStarted {
            part: 0,
            kind: PartKind::Call { id: "a".into(), name: "bash".into() },
        },
        Event::PartExtended { part: 0, text: "{}".into() },
    ]
}

impl Sample {
    /// Two chunks, each with a frame of several pieces, and a blob.
    fn new() -> Self {
        let (home, mut records) = (home(), Vec::new());
        for (open, long) in [(Run::start as fn(&SessionFolder) -> Run, 70_000), (Run::resume, 0)] {
            let mut run = open(&home.folder);
            for event in events() {
                run.sync([event]);
            }
            for bytes in [5_000, long, 1] {
                run.sync([note("x".repeat(bytes))]);
            }
            records.extend(run.close());
        }
        let file = |path: PathBuf| {
            Some((path.strip_prefix(home.folder.path()).ok()?.into(), fs::read(&path).ok()?))
        };
        Self { files: walk(home.folder.path()).into_iter().filter_map(file).collect(), records }
    }

    /// Hands `check` a copy of the session, with each of these files in turn damaged in many ways.
    fn damage(
        &self,
        cases: u64,
        is_chosen: fn(&Path) -> bool,
        check: impl Fn(&SessionFolder, &Path) + Sync,
    ) {
        for (chosen, sound) in self.files.iter().filter(|(name, _)| is_chosen(name)) {
            fuzz(cases, &[sound], |case| {
                let home = home();
                for (name, bytes) in &self.files {
                    put(&home.folder, name, if name == chosen { &case.bytes } else { bytes });
                }
                check(&home.folder, chosen);
            });
        }
    }
}

fn put(folder: &SessionFolder, name: &Path, bytes: &[u8]) {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn is_truth(name: &Path) -> bool {
    name.ends_with("db") || name.starts_with("blobs")
}

#[test]
fn a_damaged_chunk_or_blob_gives_the_true_events_and_is_named_if_one_is_missing() {
    let sample = Sample::new();
    sample.damage(60, is_truth, |folder, file| {
        let (records, damage) = read(folder);
        assert!(sample.records.starts_with(&records));
        let first_lost = (records.len() < sample.records.len()).then_some(records.len() as u64 + 1);
        assert_eq!(damage.as_ref().map(|damage| damage.seq), first_lost);
        assert!(damage.iter().all(|damage| damage.to_string().contains(file.to_str().unwrap())));

        assert_eq!(folder.records(1).audited().flatten().count(), records.len());
        let loaded = folder.load().unwrap();
        assert!(loaded.state == State::fold(&records) && loaded.damage == damage);
    });
}

#[test]
fn damage_to_any_other_file_changes_nothing() {
    let sample = Sample::new();
    let state = State::fold(&sample.records);
    sample.damage(
        15,
        |name| !is_truth(name),
        |folder, _| {
            assert_eq!(folder.meta(), Some(Meta::of(&state)));
            assert!(read(folder) == (sample.records.clone(), None));
            assert!(folder.load().unwrap().resumable().unwrap() == (state.clone(), None));
        },
    );
}

/// The end of the header of a piece that holds events 1 to 4.
const ONE_FRAME: &[u8] = &[0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 4, 0, 1];

/// Reads a log of one piece that ends in `bytes`, and has the right length and checksum.
fn read_piece(bytes: &[u8]) -> (Vec<Record>, Option<Damage>) {
    let length = bytes.len().saturating_sub(ONE_FRAME.len()) as u16;
    let checked = [&[0, 1], &length.to_be_bytes(), bytes].concat();
    let piece = [b"\xC1omp", &blake3::hash(&checked).as_bytes()[..8], &checked].concat();
    let home = home();
    put(&home.folder, "log/000000000001/db".as_ref(), &piece);
    read(&home.folder)
}

/// Only a faulty writer could leave such a piece, and a checksum does not stop it.
#[test]
fn a_piece_that_proves_itself_and_holds_anything_gives_numbered_events_or_an_error() {
    let records = (1..).zip(events()).map(|(seq, event)| Record { seq, at: 1_000, event });
    let payload: Vec<_> = records.flat_map(|it| rmp_serde::to_vec_named(&it).unwrap()).collect();
    let sample = [ONE_FRAME, &payload].concat();
    fuzz(1_000, &[&sample], |case| {
        let (records, _) = read_piece(&case.bytes);
        assert!(records.iter().zip(1..).all(|(record, seq)| record.seq == seq));
        assert!(case.bytes != sample || records.len() == 4);
        assert_eq!(State::fold(&records).seq, records.len() as u64);
    });
}

#[test]
fn an_event_that_is_nested_without_end_is_named_and_overflows_no_stack() {
    let (records, damage) = read_piece(&[ONE_FRAME, b"\x81\xa1a", &[0x91; 4_000]].concat());
    assert!(records.is_empty() && damage.unwrap().to_string().contains("depth limit"));
}
