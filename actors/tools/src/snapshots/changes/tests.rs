use super::*;

/// `-` is absent and `!` ignored.
fn version(word: &str) -> Version {
    match word {
        "-" => Version::Absent,
        "!" => Version::Omitted(Omission::Ignored),
        blob => Version::Kept { mode: 0o100644, blob: blob.into(), permissions: None },
    }
}

fn change(evidence: Evidence, (started, ended): (u64, u64), old: &str, new: &str) -> FileChange {
    let (old, new) = (version(old), version(new));
    FileChange { path: "a".into(), old, new, evidence, started, ended, step: 0 }
}

fn edit(time: (u64, u64), old: &str, new: &str) -> FileChange {
    change(Evidence::Exact, time, old, new)
}

fn command(time: (u64, u64), old: &str, new: &str) -> FileChange {
    change(Evidence::DuringCommand, time, old, new)
}

fn planned(own: &[FileChange], others: &[FileChange], now: &str) -> Option<(UndoAction, Version)> {
    let mut plan = plan_undo(&own_changes(own.to_vec(), others), |_| version(now));
    plan.pop().map(|file| (file.action, file.wanted))
}

#[test]
fn a_file_is_undone_only_if_nobody_has_touched_it_since() {
    let own = [edit((1, 2), "1", "2")];
    assert_eq!(planned(&own, &[], "2"), Some((UndoAction::Undo, version("1"))));
    assert_eq!(planned(&own, &[], "3"), Some((UndoAction::Conflict, version("1"))));
    assert_eq!(planned(&own, &[], "1"), None);
}

#[test]
fn a_save_between_two_calls_is_a_conflict() {
    let own = [edit((1, 2), "1", "2"), command((3, 4), "3", "4")];
    assert_eq!(planned(&own, &[], "4"), Some((UndoAction::Conflict, version("1"))));
}

#[test]
fn only_what_a_long_command_writes_without_naming_it_needs_a_look() {
    let needs_a_look =
        |it: FileChange| plan_undo(std::slice::from_ref(&it), |_| it.new.clone())[0].needs_a_look;
    assert!(needs_a_look(command((0, 60_000), "1", "2")));
    assert!(!needs_a_look(command((0, 100), "1", "2")));
    assert!(!needs_a_look(command((0, 60_000), "1", "-")));
    assert!(!needs_a_look(change(Evidence::NamedByCommand, (0, 60_000), "1", "2")));
}

#[test]
fn changes_that_cancel_out_leave_a_later_save_alone() {
    assert_eq!(planned(&[edit((1, 2), "1", "2"), edit((3, 4), "2", "1")], &[], "5"), None);
}

#[test]
fn a_cell_and_the_tools_that_it_calls_are_one_change() {
    let own = [edit((2, 3), "2", "3"), edit((5, 6), "4", "5"), command((1, 9), "1", "6")];
    assert_eq!(planned(&own, &[], "6"), Some((UndoAction::Undo, version("1"))));
}

#[test]
fn what_a_snapshot_omits_is_never_touched() {
    let (action, _) = planned(&[command((1, 2), "!", "1")], &[], "1").unwrap();
    assert_eq!(action, UndoAction::NotCovered(Omission::Ignored));
}

#[test]
fn another_sessions_edit_during_a_command_is_that_sessions() {
    let theirs = [edit((2, 3), "1", "2")];
    assert_eq!(planned(&[command((1, 9), "1", "2")], &theirs, "2"), None);
    let then_ours = planned(&[command((1, 9), "1", "3")], &theirs, "3");
    assert_eq!(then_ours, Some((UndoAction::Undo, version("2"))));
    assert_eq!(planned(&theirs, &[command((1, 9), "1", "2")], "2").unwrap().0, UndoAction::Undo);
}

#[test]
fn a_change_during_the_commands_of_two_sessions_is_named_and_not_guessed_at() {
    let both = planned(&[command((1, 9), "1", "2")], &[command((2, 3), "1", "2")], "2");
    assert_eq!(both.unwrap().0, UndoAction::Unsure);
}

#[derive(Clone, Copy, PartialEq)]
enum Writer {
    Session(usize),
    User,
}

/// One file's history, and what two sessions have recorded of it. Each write makes a new version.
#[derive(Default)]
struct World {
    now: u64,
    /// The writer of version 1, 2, 3…
    writers: Vec<Writer>,
    /// The start of each session's running command, and the version then.
    commands: [Option<(u64, usize)>; 2],
    recorded: [Vec<FileChange>; 2],
}

impl World {
    fn record(&mut self, session: usize, evidence: Evidence, (started, old): (u64, usize)) {
        let (old, new) = (old.to_string(), self.writers.len().to_string());
        if old != new {
            self.recorded[session].push(change(evidence, (started, self.now + 1), &old, &new));
        }
    }

    fn end_command(&mut self, session: usize) {
        if let Some(start) = self.commands[session].take() {
            self.record(session, Evidence::DuringCommand, start);
        }
    }

    fn act(&mut self, random: &mut fastrand::Rng) {
        self.now += 2;
        let (session, start) = (random.usize(..2), (self.now, self.writers.len()));
        match (random.u8(..5), self.commands[session]) {
            (0, _) => {
                self.writers.push(Writer::Session(session));
                self.record(session, Evidence::Exact, start);
            }
            // A save during a command counts as that command's.
            (1, _) if self.commands == [None, None] => self.writers.push(Writer::User),
            (2, None) => self.commands[session] = Some(start),
            (2, Some(_)) => self.end_command(session),
            (3, Some(_)) => self.writers.push(Writer::Session(session)),
            _ => {}
        }
    }
}

#[test]
fn after_any_interleaving_undo_restores_exactly_the_sessions_changes_or_names_the_file() {
    let mut undone = 0;
    for seed in 0..20_000 {
        let (mut random, mut world) = (fastrand::Rng::with_seed(seed), World::default());
        for _ in 0..random.usize(..16) {
            world.act(&mut random);
        }
        world.now += 2;
        world.end_command(0);
        world.end_command(1);

        let is_ours = |writer: &Writer| *writer == Writer::Session(0);
        let first = world.writers.iter().position(is_ours);
        let is_ours_alone = first.is_some_and(|first| world.writers[first..].iter().all(is_ours));
        let [own, others] = &world.recorded;
        match planned(own, others, &world.writers.len().to_string()) {
            None => assert_eq!(first, None, "seed {seed}"),
            Some((UndoAction::Undo, wanted)) => {
                assert!(is_ours_alone, "seed {seed}");
                assert_eq!(wanted, version(&first.unwrap().to_string()), "seed {seed}");
                undone += 1;
            }
            Some(_) => assert!(!is_ours_alone || !others.is_empty(), "seed {seed}"),
        }
    }
    assert!(undone > 2000, "{undone}");
}
