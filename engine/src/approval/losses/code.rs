//! The paths that Python or JavaScript code deletes or writes over by name, as in `shutil.rmtree("data")`.
//!
//! The code is not parsed. A plain string that is the whole first argument of a well-known function is known to be
//! destroyed. Any other path outside the workspace may be, so it is saved if it is small, and is never a question.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Action, Target, with_destruction};
use crate::approval::ToolApprovalDecision;
use crate::approval::paths::{Places, normalized};

/// Code that has none of these is taken only to read the paths that it mentions.
const CHANGING_WORDS: &[&str] = &[
    "write", "'w", "\"w", "rmtree", "rmSync", "rm ", "mv ", "cp ", "sed -i", "unlink", "remove",
    "rename", "shutil.", "dump(", "save(", ".to_",
];

/// Code mentions these to run a program or to read the machine's state.
const SYSTEM_FOLDERS: &[&str] = &["/proc", "/sys", "/dev", "/usr", "/bin"];

/// What cells amount to, when their relative paths start in `folder`.
pub fn judge_code(code: &str, folder: &Path, places: &dyn Places) -> ToolApprovalDecision {
    with_destruction(
        ToolApprovalDecision::default(),
        &literal_targets(code, folder, places),
        places,
    )
}

/// The paths that the code names in well-known calls, with what each call does to them.
pub fn literal_targets(code: &str, folder: &Path, places: &dyn Places) -> Vec<Target> {
    // After a change of folder, nobody can tell where a relative path leads.
    let folder = Some(folder).filter(|_| !code.contains("chdir("));
    let target_at = |(at, _)| {
        let (before, after) = code.split_at(at);
        let (text, rest) = string_literal(&after[1..])?;
        let function = last_name(before);
        if function == "expanduser" {
            let outer = last_name(before.trim_end_matches(is_name_part).strip_suffix('(')?);
            let path = Path::new(places.variable("HOME")?).join(text.strip_prefix("~/")?);
            return Some(action_of(outer, rest.strip_prefix(')')?)?.on(path));
        }
        let path = if text.starts_with('/') { PathBuf::from(text) } else { folder?.join(text) };
        let is_of_os = before.ends_with("os.remove");
        Some(if is_of_os { Action::Unlink } else { action_of(function, rest)? }.on(path))
    };
    let mut targets: Vec<_> = code.match_indices('(').filter_map(target_at).collect();
    if CHANGING_WORDS.iter().any(|word| code.contains(word)) {
        let action = if code.contains("rmtree") || code.contains("rm -r") {
            Action::Move
        } else {
            Action::Append
        };
        targets
            .extend(mentioned_paths(code, folder, places).into_iter().map(|path| action.on(path)));
    }
    targets
}

/// The paths outside the workspace that `code` spells out, as in `path = "~/notes.md"` or `Path.home() / ".bashrc"`.
fn mentioned_paths(code: &str, folder: Option<&Path>, places: &dyn Places) -> BTreeSet<PathBuf> {
    let home = places.variable("HOME").map(Path::new);
    let spelled = code.split(|letter: char| letter.is_whitespace() || "\"'`;".contains(letter));
    let spelled = spelled.filter_map(|word| match word.split_once('/')? {
        ("", _) => Some(PathBuf::from(word)),
        ("~" | "$HOME", rest) => Some(home?.join(rest)),
        ("..", _) => Some(folder?.join(word)),
        _ => None,
    });
    let joined = ["home()", "homedir()"].into_iter().flat_map(|call| code.split(call).skip(1));
    let joined = joined.filter_map(|mut rest| {
        let mut path = home?.to_owned();
        while let Some(quoted) = rest.trim_start_matches([' ', '/', ',']).strip_prefix(['"', '\''])
        {
            let (part, after) = quoted.split_once(['"', '\''])?;
            path.push(part);
            rest = after;
        }
        Some(path)
    });
    let is_elsewhere = |path: &PathBuf| {
        let workspace = places.workspace();
        let is_gits = path.iter().any(|part| part.as_encoded_bytes().ends_with(b".git"));
        let is_around_the_user = workspace.starts_with(path) || Some(path.as_path()) == home;
        let is_systems = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
        !(path.starts_with(workspace)
            || is_around_the_user
            || is_gits
            || is_systems
            || places.is_omps_own(path))
    };
    spelled.chain(joined).map(|path| normalized(&path)).filter(is_elsewhere).collect()
}

/// What a call of `function` does to its first argument. `rest` is the code after that argument.
fn action_of(function: &str, rest: &str) -> Option<Action> {
    let method = rest.strip_prefix(").").and_then(|rest| rest.split('(').next());
    let mode = || Some(string_literal(rest.strip_prefix(',')?)?.0);
    match (function, method) {
        ("rmtree" | "rmSync" | "rm", _) => Some(Action::remove_all()),
        ("unlink" | "unlinkSync", _) | ("Path", Some("unlink")) => Some(Action::Unlink),
        ("writeFile" | "writeFileSync" | "truncate", _)
        | ("Path", Some("write_text" | "write_bytes")) => Some(Action::Overwrite),
        ("open", _) if mode()?.contains(['w', '+']) => Some(Action::Overwrite),
        ("open", _) if mode()?.contains('a') => Some(Action::Append),
        _ => None,
    }
}

fn is_name_part(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '.'
}

/// `rmtree`, of code that ends in `shutil.rmtree`.
fn last_name(code: &str) -> &str {
    code.rsplit(|letter| letter == '.' || !is_name_part(letter)).next().unwrap_or_default()
}

/// The string that `code` starts with, if it is a whole argument, and the code after it.
fn string_literal(code: &str) -> Option<(&str, &str)> {
    let code = code.trim_start();
    let quote = code.chars().next().filter(|letter| matches!(letter, '"' | '\''))?;
    let (text, rest) = code[1..].split_once(quote)?;
    let rest = rest.trim_start();
    (!text.is_empty() && !text.contains(['\\', '\n']) && rest.starts_with([',', ')']))
        .then_some((text, rest))
}
