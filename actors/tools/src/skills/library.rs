//! Skills, rules and commands, read from their folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::Glob;
use omp_engine::output::one_line;
use omp_host::Config;

use super::settings::{IGNORED_SKILLS, RULES, SKILLS};
use super::{Document, Owner};

const MAX_OF_A_KIND: usize = 500;
/// Of folders within a kind's folder, which also ends a loop of links.
const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 2000;
const NAME_CHARACTERS: usize = 100;

/// The file of a skill, a rule or a command.
#[derive(Clone, Debug)]
pub struct Definition {
    pub path: PathBuf,
    pub owner: Owner,
    pub document: Document,
}

impl Definition {
    /// Its `description` or, without one, its first line.
    pub fn about(&self, max_characters: usize) -> String {
        let first = self.document.body.lines().next().unwrap_or_default().trim_start_matches('#');
        one_line(self.document.text("description").as_deref().unwrap_or(first), max_characters)
    }

    /// The files that a rule is about.
    pub fn globs(&self) -> Option<Vec<String>> {
        let mut lists = ["globs", "paths"].into_iter().filter_map(|key| self.document.list(key));
        lists.find(|list| !list.is_empty())
    }
}

/// The definitions of one kind, by name. A file that cannot be used is left out, and named in `warnings`.
#[derive(Debug, Default)]
pub struct Library {
    pub found: BTreeMap<String, Definition>,
    /// Each with the name that its file would have had.
    pub warnings: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// `<name>/SKILL.md`.
    Skills,
    /// `<name>.md`.
    Files,
}

impl Library {
    pub fn of_skills(config: &Config) -> Self {
        if !config.get(&SKILLS) {
            return Self::default();
        }
        let mut skills = Self::load(config, &["skills"], Layout::Skills);
        for pattern in config.get(&IGNORED_SKILLS) {
            let Ok(glob) = Glob::new(&pattern.to_lowercase()) else {
                let warning = format!("`{pattern}` in `{}` is not a glob", IGNORED_SKILLS.key);
                skills.warnings.push((String::new(), warning));
                continue;
            };
            let ignored = glob.compile_matcher();
            skills.found.retain(|name, _| !ignored.is_match(name));
            skills.warnings.retain(|(name, _)| !ignored.is_match(name));
        }
        skills
    }

    pub fn of_rules(config: &Config) -> Self {
        let kinds: &[_] = if config.get(&RULES) { &["rules"] } else { &[] };
        Self::load(config, kinds, Layout::Files)
    }

    pub fn of_commands(config: &Config) -> Self {
        Self::load(config, &["commands", "prompts"], Layout::Files)
    }

    /// The file that `skill://name`, `skill://name/path` or `rule://name` stands for.
    pub fn locate(address: &str, config: &Config) -> Option<PathBuf> {
        let (library, rest) = match address.split_once("://")? {
            ("skill", rest) => (Self::of_skills(config), rest),
            ("rule", rest) => (Self::of_rules(config), rest),
            _ => return None,
        };
        let (name, beside) = rest.split_once('/').unwrap_or((rest, ""));
        let path = &library.found.get(&name.to_lowercase())?.path;
        Some(if beside.is_empty() { path.clone() } else { path.with_file_name(beside) })
    }

    fn load(config: &Config, kinds: &[&str], layout: Layout) -> Self {
        let mut walk = Walk {
            layout,
            files: Vec::new(),
            folders_left: MAX_FOLDERS,
            unvisited: None,
            too_deep: None,
        };
        for root in super::roots(config) {
            for kind in kinds {
                walk.visit(&root.join(kind), &[]);
            }
        }
        let mut library = Self::default();
        let beyond = match walk.files.get(MAX_OF_A_KIND) {
            Some((_, path)) => Some((format!("{MAX_OF_A_KIND} {}", kinds[0]), path)),
            None => walk
                .unvisited
                .as_ref()
                .map(|path| (format!("{MAX_FOLDERS} folders of {}", kinds[0]), path)),
        };
        if let Some((limit, path)) = beyond {
            let warning = format!(
                "there are over {limit}, so those from `{}` on are left out",
                path.display()
            );
            library.warnings.push((String::new(), warning));
        }
        if let Some(path) = &walk.too_deep {
            let warning =
                format!("`{}` is over {MAX_DEPTH} folders deep, so it is left out", path.display());
            library.warnings.push((String::new(), warning));
        }
        for (name, path) in walk.files.into_iter().take(MAX_OF_A_KIND) {
            let name = command_name(&name);
            match read(path, config) {
                Ok(definition) => {
                    let own = definition.document.text("name").filter(|_| layout == Layout::Skills);
                    let name = own.map_or(name, |own| command_name(&own));
                    // A broken file is not stood in for by another of its name, which would say something else.
                    if library.warnings.iter().all(|(broken, _)| *broken != name) {
                        library.found.entry(name).or_insert(definition);
                    }
                }
                Err(_) if library.found.contains_key(&name) => {}
                Err(warning) => library.warnings.push((name, warning)),
            }
        }
        library
    }
}

fn read(path: PathBuf, config: &Config) -> Result<Definition, String> {
    let owner = Owner::of(&path, config);
    owner.admit(&path, config)?;
    let document = Document::read(&path).map_err(|error| error.with_hint())?;
    if document.body.is_empty() {
        return Err(format!(
            "`{}` has no text for the model; write it, or remove the file",
            path.display()
        ));
    }
    Ok(Definition { path, owner, document })
}

/// A name made fit to be typed after `/`.
fn command_name(name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_:".contains(c);
    let letters = name.chars().take(NAME_CHARACTERS).map(|c| if is_plain(c) { c } else { '-' });
    letters.collect::<String>().to_lowercase()
}

struct Walk {
    layout: Layout,
    /// With their names, the weightiest first.
    files: Vec<(String, PathBuf)>,
    folders_left: usize,
    /// The first folder past that limit.
    unvisited: Option<PathBuf>,
    /// The first folder of rules or commands past [`MAX_DEPTH`]. Among skills, such folders hold other things.
    too_deep: Option<PathBuf>,
}

impl Walk {
    /// `within` names the folders between the kind's own and this one.
    fn visit(&mut self, folder: &Path, within: &[&str]) {
        let Some(left) = self.folders_left.checked_sub(1) else {
            self.unvisited.get_or_insert_with(|| folder.to_owned());
            return;
        };
        self.folders_left = left;
        let names = super::visible_names(folder).unwrap_or_default();
        if self.layout == Layout::Skills
            && let Some(name) = within.last()
            && let Some(file) = names.iter().find(|file| file.eq_ignore_ascii_case("SKILL.md"))
        {
            return self.files.push(((*name).to_owned(), folder.join(file)));
        }
        for name in &names {
            let path = folder.join(name);
            let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
            let is_markdown = matches!(&*extension.to_lowercase(), "md" | "mdc");
            if self.layout == Layout::Files && is_markdown && !path.is_dir() {
                self.files.push(([within, &[stem]].concat().join(":"), path));
            } else if within.len() < MAX_DEPTH && path.is_dir() {
                self.visit(&path, &[within, &[name]].concat());
            } else if self.layout == Layout::Files && path.is_dir() {
                self.too_deep.get_or_insert(path);
            }
        }
    }
}
