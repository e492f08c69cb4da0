//! Commands that rewrite or delete what a remote has, which no snapshot can hold.

use crate::approval::shell::invocation::{Argument, Invocation};
use crate::approval::shell::options::Options;

const REWRITES: &str = "it can overwrite commits on a remote, which undo cannot bring back";
const DELETES: &str = "it deletes what a remote has, which undo cannot bring back";

/// Why `git push` with these arguments is a question, if it is one.
pub fn push_loss(arguments: &[Argument]) -> Option<&'static str> {
    let push = Options::parse(arguments, "-o --push-option --repo --receive-pack --exec");
    let has_refspec =
        |start| push.operands.iter().any(|word| word.text.starts_with(start) && word.text != ":");
    if push.has("-n --dry-run -h --help") {
        None
    } else if push.has("-f --force --mirror") || push.has_prefix("--force-w") || has_refspec('+') {
        Some(REWRITES)
    } else {
        (push.has("-d --prune") || push.has_prefix("--del") || has_refspec(':')).then_some(DELETES)
    }
}

/// Why a command of `gh` or `glab` is a question, if it is one.
pub fn forge_loss(run: &Invocation) -> Option<&'static str> {
    let options = Options::parse(run.arguments(), "-R --repo -X --method -H --header -f -F");
    match (options.operand(0), options.operand(1)) {
        _ if options.has("-h --help") => None,
        ("repo" | "release" | "gist" | "issue", "delete" | "delete-asset") => Some(DELETES),
        ("pr", "close") if options.has("-d --delete-branch") => Some(DELETES),
        ("repo", "sync") if options.has("--force") => Some(REWRITES),
        ("api", endpoint) => {
            let method = options.value("-X --method")?;
            let parts: Vec<_> = endpoint.trim_matches('/').split('/').collect();
            let is_history =
                matches!(parts[..], ["repos", _, _] | ["repos", _, _, "git" | "releases", ..]);
            (is_history && method.text.eq_ignore_ascii_case("DELETE")).then_some(DELETES)
        }
        _ => None,
    }
}
