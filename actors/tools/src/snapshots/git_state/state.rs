//! Git's state at one moment, as plain data, and its form in a snapshot.

use std::collections::BTreeMap;

use bstr::{BStr, BString, ByteSlice, ByteVec};

/// Starts the value of a `HEAD` that names a branch.
pub const SYMBOLIC: &str = "ref: ";

/// One thing that can change, and be put back, by itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    /// Its value is [`SYMBOLIC`] and a branch, or a commit.
    Head,
    /// A branch or a tag, by its full name. Its value is an object.
    Ref(BString),
    /// An entry of the stash list, by its commit. Its value is its message.
    Stash(BString),
    /// A path in the index. Its value has a line for each stage, as `git ls-files -t --stage` starts it.
    Staged(BString),
    /// A file in which git keeps an unfinished merge, rebase or the like. Its value is the file's bytes.
    OperationFile(BString),
    /// The same, for what a reftable repository keeps as a ref. Its value is a commit.
    OperationRef(BString),
}

impl Item {
    pub fn is_operation(&self) -> bool {
        matches!(self, Self::OperationFile(_) | Self::OperationRef(_))
    }

    /// The objects that must exist for it to have this value.
    pub fn objects<'a>(&'a self, value: &'a BStr) -> Vec<&'a BStr> {
        match self {
            Self::Head if value.starts_with_str(SYMBOLIC) => Vec::new(),
            Self::Head | Self::Ref(_) | Self::OperationRef(_) => vec![value],
            Self::Stash(commit) => vec![commit.as_bstr()],
            Self::Staged(_) => {
                // A submodule's commit is in another repository.
                let stages = value.lines().filter(|stage| !stage.contains_str(" 160000 "));
                stages.filter_map(|stage| stage.fields().nth(2)).map(BStr::new).collect()
            }
            Self::OperationFile(_) => Vec::new(),
        }
    }

    fn stored(&self) -> (u8, &[u8]) {
        match self {
            Self::Head => (b'H', b""),
            Self::Ref(name) => (b'R', name),
            Self::Stash(commit) => (b'S', commit),
            Self::Staged(path) => (b'I', path),
            Self::OperationFile(path) => (b'F', path),
            Self::OperationRef(name) => (b'O', name),
        }
    }

    fn from_stored(letter: u8, name: BString) -> Option<Self> {
        Some(match letter {
            b'H' => Self::Head,
            b'R' => Self::Ref(name),
            b'S' => Self::Stash(name),
            b'I' => Self::Staged(name),
            b'F' => Self::OperationFile(name),
            b'O' => Self::OperationRef(name),
            _ => return None,
        })
    }
}

/// What a repository holds besides its objects and its settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GitState {
    pub items: BTreeMap<Item, BString>,
    /// The commits of the stash list, oldest first.
    pub stashes: Vec<BString>,
}

impl GitState {
    pub fn get(&self, item: &Item) -> Option<&BString> {
        self.items.get(item)
    }

    /// The commit that is checked out. A new repository has none.
    pub fn head_commit(&self) -> Option<&BString> {
        let head = self.get(&Item::Head)?;
        branch_of(head).map_or(Some(head), |branch| self.get(&branch))
    }

    /// The objects that `HEAD`, the branches, the tags and the stashes name.
    pub fn tips(&self) -> impl Iterator<Item = &BStr> {
        let named = self.items.iter().filter(|(item, _)| !matches!(item, Item::Staged(_)));
        named.flat_map(|(item, value)| item.objects(value.as_bstr()))
    }

    /// The items whose values differ between the two.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Item> {
        let changed = self.items.iter().filter(|(item, value)| other.get(item) != Some(value));
        let added = other.items.keys().filter(|item| !self.items.contains_key(item));
        changed.map(|(item, _)| item).chain(added)
    }

    /// For each item a letter, its name, NUL, the length of its value, a colon and the value. Stashes are last, in order.
    pub fn to_bytes(&self) -> Vec<u8> {
        let stashes: Vec<_> = self.stashes.iter().cloned().map(Item::Stash).collect();
        let others = self.items.iter().filter(|(item, _)| !matches!(item, Item::Stash(_)));
        let stashes = stashes.iter().filter_map(|item| self.items.get_key_value(item));
        let mut bytes = Vec::new();
        for (item, value) in others.chain(stashes) {
            let (letter, name) = item.stored();
            bytes.push(letter);
            bytes.push_str(name);
            bytes.push_str(format!("\0{}:", value.len()));
            bytes.push_str(value);
        }
        bytes
    }

    /// `None` if the bytes are not those of a state.
    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut state = Self::default();
        while let Some((letter, rest)) = bytes.split_first() {
            let (name, rest) = rest.split_once_str("\0")?;
            let (length, rest) = rest.split_once_str(":")?;
            let (value, rest) = rest.split_at_checked(length.to_str().ok()?.parse().ok()?)?;
            state.add(Item::from_stored(*letter, name.into())?, value.into());
            bytes = rest;
        }
        state.items.contains_key(&Item::Head).then_some(state)
    }

    /// Stashes must be added oldest first.
    pub fn add(&mut self, item: Item, value: BString) {
        if let Item::Stash(commit) = &item {
            self.stashes.push(commit.clone());
        }
        self.items.insert(item, value);
    }
}

/// The branch that a value of `HEAD` names. A detached one names none.
pub fn branch_of(head: &BString) -> Option<Item> {
    head.strip_prefix(SYMBOLIC.as_bytes()).map(|name| Item::Ref(name.into()))
}
