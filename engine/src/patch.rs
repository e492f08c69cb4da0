//! The lines at which a patch names its files. The parser of the rest lives beside the `apply_patch` tool.

pub const ADD: &str = "*** Add File:";
pub const DELETE: &str = "*** Delete File:";
pub const UPDATE: &str = "*** Update File:";

/// The files that a patch names, though it may still be arriving.
pub fn paths(text: &str) -> impl Iterator<Item = &str> {
    let path = |line| [ADD, DELETE, UPDATE].iter().find_map(|it| str::strip_prefix(line, it));
    text.lines().filter_map(path).map(str::trim)
}
