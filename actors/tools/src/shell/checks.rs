//! The tests, builds and linters in a shell line, and what the line's exit status proves about each.
//!
//! Invariant: a check is said to have passed only if the line could not have ended with 0 otherwise.

use std::path::{Component, Path, PathBuf};

use omp_engine::state::receipt::{Check, Verdict};
use tree_sitter::{Node, Parser};

use super::rewriting::{asks_to_rewrite, may_rewrite};

const MAX_DEPTH: usize = 100;

/// Programs that do nothing but check.
pub(super) const CHECKERS: &str = "pytest py.test unittest doctest mypy pyright tox nox flake8 pylint jest vitest mocha \
    ava tsc eslint rspec rubocop phpunit phpstan ctest golangci-lint staticcheck gotestsum shellcheck bats";
/// Programs that check if their subcommand or target is one of [`GOALS`].
const RUNNERS: &str = "cargo go npm pnpm yarn bun deno node make gmake ninja cmake just mise task rake mvn mvnw gradle \
                       gradlew dotnet swift mix zig bazel dart flutter ruff biome playwright composer sbt cabal stack \
                       black prettier rustfmt";
const GOALS: &str = "test tests check lint build clippy vet nextest typecheck verify analyze spec";
/// Words that stand before the program that does the work.
const LAUNCHERS: &str =
    "env time timeout nice npx bunx uvx uv poetry pipenv pdm hatch bundle run exec python bash sh";
/// Options with which a checker checks nothing.
const NO_CHECK: &str = "--help -h --version -V --no-run --collect-only --list --dry-run --init";

/// Programs that may follow a check without changing the files that it saw.
const READERS: &str =
    "echo printf true false cat head tail grep rg wc sort uniq cut tr tee ls sleep";

/// The checks of one line, in order.
#[derive(Default)]
pub struct Checks {
    /// Those that some other command follows, which may change files.
    pub early: Vec<Check>,
    /// Those that saw the files as the line left them.
    pub last: Vec<Check>,
}

/// The checks in a line that started in `folder` and ended with this verdict.
pub fn checks_in(line: &str, folder: &Path, session_folder: &Path, verdict: Verdict) -> Checks {
    let finder = Finder::search(line, folder);
    let mut all = Checks::default();
    for (number, Found { command, folder, decides }) in finder.found.into_iter().enumerate() {
        // A failed chain may not have come as far as the later command, and is kept in one piece.
        let is_early = number < finder.early && !(decides && verdict == Verdict::Failed);
        let checks = if is_early { &mut all.early } else { &mut all.last };
        let folder = folder.strip_prefix(session_folder).unwrap_or(&folder);
        let folder = folder.to_string_lossy().into_owned();
        let is_hidden = !decides && matches!(verdict, Verdict::Passed | Verdict::Failed);
        let verdict = if is_hidden { Verdict::Hidden } else { verdict };
        match checks.last_mut() {
            // The status of a chain does not tell which of its checks failed.
            Some(last) if verdict == Verdict::Failed && last.verdict == verdict => {
                last.command = format!("{} && {command}", last.command);
            }
            _ => checks.push(Check { command, folder, verdict }),
        }
    }
    all
}

/// Whether a line runs checks, and nothing that is meant to change a source file.
pub fn only_checks(line: &str) -> bool {
    let finder = Finder::search(line, Path::new(""));
    !finder.found.is_empty() && !finder.may_edit
}

struct Found {
    command: String,
    folder: PathBuf,
    /// The line ends with 0 only if this command does.
    decides: bool,
}

/// What the commands so far have done to the shell.
#[derive(Clone, Default)]
struct Shell {
    folder: PathBuf,
    has_pipefail: bool,
    /// It may have ended with 0 already, or may set its status as it ends.
    may_exit: bool,
}

struct Finder<'a> {
    line: &'a str,
    shell: Shell,
    found: Vec<Found>,
    /// How many of those came before the last command that may change files.
    early: usize,
    /// Some part of the line may be meant to change files.
    may_edit: bool,
}

impl<'a> Finder<'a> {
    fn search(line: &'a str, folder: &Path) -> Self {
        let shell = Shell { folder: folder.to_owned(), ..Shell::default() };
        let mut finder = Self { line, shell, found: Vec::new(), early: 0, may_edit: false };
        let mut parser = Parser::new();
        let ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into());
        if let Some(tree) = ready.ok().and_then(|()| parser.parse(line, None)) {
            finder.visit(tree.root_node(), !tree.root_node().has_error(), 0);
        }
        finder
    }

    fn text(&self, node: Node) -> &'a str {
        self.line.get(node.byte_range()).unwrap_or_default()
    }

    /// `decides` is whether the line ends with 0 only if this node does.
    fn visit(&mut self, node: Node, decides: bool, depth: usize) {
        let all: Vec<_> = node.children(&mut node.walk()).collect();
        let has = |kind: &str| all.iter().any(|child| child.kind() == kind);
        let parts: Vec<_> =
            all.iter().filter(|it| it.is_named() && it.kind() != "comment").collect();
        match node.kind() {
            _ if depth > MAX_DEPTH => return,
            "function_definition" => return,
            "command" => self.command(node, decides),
            "variable_assignment" => self.may_edit |= asks_to_rewrite(self.text(node)),
            "file_redirect" => {
                let target = node.child_by_field_name("destination").map_or("", |it| self.text(it));
                let is_aside = target.starts_with("/dev/") || target.starts_with("/tmp/");
                self.may_edit |= !is_aside && target.parse::<u8>().is_err();
            }
            _ => {}
        }
        let outer = matches!(node.kind(), "subshell" | "command_substitution");
        let outer = outer.then(|| self.shell.clone());
        for (number, part) in parts.iter().enumerate() {
            let is_last = number + 1 == parts.len();
            let passes_on = match node.kind() {
                "program" | "subshell" | "compound_statement" => {
                    is_last && part.next_sibling().is_none_or(|next| next.kind() != "&")
                }
                "list" => has("&&"),
                "pipeline" => is_last || self.shell.has_pipefail,
                // The grammar hangs the rest of the line on a here-document.
                "redirected_statement" => number == 0 && !has("heredoc_redirect"),
                _ => false,
            };
            self.visit(**part, decides && passes_on, depth + 1);
        }
        if let Some(outer) = outer {
            self.shell = outer;
        }
    }

    fn command(&mut self, node: Node, decides: bool) {
        let mut cursor = node.walk();
        let arguments = node.children_by_field_name("argument", &mut cursor);
        let words = node.child_by_field_name("name").into_iter().chain(arguments);
        let words: Vec<_> = words.map(|word| self.text(word).trim_matches(['"', '\''])).collect();
        match words[..] {
            ["cd", folder] => {
                for part in Path::new(folder).components() {
                    match part {
                        Component::CurDir => {}
                        Component::ParentDir => _ = self.shell.folder.pop(),
                        part => self.shell.folder.push(part),
                    }
                }
            }
            ["set", .., option, "pipefail"] => self.shell.has_pipefail = option.starts_with('-'),
            ["exit", status] if status.parse::<u8>().is_ok_and(|status| status > 0) => {}
            ["exit" | "exec" | "trap", ..] => self.shell.may_exit = true,
            _ if is_check(&words) => {
                self.may_edit |=
                    words.iter().any(|word| asks_to_rewrite(word)) || may_rewrite(launched(&words));
                self.found.push(Found {
                    command: self.text(node).to_owned(),
                    folder: self.shell.folder.clone(),
                    decides: decides && !self.shell.may_exit,
                });
            }
            [program, ..] if is_among(READERS, program) => self.may_edit |= program == "tee",
            _ => (self.early, self.may_edit) = (self.found.len(), true),
        }
    }
}

pub(super) fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// A program's name, without its folder.
pub(super) fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// A command from the program that does the work on, without its launchers.
fn launched<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    // A launcher's own words are options, variables and numbers.
    let is_launcher = |word: &&&str| {
        let name = program_name(word).trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        is_among(LAUNCHERS, name)
            || word.contains('=')
            || word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
    };
    &words[words.iter().take_while(is_launcher).count()..]
}

fn is_check(words: &[&str]) -> bool {
    let Some((program, arguments)) = launched(words).split_first() else { return false };
    let name = program_name(program);
    if arguments.iter().any(|word| is_among(NO_CHECK, word)) {
        return false;
    }
    if !is_among(RUNNERS, name) {
        return is_among(CHECKERS, name) || is_test_script(program);
    }
    if arguments.iter().any(|word| is_among("--check --test --build", word)) {
        return true;
    }
    let is_operand = |word: &&&str| {
        let is_script_runner = is_among("run exec", word) && !is_among("cargo go", name);
        !word.starts_with(['-', '+']) && !word.contains('=') && !is_script_runner
    };
    match arguments.iter().find(is_operand) {
        Some(goal) => {
            let first_word = goal.split([':', '-', '_']).next().unwrap_or_default();
            is_among(GOALS, first_word) || is_among(CHECKERS, goal) || is_test_script(goal)
        }
        None => is_among("make gmake ninja", name),
    }
}

/// Whether it is a file such as `test_calc.py` or `./run-tests.sh`.
fn is_test_script(path: &str) -> bool {
    let name = program_name(path);
    let is_script = name.contains('.') || path.starts_with("./");
    is_script && name.split(['.', '-', '_']).any(|word| is_among("test tests check lint", word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(line: &str, verdict: Verdict) -> Vec<String> {
        let checks = checks_in(line, "/p".as_ref(), "/p".as_ref(), verdict);
        let checks = checks.early.iter().chain(&checks.last);
        checks.map(|check| format!("{}: {:?}", check.name(), check.verdict)).collect()
    }

    #[test]
    fn a_check_passes_where_the_status_of_the_line_is_its_own() {
        for line in [
            "cargo test",
            "cargo test 2>&1 # all",
            "cd /p && cargo test >log && echo fine",
            "cd . || exit 1\ntouch a; (cargo test)",
            "set -euo pipefail; cargo test 2>&1 | tail -3",
        ] {
            assert_eq!(found(line, Verdict::Passed), ["cargo test: Passed"], "{line}");
        }
    }

    #[test]
    fn a_check_whose_status_another_command_hides_neither_passes_nor_fails() {
        for line in [
            "cargo test | tail",
            "cd /p && cargo test 2>&1 | grep FAILED",
            "cargo test || true",
            "true || cargo test",
            "cargo test; echo done",
            "cargo test &",
            "! cargo test",
            "echo $(cargo test)",
            "if true; then cargo test; fi",
            "[ -f a ] || exit 0; cargo test",
            "(set -o pipefail); cargo test | tail",
        ] {
            for verdict in [Verdict::Passed, Verdict::Failed] {
                assert_eq!(found(line, verdict), ["cargo test: Hidden"], "{line}");
            }
        }
    }

    #[test]
    fn a_chain_passes_check_by_check_and_fails_as_one() {
        let line = "cd web && tsc && npm test";
        assert_eq!(
            found(line, Verdict::Passed),
            ["tsc (in web): Passed", "npm test (in web): Passed"]
        );
        assert_eq!(found(line, Verdict::Failed), ["tsc && npm test (in web): Failed"]);
    }

    #[test]
    fn a_line_that_only_checks_is_told_from_one_that_may_edit() {
        let checking = "cd web && npm test 2>&1 | tail;make test >/dev/null;CI=1 pytest -k test_update;cargo build;\
                        npx tsc --noEmit;yarn eslint .;black --check .;sh run-tests.sh;ruff check";
        for line in checking.split(';') {
            assert!(only_checks(line), "{line}");
        }
        let editing = "cargo fmt && cargo test;ruff check --fix;npm run lint:fix;jest -u;pytest > out.txt;\
                       pytest | tee out.txt;./generate;make;npm run lint;npm run build;./lint.sh;npx tsc;\
                       black test_a.py;rubocop -A;biome check --apply;UPDATE_EXPECT=1 cargo test;\
                       env INSTA_UPDATE=always cargo test;export BLESS=1 && cargo test;pytest --force-regen";
        for line in editing.split(';') {
            assert!(!only_checks(line), "{line}");
        }
    }

    #[test]
    fn checks_are_told_from_other_commands() {
        let checks = "python3 -m pytest -q;uv run mypy .;timeout 60 go test ./...;npm run test:unit;make -j4;\
                      CI=1 npx vitest;cargo +nightly fmt --check;python test_calc.py;./gradlew build;node --test";
        for line in checks.split(';') {
            assert_eq!(found(line, Verdict::Passed).len(), 1, "{line}");
        }
        let others = "test -f a;cat test_calc.py;npm install jest;cargo run test;pytest --version;make clean;\
                      echo cargo test;python app.py;git checkout test;pip install pytest";
        for line in others.split(';') {
            assert_eq!(found(line, Verdict::Passed), [""; 0], "{line}");
        }
    }
}
