//! The lines of an undo's preview that are about git.

use bstr::{BString, ByteSlice};

use super::compare::{Change, RefAction};
use super::state::{GitState, Item, branch_of};

/// How much of an object's id is shown.
const SHORT_ID: usize = 7;

/// One line of the preview. All entries of the index that fare alike share one, as do the files of an operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitRow {
    /// Such as `branch main`.
    pub name: String,
    verb: &'static str,
    remark: String,
    /// Absent if what changed is not known.
    fate: Option<RefAction>,
}

impl GitRow {
    pub fn is_undone(&self) -> bool {
        self.fate == Some(RefAction::Undo)
    }

    /// Whether only force would undo it.
    pub fn is_disputed(&self) -> bool {
        matches!(self.fate, Some(RefAction::Conflict | RefAction::Unsure))
    }

    /// What happens, and the name with what more there is to say.
    pub fn describe(&self) -> (&'static str, String) {
        (self.verb, format!("{}  {}", self.name, self.remark).trim_end().to_owned())
    }
}

pub fn rows(changes: &[Change], now: &GitState, has_gap: bool) -> Vec<GitRow> {
    let mut rows: Vec<GitRow> = Vec::new();
    for change in changes {
        let row = row(change, now);
        let is_shared = matches!(change.item, Item::Staged(_)) || change.item.is_operation();
        if !is_shared || !rows.iter().rev().any(|it| it.name == row.name && it.fate == row.fate) {
            rows.push(row);
        }
    }
    if has_gap {
        let (name, remark) = ("git's state".into(), "git could not read the repository".into());
        rows.push(GitRow { name, verb: "not covered", remark, fate: None });
    }
    rows.sort_by_key(|row| !row.is_undone());
    rows
}

fn row(change: &Change, now: &GitState) -> GitRow {
    let (wanted, present) = (change.wanted(), now.get(&change.item));
    let (verb, remark) = match change.fate {
        RefAction::Undo => return undoing(change, wanted, present),
        RefAction::Conflict => ("conflict", "changed since, so it is left alone"),
        RefAction::Unsure => ("unsure", "may be somebody else's change, so it is left alone"),
        RefAction::Pushed => ("keep", "its new commits have been pushed"),
        RefAction::InOtherWorktree => ("keep", "another worktree has that branch checked out"),
        RefAction::HoldsWork => ("keep", "it may hold work that is not put back"),
        RefAction::FollowsHead => ("keep", "it goes with the commit that stays checked out"),
        RefAction::Gone => ("not covered", "what it pointed to has been deleted"),
    };
    let name = name(&change.item, wanted.or(present));
    GitRow { name, verb, remark: remark.into(), fate: Some(change.fate) }
}

fn undoing(change: &Change, wanted: Option<&BString>, present: Option<&BString>) -> GitRow {
    let (verb, remark) = match (&change.item, wanted, present) {
        (Item::Staged(_), ..) => ("restore", String::new()),
        (Item::Head | Item::Ref(_), Some(wanted), Some(present)) => {
            ("restore", format!("from {} to {}", target(present), target(wanted)))
        }
        (Item::Ref(_), Some(object), None) => ("bring back", format!("at {}", target(object))),
        (Item::Ref(_), None, Some(object)) => ("delete", format!("at {}", target(object))),
        (_, None, _) => ("delete", String::new()),
        (_, _, None) => ("bring back", String::new()),
        _ => ("restore", String::new()),
    };
    GitRow {
        name: name(&change.item, wanted.or(present)),
        verb,
        remark,
        fate: Some(RefAction::Undo),
    }
}

fn name(item: &Item, value: Option<&BString>) -> String {
    match item {
        Item::Head => "HEAD".into(),
        Item::Ref(name) if name.starts_with(b"refs/tags/") => format!("tag {}", short_name(name)),
        Item::Ref(name) => format!("branch {}", short_name(name)),
        Item::Stash(commit) => format!("stash \"{}\"", value.unwrap_or(commit)),
        Item::Staged(_) => "git's index".into(),
        Item::OperationFile(_) | Item::OperationRef(_) => "git's unfinished merge or rebase".into(),
    }
}

/// A branch's name, or the start of an object's id.
fn target(value: &BString) -> String {
    match branch_of(value) {
        Some(Item::Ref(name)) => short_name(&name),
        _ => value.chars().take(SHORT_ID).collect(),
    }
}

fn short_name(name: &BString) -> String {
    name.splitn_str(3, "/").last().unwrap_or(name).to_str_lossy().into_owned()
}
