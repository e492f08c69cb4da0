use super::*;

/// Each change is `path old new`, where `-` is absent and `!` ignored.
fn fates(stretches: &[(Hand, &[&str])]) -> Vec<String> {
    let version = |word: &str| match word {
        "-" => Version::Absent,
        "!" => Version::Omitted(Omission::Ignored),
        blob => Version::Kept { mode: 0o100644, blob: blob.into() },
    };
    let difference = |line: &&str| {
        let words: Vec<_> = line.split(' ').collect();
        Difference { path: words[0].into(), old: version(words[1]), new: version(words[2]) }
    };
    let stretches: Vec<_> = (stretches.iter())
        .map(|(hand, lines)| (*hand, lines.iter().map(difference).collect()))
        .collect();
    let verdicts = reckon(&stretches, |path| Some(if path == "late" { 101 } else { 100 }));
    verdicts.iter().map(|verdict| format!("{} {:?}", verdict.path, verdict.fate)).collect()
}

#[test]
fn only_what_omp_changed_and_nobody_touched_since_is_undone() {
    let turn: &[&str] = &["ours 1 2", "shared 1 2", "mended 1 2", "made - 1"];
    let since: &[&str] = &["shared 2 3", "mended 2 1", "theirs 1 2"];
    assert_eq!(
        fates(&[(Hand::Omp, turn), (Hand::User, since)]),
        ["made Undo", "ours Undo", "shared Conflict"]
    );
}

#[test]
fn a_change_by_the_user_between_two_turns_is_a_conflict() {
    let fates = fates(&[
        (Hand::Omp, &["a 1 2", "b 1 2", "c 1 2"]),
        (Hand::User, &["a 2 3"]),
        (Hand::Omp, &["a 3 4", "b 2 3", "c 2 1"]),
        (Hand::User, &["c 1 5"]),
    ]);
    assert_eq!(fates, ["a Conflict", "b Undo"]);
}

#[test]
fn what_only_came_out_of_hiding_or_went_into_it_is_not_touched() {
    let turn: &[&str] =
        &[".env ! 1", "out ! -", "out/kept - 1", "src - !", "src/a 1 -", "outer - 1"];
    let undone: Vec<_> =
        fates(&[(Hand::Omp, turn)]).into_iter().filter(|line| line.ends_with("Undo")).collect();
    assert_eq!(undone, ["outer Undo"]);
}

#[test]
fn after_a_crash_only_changes_from_before_the_last_event_are_known_to_be_the_turns() {
    let cut = (Hand::Either { until: 100 }, &["early 1 2", "late 1 2"][..]);
    assert_eq!(fates(&[cut]), ["early Undo", "late Unsure"]);
}
