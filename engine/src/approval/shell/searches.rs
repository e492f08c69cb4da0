//! The commands that print from files which they find by themselves, as `grep -r` does.

use std::path::PathBuf;

use super::invocation::{Argument, Invocation};
use super::options::Options;
use super::trace::Trace;
use super::{Shell, destruction};

const GREP_VALUED: &str = "-e -f -m -A -B -C -d -D --regexp --file --max-count --include --exclude --exclude-dir \
--context --after-context --before-context";
const RG_VALUED: &str = "-e -f -m -A -B -C -g -t -T -r -M -j -E -d --regexp --file --max-count --glob --iglob --type \
--type-not --replace --context --after-context --before-context --max-columns --color --sort --max-depth";
/// With one of these, a search prints no line of a file.
const NAMES_ONLY: &str = "-l -c -q --files --files-with-matches --files-without-match --name-only --count --count-matches --quiet";

/// The files that one recursive search reads.
#[derive(Debug, Default)]
pub struct Search {
    pub roots: Vec<PathBuf>,
    /// Patterns of `.gitignore` that choose files or, after `!`, leave them out.
    pub globs: Vec<String>,
    /// Ripgrep's names of the kinds of file that it is limited to.
    pub types: Vec<String>,
    pub skips_ignored: bool,
    pub skips_dotfiles: bool,
}

/// The search that a command makes, if it makes one.
pub(super) fn of(run: &Invocation, trace: &Trace, shell: &dyn Shell) -> Option<Search> {
    let mut folder = run.folder.clone();
    let (options, search) = match run.program() {
        "grep" | "egrep" | "fgrep" => {
            let options = Options::parse(run.arguments(), GREP_VALUED);
            if !options.has("-r -R --recursive --dereference-recursive") || options.has("-L") {
                return None;
            }
            let left_out = options.values("--exclude --exclude-dir");
            let globs = texts(options.values("--include"))
                .chain(texts(left_out).map(|it| format!("!{}", it.trim_start_matches("./"))))
                .collect();
            (options, Search { globs, ..Search::default() })
        }
        "rg" => {
            let options = Options::parse(run.arguments(), RG_VALUED);
            let search = Search {
                globs: texts(options.values("-g --glob --iglob")).collect(),
                types: texts(options.values("-t --type")).collect(),
                skips_ignored: !options.has("-u") && !options.has_prefix("--no-ignore"),
                skips_dotfiles: options.count("-u") < 2 && !options.has("-. --hidden"),
                ..Search::default()
            };
            (options, search)
        }
        "git" => {
            let (own, rest) = Options::leading(run.arguments(), "-C -c");
            let (_, rest) = rest.split_first().filter(|(verb, _)| verb.text == "grep")?;
            folder = own.values("-C").fold(folder, |folder, next| next.path(folder.as_deref()));
            let mut options = Options::parse(rest, GREP_VALUED);
            let patterns = usize::from(!options.has("-e -f")).min(options.operands.len());
            let filters = options.operands.extract_if(patterns.., |it| pathspec_glob(it).is_some());
            let globs = filters.filter_map(|it| pathspec_glob(&it)).collect();
            let skips_ignored = !options.has("--no-index --no-exclude-standard");
            (options, Search { globs, skips_ignored, ..Search::default() })
        }
        _ => return None,
    };
    let has_pattern = options.has("-e -f --regexp --file");
    let roots = match options.operands.get(usize::from(!has_pattern)..)? {
        // Ripgrep then searches its input.
        [] if run.program() == "rg" && run.input != Argument::unknown() => return None,
        [] => folder.into_iter().collect(),
        named => destruction::expanded(named, &Invocation { folder, ..run.clone() }, trace, shell),
    };
    (!options.has(NAMES_ONLY)).then_some(Search { roots, ..search })
}

/// The glob for an operand of `git grep` that is no plain path, since it has a wildcard or leaves files out.
fn pathspec_glob(Argument { text, .. }: &Argument) -> Option<String> {
    match [":!", ":^", ":(exclude)"].iter().find_map(|magic| text.strip_prefix(magic)) {
        Some(left_out) => Some(format!("!{left_out}")),
        None => text.contains('*').then(|| text.trim_start_matches(':').to_owned()),
    }
}

fn texts<'a>(values: impl Iterator<Item = &'a Argument>) -> impl Iterator<Item = String> {
    values.flat_map(Argument::alternatives).map(|value| value.text)
}
