//! From the states around omp's calls to what may be put back. No I/O.
//!
//! Invariant: `HEAD`, its branch, the index and an unfinished operation go back together or not at all, so that an undo
//! never leaves an index that belongs to another commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::BString;

use super::state::{GitState, Item, branch_of};

/// A time in which omp's calls ran.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub before: Arc<GitState>,
    pub after: Arc<GitState>,
    /// It was cut off, so `after` is from later and may hold the work of others.
    pub is_unsure: bool,
}

/// What becomes of an item that omp changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefAction {
    Undo,
    /// Somebody else has changed it since, or something that it goes with.
    Conflict,
    /// Somebody else may as well have changed it.
    Unsure,
    /// A branch with a commit that omp made and that has been pushed.
    Pushed,
    /// Another worktree has the branch checked out.
    InOtherWorktree,
    /// The objects that it named exist no more.
    Gone,
    /// A stash that may hold work which the undo does not put back in its files.
    HoldsWork,
    /// It belongs to a commit that stays checked out.
    FollowsHead,
}

/// An item that is not as it was before omp changed it.
#[derive(Clone, Debug)]
pub struct Change {
    pub item: Item,
    pub fate: RefAction,
    /// The state just before omp first changed it.
    pub before: Arc<GitState>,
    /// The state just after omp last changed it.
    after: Arc<GitState>,
}

impl Change {
    /// The value to go back to. `None` means that there was no such item.
    pub fn wanted(&self) -> Option<&BString> {
        self.before.get(&self.item)
    }
}

/// What omp changed in these stretches, oldest first. Whatever differs otherwise is somebody else's, and is left out.
///
/// `others` are stretches of other sessions that overlap them. What changed in both may be either's.
pub fn compare(stretches: &[Stretch], others: &[Stretch], now: &GitState) -> Vec<Change> {
    let mut changes = BTreeMap::<&Item, Change>::new();
    for (index, Stretch { before, after, is_unsure }) in stretches.iter().enumerate() {
        for item in before.differences(after) {
            let change = changes.entry(item).or_insert_with(|| Change {
                item: item.clone(),
                fate: RefAction::Undo,
                before: before.clone(),
                after: before.clone(),
            });
            let is_shared = others.iter().any(|it| it.before.get(item) != it.after.get(item));
            // A cell shows again what its own calls changed, and so do subagents side by side.
            let began_alike = |earlier: &Stretch| {
                earlier.before.get(item) == before.get(item)
                    && earlier.after.get(item) != before.get(item)
            };
            if change.after.get(item) != before.get(item)
                && !stretches[..index].iter().any(began_alike)
            {
                change.fate = RefAction::Conflict;
            } else if (*is_unsure || is_shared) && change.fate == RefAction::Undo {
                change.fate = RefAction::Unsure;
            }
            change.after = after.clone();
        }
    }
    let settle = |change: Change| {
        let (left, present) = (change.after.get(&change.item), now.get(&change.item));
        let cancels_out = change.fate == RefAction::Undo && left == change.wanted();
        if present == change.wanted() || cancels_out {
            return None;
        }
        let fate = if left == present { change.fate } else { RefAction::Conflict };
        Some(Change { fate, ..change })
    };
    changes.into_values().filter_map(settle).collect()
}

/// Holds back what cannot go back alone. `last` is the state after omp's last call.
///
/// With `force`, what others may have changed goes back too. `files_stay` says that some files are not put back.
pub fn reconcile(
    mut changes: Vec<Change>,
    (last, now): (&GitState, &GitState),
    force: bool,
    files_stay: bool,
) -> Vec<Change> {
    for change in &mut changes {
        if force && matches!(change.fate, RefAction::Conflict | RefAction::Unsure) {
            change.fate = RefAction::Undo;
        }
        let is_new_stash = matches!(change.item, Item::Stash(_)) && change.wanted().is_none();
        if is_new_stash && files_stay && change.fate == RefAction::Undo {
            change.fate = RefAction::HoldsWork;
        }
    }

    if let Some(head) = undone(&changes, &Item::Head) {
        let (wanted, reached) = (head.before.head_commit(), commit_after(&changes, now));
        let branch = head.wanted().and_then(branch_of);
        let is_pushed =
            |it: &Change| Some(&it.item) == branch.as_ref() && it.fate == RefAction::Pushed;
        let arrives = reached == wanted || changes.iter().any(is_pushed);
        if reached.is_none() && wanted.is_some() {
            hold(&mut changes, |item| *item == Item::Head, RefAction::Gone);
        } else if !force && (!arrives || now.head_commit() != last.head_commit()) {
            hold(&mut changes, |item| *item == Item::Head, RefAction::Conflict);
        }
    }

    // A branch that has been checked out since would move, or vanish, under its files.
    let head = value_after(&changes, now, &Item::Head).cloned();
    if let Some(branch) = head.as_ref().and_then(branch_of)
        && undone(&changes, &branch).is_some_and(|it| it.before.get(&Item::Head) != head.as_ref())
    {
        hold(&mut changes, |item| *item == branch, RefAction::Conflict);
    }

    let commit = commit_after(&changes, now).cloned();
    for change in &mut changes {
        let goes_with_head = matches!(change.item, Item::Staged(_)) || change.item.is_operation();
        if goes_with_head && change.before.head_commit() != commit.as_ref() {
            change.fate = RefAction::FollowsHead;
        }
    }
    if let Some(held) =
        changes.iter().find(|it| it.item.is_operation() && it.fate != RefAction::Undo)
    {
        let fate = held.fate;
        hold(&mut changes, Item::is_operation, fate);
    }
    changes
}

fn hold(changes: &mut [Change], is_meant: impl Fn(&Item) -> bool, fate: RefAction) {
    for change in changes.iter_mut().filter(|change| is_meant(&change.item)) {
        change.fate = fate;
    }
}

fn undone<'a>(changes: &'a [Change], item: &Item) -> Option<&'a Change> {
    changes.iter().find(|change| change.item == *item && change.fate == RefAction::Undo)
}

fn value_after<'a>(changes: &'a [Change], now: &'a GitState, item: &Item) -> Option<&'a BString> {
    undone(changes, item).map_or(now.get(item), Change::wanted)
}

fn commit_after<'a>(changes: &'a [Change], now: &'a GitState) -> Option<&'a BString> {
    let head = value_after(changes, now, &Item::Head)?;
    branch_of(head).map_or(Some(head), |branch| value_after(changes, now, &branch))
}

/// The stash list after the undo, oldest first. An entry comes back just above the nearest one that was below it.
pub fn stashes_after(undone: &[&Change], now: &GitState) -> Vec<BString> {
    let mut list = now.stashes.clone();
    let mut returning = Vec::new();
    for change in undone {
        let Item::Stash(commit) = &change.item else { continue };
        match change.before.stashes.iter().position(|it| it == commit) {
            None => list.retain(|it| it != commit),
            Some(place) if !list.contains(commit) => returning.push((place, commit, change)),
            Some(_) => {}
        }
    }
    returning.sort_by_key(|(place, ..)| *place);
    for (place, commit, change) in returning {
        let mut below = change.before.stashes[..place].iter().rev();
        let nearest = below.find_map(|below| list.iter().position(|it| it == below));
        list.insert(nearest.map_or(0, |index| index + 1), commit.clone());
    }
    list
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is `name=value`. `@` is `HEAD` on a branch, `+path` is in the index, `$commit` is a stash.
    fn state(words: &str) -> Arc<GitState> {
        let mut state = GitState::default();
        for (name, value) in words.split(' ').filter_map(|word| word.split_once('=')) {
            match name.split_at(1) {
                ("@", _) => state.add(Item::Head, format!("ref: {value}").into()),
                ("+", path) => state.add(Item::Staged(path.into()), value.into()),
                ("$", commit) => state.add(Item::Stash(commit.into()), value.into()),
                _ => state.add(Item::Ref(name.into()), value.into()),
            }
        }
        assert_eq!(GitState::from_bytes(&state.to_bytes()).as_ref(), Some(&state));
        Arc::new(state)
    }

    fn changes(before: &str, after: &str, now: &str) -> Vec<Change> {
        let stretch = Stretch { before: state(before), after: state(after), is_unsure: false };
        reconcile(compare(&[stretch], &[], &state(now)), (&state(after), &state(now)), false, false)
    }

    fn fates(before: &str, after: &str, now: &str) -> Vec<String> {
        let line = |change: &Change| format!("{:?} {:?}", change.item, change.fate);
        changes(before, after, now).iter().map(|it| line(it).replace('"', "")).collect()
    }

    #[test]
    fn only_what_omp_moved_and_nobody_moved_since_goes_back() {
        assert_eq!(
            fates("@=m m=1 a=1 b=1 c=1", "@=m m=1 a=2 b=2 c=1", "@=m m=1 a=2 b=3 c=3"),
            ["Ref(a) Undo", "Ref(b) Conflict"]
        );
    }

    #[test]
    fn a_commit_made_since_holds_the_checkout_as_it_is() {
        assert_eq!(
            fates("@=m m=1 +f=1", "@=n m=1 n=2 +f=2", "@=n m=1 n=3 +f=2"),
            ["Head Conflict", "Ref(n) Conflict", "Staged(f) FollowsHead"]
        );
    }

    #[test]
    fn a_new_branch_that_was_checked_out_since_is_not_deleted() {
        assert_eq!(fates("@=m m=1", "@=m m=1 n=1", "@=n m=1 n=1"), ["Ref(n) Conflict"]);
    }

    #[test]
    fn what_another_sessions_call_also_saw_change_is_not_known_to_be_ours() {
        let (before, after) = (state("@=m a=1 b=1"), state("@=m a=2 b=2"));
        let ours = Stretch { before, after: after.clone(), is_unsure: false };
        let theirs = Stretch { before: state("@=m a=2 b=1"), ..ours.clone() };
        let fates: Vec<_> = compare(&[ours], &[theirs], &after).iter().map(|it| it.fate).collect();
        assert_eq!(fates, [RefAction::Undo, RefAction::Unsure]);
    }

    #[test]
    fn a_change_that_two_overlapping_calls_saw_is_no_conflict() {
        let stretch = |before, after| Stretch {
            before: state(before),
            after: state(after),
            is_unsure: false,
        };
        let calls = [stretch("@=m a=1 b=1", "@=m a=2 b=2"), stretch("@=m a=1 b=5", "@=m a=3 b=3")];
        let changes = compare(&calls, &[], &state("@=m a=3 b=3"));
        let fates: Vec<_> = changes.iter().map(|it| it.fate).collect();
        assert_eq!(fates, [RefAction::Undo, RefAction::Conflict]);
    }

    #[test]
    fn stashes_come_back_in_their_places_around_newer_ones() {
        let now = "@=m $b=. $ours=. $new=.";
        let changes = changes("@=m $a=. $b=. $d=. $c=.", "@=m $b=. $ours=.", now);
        let list = stashes_after(&Vec::from_iter(&changes), &state(now));
        assert_eq!(list, ["a", "b", "d", "c", "new"]);
    }
}
