use std::fs;
use std::path::{Path, PathBuf};

use omp_engine::{Event, FORMAT_VERSION, Record, State};
use omp_store::{Cause, SessionFolder};

use crate::support::{Home, Run, chunk_files, home, note, read, walk};

/// One chunk for each count, in which event N says `note N.`.
fn logged(counts: &[u64]) -> (Home, Vec<Record>) {
    let (home, mut all) = (home(), Vec::new());
    for &count in counts {
        let mut run =
            if all.is_empty() { Run::start(&home.folder) } else { Run::resume(&home.folder) };
        while (run.records.len() as u64) < count {
            run.sync([note(format!("note {}.{}", run.state.seq + 1, " ".repeat(200)))]);
        }
        all.extend(run.close());
    }
    (home, all)
}

fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

/// sled may hold a value more than once.
fn places(bytes: &[u8], seq: u64) -> Vec<usize> {
    memchr::memmem::find_iter(bytes, format!("note {seq}.").as_bytes()).collect()
}

fn spoil(file: &Path, seq: u64) {
    edit(file, |bytes| places(bytes, seq).into_iter().for_each(|place| bytes[place] ^= 4));
}

fn contents(folder: &SessionFolder) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    walk(folder.path()).into_iter().map(|path| (path.clone(), fs::read(path).ok())).collect()
}

#[test]
fn a_torn_tail_is_dropped_with_one_notice_and_the_log_goes_on_in_a_new_chunk() {
    let (home, mut all) = logged(&[6]);
    let chunk = &chunk_files(&home.folder)[0];
    edit(chunk, |bytes| bytes.truncate(places(bytes, 6)[0]));
    let stump = fs::read(chunk).unwrap();
    all.pop();

    let (state, notice) = home.folder.load().unwrap().resumable().unwrap();
    assert_eq!(state, State::fold(&all));
    assert!(notice.unwrap().contains("event 6 is lost"));

    let mut run = Run::resume(&home.folder);
    run.sync([note("new")]);
    all.extend(run.close());
    assert_eq!(read(&home.folder), (all.clone(), None));
    assert_eq!(home.folder.load().unwrap().resumable().unwrap(), (State::fold(&all), None));
    assert_eq!(fs::read(chunk).unwrap(), stump);
}

#[test]
fn an_append_that_is_torn_between_its_pieces_is_dropped_whole() {
    let home = home();
    let mut run = Run::start(&home.folder);
    run.sync([note("whole"), note("x".repeat(10_000)), note("note 4.")]);
    let all = run.close();
    edit(&chunk_files(&home.folder)[0], |bytes| bytes.truncate(places(bytes, 4)[0]));

    let (records, damage) = read(&home.folder);
    assert_eq!(records, all[..1]);
    assert!(matches!(damage.unwrap().cause, Cause::TornTail { lost, .. } if lost == (2..=4)));
}

#[test]
fn a_spoiled_event_is_named_by_position_with_or_without_the_caches() {
    for (chunk, seq) in [(0, 12), (0, 30), (1, 31), (1, 45), (1, 60)] {
        let (home, all) = logged(&[30, 30]);
        spoil(&chunk_files(&home.folder)[chunk], seq);
        for _ in 0..2 {
            let before = contents(&home.folder);
            let (records, damage) = read(&home.folder);
            assert_eq!(records, all[..seq as usize - 1]);
            assert_eq!(damage.unwrap().seq, seq);

            let refusal = home.folder.load().unwrap().resumable().unwrap_err();
            assert!(refusal.message.contains(&format!("before event {seq}: log/")), "{refusal}");
            assert!(refusal.hint.unwrap().contains(&format!("omp fork one --at {}", seq - 1)));
            assert_eq!(home.store.list().len(), 1);
            assert!(contents(&home.folder) == before);
            for cache in ["meta", "snapshot"] {
                fs::remove_file(home.folder.path().join(cache)).ok();
            }
        }
    }
}

#[test]
fn a_gap_ends_the_newest_chunk_unless_something_says_that_it_was_synced() {
    let (home, all) = logged(&[3, 30]);
    let chunk = &chunk_files(&home.folder)[1];
    spoil(chunk, 12);
    fs::remove_file(chunk.with_file_name("mark")).unwrap();
    assert_eq!(read(&home.folder).1.unwrap().seq, 12);

    fs::remove_file(home.folder.path().join("meta")).unwrap();
    assert_eq!(read(&home.folder), (all[..11].to_vec(), None));
}

#[test]
fn no_flip_or_cut_changes_an_event_or_shortens_history_in_silence() {
    let (home, all) = logged(&[40, 40]);
    let mut random = fastrand::Rng::with_seed(7);
    let (mut named, mut salvaged) = (0, 0);
    for round in 0..80 {
        let file = &chunk_files(&home.folder)[round % 2];
        let sound = fs::read(file).unwrap();
        let place = random.usize(..sound.len());
        edit(file, |bytes| match round % 8 {
            0 | 1 => bytes.truncate(place),
            _ => bytes[place] ^= 1 << random.u8(..8),
        });
        let (records, damage) = read(&home.folder);
        assert_eq!(records, all[..records.len()], "round {round}");
        let first_lost = (records.len() < all.len()).then_some(records.len() as u64 + 1);
        assert_eq!(damage.map(|damage| damage.seq), first_lost, "round {round}");

        let mut again = home.folder.records(1).audited();
        again.by_ref().for_each(drop);
        named += usize::from(first_lost.is_some());
        salvaged += again.salvaged().len();
        fs::write(file, sound).unwrap();
    }
    assert!(named > 0 && salvaged > 0, "{named} named, {salvaged} salvaged");
}

#[test]
fn a_missing_chunk_is_named_wherever_it_stood() {
    for (index, first) in [1, 4, 7].into_iter().enumerate() {
        for whole_folder in [false, true] {
            let (home, _) = logged(&[3, 3, 3]);
            let file = &chunk_files(&home.folder)[index];
            if whole_folder {
                fs::remove_dir_all(file.parent().unwrap()).unwrap()
            } else {
                fs::remove_file(file).unwrap()
            }
            let loaded = home.folder.load().unwrap();
            let damage = loaded.damage.clone().unwrap();
            assert_eq!((loaded.state.seq + 1, damage.seq), (first, first));
            let name = format!("log/{first:012}");
            assert!(matches!(damage.cause, Cause::Missing { file } if file.starts_with(&name)));
            assert!(loaded.resumable().is_err());
        }
    }
}

#[test]
fn a_spoiled_or_missing_blob_is_named() {
    let home = home();
    let mut run = Run::start(&home.folder);
    run.sync([note("x".repeat(100_000))]);
    run.close();
    let blob = &walk(&home.folder.path().join("blobs"))[0];
    let file = blob.strip_prefix(home.folder.path()).unwrap().display().to_string();
    let found = || home.folder.load().unwrap().damage.map(|damage| (damage.seq, damage.cause));

    edit(blob, |bytes| bytes[50_000] = b'y');
    assert_eq!(found(), Some((2, Cause::Corrupt { file: file.clone() })));
    fs::remove_file(blob).unwrap();
    assert_eq!(found(), Some((2, Cause::Missing { file })));
}

#[test]
fn a_chunk_that_was_killed_at_birth_is_passed_over() {
    let (home, mut all) = logged(&[3]);
    let stillborn = home.folder.path().join("log/000000000004");
    fs::create_dir(&stillborn).unwrap();
    assert_eq!(read(&home.folder), (all.clone(), None));
    fs::write(stillborn.join("db"), "").unwrap();

    let mut run = Run::resume(&home.folder);
    run.sync([note("on")]);
    all.extend(run.close());
    assert_eq!(read(&home.folder), (all, None));
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_untouched() {
    let home = home();
    let mut run = Run::from_state(&home.folder, State::default());
    let format = FORMAT_VERSION + 1;
    run.sync([Event::SessionStarted {
        format,
        id: "one".into(),
        cwd: "/".into(),
        project: String::new(),
        added_folders: Vec::new(),
    }]);
    drop(run);

    let before = contents(&home.folder);
    let refusal = home.folder.load().unwrap_err();
    assert!(refusal.message.contains(&format!("session one: it is in log format {format}")));
    assert_eq!(read(&home.folder).1.unwrap().cause, Cause::NewerFormat { format });
    assert!(contents(&home.folder) == before);
}
