use std::fs;
use std::path::Path;

use crate::support::{Home, Run, chunk_files, home, note};

fn with_sessions(sessions: &[(&str, &str, u64)]) -> Home {
    let home = home();
    for &(id, cwd, at) in sessions {
        let mut run = Run::start_in(&home.store.folder(id), cwd);
        run.now = at;
        run.sync([note("hello")]);
        run.close();
    }
    home
}

const SESSIONS: [(&str, &str, u64); 3] = [
    ("019b0000-aa22-7000", "/a", 4_000),
    ("019b0000-aa11-7000", "/a", 5_000),
    ("019c0000-0000-7000", "/b", 6_000),
];

#[test]
fn sessions_are_listed_newest_first_under_prefixes_that_find_them() {
    let home = with_sessions(&SESSIONS);
    let _live = home.store.folder(SESSIONS[1].0).lock().unwrap();
    let listings = home.store.list();
    let shown: Vec<_> = listings.iter().map(|row| (row.short_id.as_str(), row.live)).collect();
    assert_eq!(shown, [("019c0000", false), ("019b0000-aa1", true), ("019b0000-aa2", false)]);
    for listing in listings {
        let found = home.store.find(&listing.short_id.to_uppercase(), Path::new("/"));
        assert_eq!(found.unwrap().id(), listing.id);
    }
}

#[test]
fn last_is_the_session_of_this_folder_that_was_used_last() {
    let home = with_sessions(&SESSIONS);
    let last = |cwd| home.store.find("last", Path::new(cwd)).map(|folder| folder.id().to_owned());
    assert_eq!(last("/a").unwrap(), SESSIONS[1].0);
    fs::remove_file(home.store.folder(SESSIONS[1].0).path().join("meta")).unwrap();
    assert_eq!(last("/a").unwrap(), SESSIONS[1].0);
    assert_eq!(last("/c").unwrap_err().message, "there is no session in /c yet");
}

#[test]
fn the_order_of_use_holds_after_the_clock_is_set_back() {
    let hour = 3_600_000;
    let home = with_sessions(&[("c", "/a", 9 * hour), ("b", "/a", 2 * hour), ("a", "/a", hour)]);
    assert_eq!(home.store.find("last", Path::new("/a")).unwrap().id(), "a");
    let listed: Vec<_> = home.store.list().into_iter().map(|listing| listing.id).collect();
    assert_eq!(listed, ["a", "b", "c"]);
}

#[test]
fn a_name_that_fits_no_session_or_several_is_an_error() {
    let home = with_sessions(&SESSIONS);
    let find = |name| home.store.find(name, Path::new("/a")).unwrap_err();
    drop(home.store.folder("locked-and-never-written").lock());
    fs::write(home.root.path().join("sessions/.DS_Store"), "").unwrap();

    for name in ["nope", "", "..", "../sessions", "locked", ".DS_Store"] {
        assert_eq!(find(name).message, format!("there is no session `{name}`"));
    }
    assert_eq!(
        find("019b").with_hint(),
        "2 sessions start with `019b`; give more of the id, such as 019b0000-aa2, 019b0000-aa1"
    );
    assert_eq!(home.store.list().len(), 3);
}

#[test]
fn listing_reads_no_log() {
    let home = home();
    Run::start(&home.folder).close();
    let listed = home.store.list();
    // Zeros, with the length and the time kept: only reading the file would show them.
    let chunk = &chunk_files(&home.folder)[0];
    let before = chunk.metadata().unwrap();
    fs::write(chunk, vec![0; before.len() as usize]).unwrap();
    fs::File::open(chunk).unwrap().set_modified(before.modified().unwrap()).unwrap();
    fs::remove_file(home.folder.path().join("snapshot")).unwrap();
    assert!(listed.len() == 1 && home.store.list() == listed);
}
