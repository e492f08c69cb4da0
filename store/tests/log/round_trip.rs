use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use omp_engine::{Caller, Event, Message, Outcome, PartKind, State, Stop, TurnEnd, Usage};
use omp_store::Meta;

use crate::support::{Run, chunk_files, home, note, read, walk};

/// Mostly short, and now and then past the size of a piece or of an inline frame.
fn any_text(random: &mut fastrand::Rng) -> String {
    let max = [20, 20, 20, 20, 20, 300, 2_000, 30_000][random.usize(..8)];
    random.char(..).to_string().repeat(random.usize(..max)) + "\r\n\0é"
}

fn any_event(random: &mut fastrand::Rng, state: &State) -> Event {
    let (text, part) = (any_text(random), random.u32(..2));
    let call = state.open_calls.first().copied().unwrap_or(1);
    match random.u8(..12) {
        0 => Event::MessageAdded { message: Message::from_user(text) },
        1 => Event::RequestStarted { codec: 1, digest: text, bytes: random.u64(..) },
        2 => Event::PartStarted { part, kind: PartKind::Thinking },
        3 => Event::PartStarted { part, kind: PartKind::Call { id: text, name: "bash".into() } },
        4 => Event::PartEnded { part, signature: random.bool().then_some(text) },
        5 => Event::ReplyEnded { stop: Stop::Done, usage: Usage::default() },
        6 => Event::CallIssued {
            caller: Caller::User { shared: true },
            name: "bash".into(),
            arguments: text,
        },
        7 => {
            Event::CallFinished { call, outcome: Outcome::Failed, text, facts: Default::default() }
        }
        8 => Event::TurnEnded { end: TurnEnd::Cancelled },
        9 => Event::EpochStarted { system: Some(text), tools: None },
        _ => Event::PartExtended { part, text },
    }
}

#[test]
fn the_stored_bytes_and_each_cache_equal_the_live_fold() {
    for seed in 0..12 {
        let (home, mut random, mut all) = (home(), fastrand::Rng::with_seed(seed), Vec::new());
        for resumed in 0..random.u8(1..4) {
            let mut run =
                if resumed == 0 { Run::start(&home.folder) } else { Run::resume(&home.folder) };
            for _ in 0..random.u8(1..30) {
                let events: Vec<_> =
                    (0..random.u8(1..5)).map(|_| any_event(&mut random, &run.state)).collect();
                run.now += random.u64(..1000);
                run.append(events, random.u8(..6) == 0);
            }
            run.committed().unwrap();
            let live = run.state.clone();
            assert_eq!(home.folder.load().unwrap().state, live, "seed {seed}, while live");
            all.extend(run.close());

            assert_eq!(read(&home.folder), (all.clone(), None), "seed {seed}");
            assert_eq!(State::fold(&all), live, "seed {seed}");
            assert_eq!(home.folder.load().unwrap().state, live, "seed {seed}, from the snapshot");
            assert_eq!(home.store.list()[0].meta, Meta::of(&live), "seed {seed}");
            let from = random.usize(..=all.len());
            let rest: Result<Vec<_>, _> = home.folder.records(from as u64 + 1).collect();
            assert_eq!(rest.unwrap(), all[from..], "seed {seed}, from {from}");
        }
    }
}

#[test]
fn deleting_or_spoiling_the_caches_loses_nothing() {
    let home = home();
    let mut run = Run::start(&home.folder);
    run.sync([Event::MessageAdded { message: Message::from_user("the title") }]);
    let live = State::fold(&run.close());
    let caches = ["meta", "snapshot"].map(|name| home.folder.path().join(name));
    let spoiled = caches.each_ref().map(|cache| {
        let mut bytes = fs::read(cache).unwrap();
        let title = bytes.windows(5).position(|window| window == b"title").unwrap();
        bytes[title] ^= 1;
        bytes
    });
    for contents in [Some(spoiled), Some([Vec::new(), Vec::new()]), None] {
        for (index, cache) in caches.iter().enumerate() {
            match &contents {
                Some(contents) => fs::write(cache, &contents[index]).unwrap(),
                None => drop(fs::remove_file(cache)),
            }
        }
        assert_eq!(home.folder.load().unwrap().state, live);
        assert_eq!(home.store.list()[0].meta, Meta::of(&live));
    }
}

#[test]
fn a_fresh_snapshot_spares_reading_the_chunks() {
    let home = home();
    let live = State::fold(&Run::start(&home.folder).close());
    // Zeros, with the length and the time kept: only reading the file would show them.
    let chunk = &chunk_files(&home.folder)[0];
    let before = fs::metadata(chunk).unwrap();
    fs::write(chunk, vec![0; before.len() as usize]).unwrap();
    fs::File::open(chunk).unwrap().set_modified(before.modified().unwrap()).unwrap();

    let loaded = home.folder.load().unwrap();
    assert_eq!((loaded.state, loaded.damage), (live, None));
    assert!(read(&home.folder).1.is_some());
}

#[test]
fn a_long_log_moves_on_to_new_chunks_and_can_be_read_while_it_grows() {
    let home = home();
    let mut run = Run::start(&home.folder);
    let mut seen = Vec::new();
    for round in 0..4 {
        (0..25).for_each(|_| run.append([note(round.to_string().repeat(50_000))], false));
        seen.extend(home.folder.records(seen.len() as u64 + 1).map(Result::unwrap));
    }
    let all = run.close();
    seen.extend(home.folder.records(seen.len() as u64 + 1).map(Result::unwrap));
    assert!(seen == all);

    let chunks = chunk_files(&home.folder);
    assert_eq!(chunks.len(), 2);
    fs::remove_file(&chunks[0]).unwrap();
    assert_eq!(home.folder.records(101).map(|record| record.unwrap().seq).last(), Some(101));
}

#[test]
fn a_resume_adds_a_few_blocks_to_the_disk() {
    let home = home();
    Run::start(&home.folder).close();
    for _ in 0..20 {
        let mut run = Run::resume(&home.folder);
        run.sync([note("again")]);
        run.close();
    }
    assert_eq!(read(&home.folder).0.len(), 21);
    let blocks: u64 = walk(home.folder.path()).iter().map(|p| p.metadata().unwrap().blocks()).sum();
    assert!(blocks * 512 < 21 * 32_000, "{blocks} blocks");
}

#[test]
fn a_log_takes_little_more_than_its_text_and_200_bytes_an_event() {
    for (events, bytes) in [(3_000, 12), (1_000, 500), (300, 10_000)] {
        let home = home();
        let mut run = Run::start(&home.folder);
        (0..events)
            .for_each(|_| run.sync([Event::PartExtended { part: 0, text: "x".repeat(bytes) }]));
        let used: u64 =
            walk(home.folder.path()).iter().map(|p| p.metadata().unwrap().blocks()).sum();
        let each = used as usize * 512 / events;
        assert!(each < bytes * 5 / 4 + 200, "{each} bytes for each event of {bytes}");
    }
}

#[test]
fn every_file_and_folder_is_private() {
    let home = home();
    let mut run = Run::start(&home.folder);
    run.sync([note("x".repeat(100_000))]);
    run.close();
    let paths = walk(home.root.path());
    assert!(paths.iter().any(|path| path.parent() == Some(&home.folder.path().join("blobs"))));
    for path in paths {
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{}", path.display());
    }
}

#[test]
fn a_text_that_would_pass_for_a_piece_is_only_text() {
    // MessagePack puts C1 before a text of 193 bytes. This one goes on as a sound piece of format 2.
    let forge = |filler: u32| {
        let checked = format!("\0\x02\0\0{filler:014}");
        let sum = blake3::hash(checked.as_bytes());
        Some(format!("omp{}{checked:-<182}", str::from_utf8(&sum.as_bytes()[..8]).ok()?))
    };
    let text = (0..).find_map(forge).unwrap();
    assert_eq!(text.len(), 0xC1);

    let home = home();
    let mut run = Run::start(&home.folder);
    run.sync([note(text)]);
    let records = run.close();
    assert_eq!(read(&home.folder), (records, None));
}
