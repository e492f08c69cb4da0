//! What a tool says of itself to everybody but the model: frontends, exports, hooks and the rules.

pub(crate) mod format_1;

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::output::counted;
use crate::{cells, patch};

/// No more is added to a subject of this size. A template may come from an imported log.
const MAX_SUBJECT_BYTES: usize = 4096;

/// The tool through which the model calls those that requests do not declare.
pub const MORE_TOOLS: &str = "more_tools";

pub(crate) type Arguments = Map<String, Value>;

/// The profiles of tools, by name.
pub type Profiles = BTreeMap<String, Arc<ToolProfile>>;

/// What sort of work a tool does, which decides how its calls are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    /// It reads the files at its argument `paths`, or the one at `path`, perhaps from the line `offset`.
    Read,
    /// It changes the file at its argument `path`.
    Edit,
    /// Its subject is a patch, which it applies.
    Patch,
    Search,
    Fetch,
    /// Its subject is a shell command, which can go on as a job.
    Shell,
    /// Its subject is cells of code, which it runs.
    Cells,
    /// It does an `action` to the job with the number `id`.
    Jobs,
    Subagents,
    Todos,
    /// It asks the user, and prints the answers.
    Question,
    /// It prints a picture made of text.
    Diagram,
    #[default]
    #[serde(other)]
    Other,
}

/// A tool's description of itself. It is logged, and never sent to the model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolProfile {
    pub kind: ToolKind,
    /// Templates for what a call acts on, such as `{pattern} in {path}`. The first whose arguments are all given is
    /// used, or else the last. `{list.field}` is the field of a list's only item, or the count of several. With no
    /// template, the arguments are listed.
    pub subject: Vec<String>,
    /// The tool whose place it takes for some models. Policies, hooks, rules and agents that name that one mean both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// The tool that an agent's definition grants or withholds it with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub companion: Option<String>,
    /// Its names in other agents, which `--tools`, agents' definitions and calls may use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// Other names that models give its arguments, each with the name in the schema.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub argument_aliases: Vec<(String, String)>,
    /// [`crate::ToolSpec::parallel`], for a tool that requests do not declare.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub parallel: bool,
}

/// The own name of the tool that `written` means, in any letter case and with or without underscores.
pub fn tool_named<'a>(written: &str, profiles: &'a Profiles) -> Option<&'a str> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase())
    }
    let is_meant = |name: &String| letters(name).eq(letters(written));
    // A tool that takes another's place has other arguments than the one that an alias means.
    let by_alias =
        || profiles.iter().find(|(_, it)| it.family.is_none() && it.aliases.iter().any(is_meant));
    profiles.iter().find(|(name, _)| is_meant(name)).or_else(by_alias).map(|(name, _)| &**name)
}

/// The path in `path:10-40` or `path#name`, and the selection after it with its mark. That is empty if there is none.
pub fn split_selection(written: &str) -> (&str, &str) {
    let is_range = |c: char| c.is_ascii_digit() || "-, ".contains(c);
    let lines = written.rfind(':').filter(|at| {
        let ranges = &written[at + 1..];
        ranges.starts_with(|c: char| c.is_ascii_digit()) && ranges.chars().all(is_range)
    });
    let name = || written.rfind('#').filter(|at| *at > 0 && !written[*at..].contains('/'));
    written.split_at(lines.or_else(name).unwrap_or(written.len()))
}

/// What a call acts on.
pub enum Subject {
    Text(String),
    Path(String),
}

impl Subject {
    pub fn into_text(self) -> String {
        let (Self::Text(text) | Self::Path(text)) = self;
        text
    }
}

impl ToolProfile {
    /// The argument that its subject is about or, failing that, the first string among the arguments.
    pub(crate) fn main_argument(&self, arguments: &Arguments) -> String {
        let main = self.subject.last().and_then(|template| pieces(template).next()?.1);
        let values = main.and_then(|name| arguments.get(name)).into_iter();
        values.chain(arguments.values()).find_map(Value::as_str).unwrap_or_default().into()
    }

    pub fn new(kind: ToolKind, subject: &[&str], argument_aliases: &[(&str, &str)]) -> Self {
        let subject = subject.iter().map(|&template| template.into()).collect();
        let aliases = argument_aliases.iter().map(|&(alias, name)| (alias.into(), name.into()));
        Self { kind, subject, argument_aliases: aliases.collect(), ..Self::default() }
    }

    /// The names by which a hook or a rule means the tool `name`: its own, and its family's.
    pub fn names<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::once(name).chain(self.family.as_deref())
    }

    /// Gives each argument the name that it has in the schema. An alias stays if that name is taken.
    pub fn resolve_aliases(&self, arguments: &mut Arguments) {
        for (alias, name) in &self.argument_aliases {
            if !arguments.contains_key(name)
                && let Some(value) = arguments.remove(alias)
            {
                arguments.insert(name.clone(), value);
            }
        }
    }

    /// What a call with these arguments acts on. They may be incomplete. Paths within `cwd` are given from there.
    pub fn subject(&self, arguments: &Arguments, cwd: &str) -> Subject {
        let text = self.fill(arguments, cwd);
        match self.kind {
            ToolKind::Read | ToolKind::Edit => Subject::Path(text),
            ToolKind::Patch => match patch::paths(&text).collect::<Vec<_>>()[..] {
                [] => Subject::Text(String::new()),
                [only] => Subject::Path(relative(only, cwd).into()),
                ref several => Subject::Text(format!("{} files", several.len())),
            },
            ToolKind::Cells => {
                Subject::Text(match &cells::parse(&text).unwrap_or_default().cells[..] {
                    [] => String::new(),
                    [only] => only.title.clone().unwrap_or_else(|| only.language.name().into()),
                    several => format!("{} cells", several.len()),
                })
            }
            _ => Subject::Text(text),
        }
    }

    /// The files that a call with these arguments reads or changes, as it names them.
    pub fn files(&self, arguments: &Arguments) -> Vec<String> {
        let path = arguments.get("path").and_then(Value::as_str);
        let paths = arguments.get("paths").and_then(Value::as_array).into_iter().flatten();
        let paths = paths.filter_map(Value::as_str).map(|written| split_selection(written).0);
        match self.kind {
            ToolKind::Read | ToolKind::Edit => {
                path.into_iter().chain(paths).map(Into::into).collect()
            }
            ToolKind::Patch => patch::paths(&self.fill(arguments, "")).map(Into::into).collect(),
            _ => Vec::new(),
        }
    }

    /// The subject's template with the arguments in their places: for a patch, a command or cells, their whole text.
    pub fn fill(&self, arguments: &Arguments, cwd: &str) -> String {
        let is_given = |name: &str| match argument(name, arguments, cwd) {
            text if name == "path" => !["", ".", cwd].contains(&text.as_str()),
            text => !text.is_empty(),
        };
        let fits = |template: &&String| pieces(template).filter_map(|(_, name)| name).all(is_given);
        let Some(template) = self.subject.iter().find(fits).or(self.subject.last()) else {
            return listed(arguments);
        };
        let mut text = String::new();
        for (literal, name) in pieces(template) {
            if text.len() < MAX_SUBJECT_BYTES {
                text += literal;
                text.extend(name.map(|name| argument(name, arguments, cwd)));
            }
        }
        text
    }
}

/// `path` from the folder `cwd`, if it lies within that.
pub fn relative<'a>(path: &'a str, cwd: &str) -> &'a str {
    let within = path.strip_prefix(cwd).filter(|_| !cwd.is_empty());
    within.and_then(|rest| rest.strip_prefix('/')).filter(|rest| !rest.is_empty()).unwrap_or(path)
}

/// Each stretch of a template's own text, with the name of the argument that follows it.
fn pieces(template: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    template.split('}').map(|piece| match piece.split_once('{') {
        Some((literal, name)) => (literal, Some(name)),
        None => (piece, None),
    })
}

/// The text for one place in a template. It is empty if the argument says nothing.
fn argument(place: &str, arguments: &Arguments, cwd: &str) -> String {
    let (name, field) = place.split_once('.').unwrap_or((place, ""));
    match arguments.get(name) {
        Some(Value::String(path)) if name == "path" => relative(path, cwd).into(),
        Some(Value::String(text)) => text.clone(),
        Some(Value::Number(line)) if name == "offset" && line.as_u64() < Some(2) => String::new(),
        Some(Value::Number(number)) => number.to_string(),
        Some(Value::Array(items)) => match &items[..] {
            [] => String::new(),
            [Value::String(path)] if name == "paths" => relative(path, cwd).into(),
            [only] => only.get(field).unwrap_or(only).as_str().unwrap_or_default().into(),
            several => format!("{} {name}", several.len()),
        },
        _ => String::new(),
    }
}

/// A lone string stands for itself. Otherwise each argument is named.
fn listed(arguments: &Arguments) -> String {
    let named = |(name, value): (&String, &Value)| match value {
        Value::String(text) if arguments.len() == 1 => text.clone(),
        Value::String(text) => format!("{name}: {}", text.lines().next().unwrap_or_default()),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            format!("{name}: {}", counted(items.len() as u64, "item", "items"))
        }
        _ => format!("{name}: {value}"),
    };
    arguments.iter().map(named).collect::<Vec<_>>().join(", ")
}
