//! `mcp.json`, as omp and other agents write it. Keys match in any letter case, and unknown ones are another agent's.

use std::collections::BTreeMap;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde::Serialize;
use serde_json::{Map, Value};

/// The second is VS Code's.
const SERVER_KEYS: [&str; 2] = ["mcpServers", "servers"];
const MAX_SERVERS: usize = 256;
/// No server starts in fewer milliseconds, so a smaller `timeout` is in seconds, as Cline and Roo write it.
const MIN_TIMEOUT_MS: u64 = 1000;
/// What other agents call a field.
const SYNONYMS: [(&str, &str); 6] = [
    ("url", "serverUrl"),
    ("url", "httpUrl"),
    ("type", "transport"),
    ("type", "transportType"),
    ("env", "environment"),
    ("scopes", "scope"),
];

/// One server's entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerConfig {
    pub transport: Transport,
    /// 0 is no limit.
    pub timeout_ms: Option<u64>,
    /// Whether the server is told the workspace's folder, if the entry says.
    pub roots: Option<bool>,
    pub enabled: bool,
}

/// How a server is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Transport {
    Stdio(Program),
    Http(Remote),
}

/// A server that omp starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
}

/// A server that is reached over HTTP.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Remote {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub oauth: OAuth,
}

/// A client's registration, for an authorisation server that does not register clients by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The address of a document that describes the client, and serves as its id.
    pub client_metadata_url: Option<String>,
    /// With none, the server chooses.
    pub scopes: Vec<String>,
    pub redirect_uri: Option<String>,
    pub callback_port: Option<u16>,
    pub callback_path: Option<String>,
}

/// Looks up the value of a `${VARIABLE}`.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A file whose top level is sound. Its entries are checked one by one, so that a bad one costs only itself.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigFile {
    servers_key: String,
    pub servers: Map<String, Value>,
    pub disabled: Vec<String>,
}

impl ConfigFile {
    /// An error names a place and quotes nothing, as the file may hold a token.
    pub fn parse(text: &str) -> Result<Self, String> {
        let top = match jsonc_parser::parse_to_serde_value(text, &syntax()) {
            Ok(Value::Object(top)) => top,
            Ok(Value::Null) => Map::new(),
            Ok(_) => return Err(r#"expected an object, as in {"mcpServers": {…}}"#.into()),
            Err(error) => return Err(error.to_string()),
        };
        let fields = Fields { object: &top, variables: &|_| None };
        let disabled = fields.list("disabledServers")?;
        let is_stray = |value: &Value| value.as_object().is_some_and(|object| !object.is_empty());
        let (servers_key, servers) = match SERVER_KEYS.iter().find_map(|key| fields.entry(key)) {
            Some((key, Value::Object(servers))) => (key.clone(), servers.clone()),
            Some((key, _)) => {
                return Err(format!("`{key}` must be an object, with a key a server"));
            }
            None if top.values().any(is_stray) => {
                return Err("its servers must be under `mcpServers`".into());
            }
            None => (SERVER_KEYS[0].into(), Map::new()),
        };
        if servers.len() > MAX_SERVERS {
            return Err(format!("it has over {MAX_SERVERS} servers"));
        }
        Ok(Self { servers_key, servers, disabled })
    }

    /// `text`, which this was parsed from, with the servers that have been added or removed since. The rest stays as
    /// it was written, comments too.
    pub fn rewrite(&self, text: &str) -> Result<String, String> {
        let root = CstRootNode::parse(text, &syntax()).map_err(|error| error.to_string())?;
        let written = root.object_value_or_set().object_value_or_set(&self.servers_key);
        for entry in written.properties() {
            if entry.decoded_name().is_some_and(|name| !self.servers.contains_key(&name)) {
                entry.remove();
            }
        }
        for (name, entry) in self.servers.iter().filter(|(name, _)| written.get(name).is_none()) {
            written.append(name, to_insert(entry));
        }
        let new = root.to_string();
        // As when `mcpServers` stands twice: the editor takes the first, and the reader the last.
        if Self::parse(&new)?.servers == self.servers {
            Ok(new)
        } else {
            Err(format!("`{}` is there more than once", self.servers_key))
        }
    }
}

/// Editors allow comments and trailing commas in their own `mcp.json`.
fn syntax() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        // `"C:\Users"` would lose its backslash.
        allow_extended_string_escapes: false,
        // A key in curly quotes would pass for a word.
        allow_loose_object_property_names: false,
        ..ParseOptions::default()
    }
}

fn to_insert(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_insert).collect()),
        Value::Object(entries) => CstInputValue::Object(
            entries.iter().map(|(key, value)| (key.clone(), to_insert(value))).collect(),
        ),
    }
}

impl ServerConfig {
    pub fn parse(entry: &Value, variables: Variables) -> Result<Self, String> {
        let object = entry.as_object().ok_or("expected an object with `command` or `url`")?;
        let fields = Fields { object, variables };
        let kind = fields.text("type")?.map(|kind| kind.to_lowercase().replace(['-', '_'], ""));
        let kind = kind.as_deref().map(|kind| match kind {
            "local" => "stdio",
            "streamablehttp" | "sse" | "remote" => "http",
            other => other,
        });
        let mut words = match fields.entry("command") {
            Some((_, Value::Array(_))) => fields.list("command")?,
            _ => Vec::from_iter(fields.text("command")?),
        }
        .into_iter();
        let transport = match (kind, words.next(), fields.text("url")?) {
            (None, Some(_), Some(_)) => {
                return Err("it has both `command` and `url`, and no `type` to choose".into());
            }
            (None | Some("stdio"), Some(command), _) => {
                // No shell does this. In what ssh runs, `~` is the other machine's.
                let home = variables("HOME").filter(|_| command.rsplit('/').next() != Some("ssh"));
                let at_home = |word: String| match (word.strip_prefix('~'), &home) {
                    (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
                        format!("{home}{rest}")
                    }
                    _ => word,
                };
                let args = words.chain(fields.list("args")?).map(at_home).collect();
                let env = fields.table("env")?.into_iter();
                let env = env.map(|(name, value)| (name, at_home(value))).collect();
                Transport::Stdio(Program { command, args, env, cwd: fields.text("cwd")? })
            }
            (None | Some("http"), _, Some(url)) => {
                let (headers, oauth) = (fields.table("headers")?, fields.oauth()?);
                Transport::Http(Remote { url, headers, oauth })
            }
            (None, ..) => return Err("it needs `command` or `url`".into()),
            (Some("stdio"), ..) => return Err("it needs `command`".into()),
            (Some("http"), ..) => return Err("it needs `url`".into()),
            (Some(_), ..) => return Err("`type` must be `stdio` or `http`".into()),
        };
        let enabled = fields.parsed("enabled", "true or false")?.unwrap_or(true)
            && !fields.parsed("disabled", "true or false")?.unwrap_or(false);
        let timeout_ms = fields.parsed("timeout", "a whole number of milliseconds")?;
        let timeout_ms = timeout_ms.map(|it: u64| if it < MIN_TIMEOUT_MS { it * 1000 } else { it });
        // Other agents have a list under this name.
        let roots = fields.parsed("roots", "true or false").unwrap_or_default();
        Ok(Self { transport, timeout_ms, roots, enabled })
    }
}

struct Fields<'a> {
    object: &'a Map<String, Value>,
    variables: Variables<'a>,
}

impl Fields<'_> {
    fn entry(&self, name: &str) -> Option<(&String, &Value)> {
        let named = |name: &str| {
            self.object
                .iter()
                .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null())
        };
        let mut synonyms = SYNONYMS.iter().filter(|(own, _)| *own == name);
        named(name).or_else(|| synonyms.find_map(|(_, other)| named(other)))
    }

    fn scalar(&self, value: &Value) -> Option<String> {
        match value {
            Value::String(text) => Some(expand(text, self.variables)),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            Value::Null | Value::Array(_) | Value::Object(_) => None,
        }
    }

    fn read<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let read = |(_, value): (_, &Value)| {
            read(value).ok_or_else(|| format!("`{name}` must be {expected}"))
        };
        self.entry(name).map(read).transpose()
    }

    fn text(&self, name: &str) -> Result<Option<String>, String> {
        let text = self.read(name, "a string", |value| self.scalar(value))?;
        Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    fn parsed<T: std::str::FromStr>(&self, name: &str, kind: &str) -> Result<Option<T>, String> {
        // Some programs write every number with a fraction.
        let parse = |text: String| text.trim().trim_end_matches(".0").to_lowercase().parse().ok();
        self.read(name, kind, |value| parse(self.scalar(value)?))
    }

    fn list(&self, name: &str) -> Result<Vec<String>, String> {
        let read = |value: &Value| value.as_array()?.iter().map(|item| self.scalar(item)).collect();
        Ok(self.read(name, "a list of strings", read)?.unwrap_or_default())
    }

    fn table(&self, name: &str) -> Result<BTreeMap<String, String>, String> {
        let pair = |(key, value): (&String, &Value)| Some((key.clone(), self.scalar(value)?));
        let read = |value: &Value| value.as_object()?.iter().map(pair).collect();
        Ok(self.read(name, "an object of strings", read)?.unwrap_or_default())
    }

    /// oh-my-pi keeps a client's id and secret under `auth` too.
    fn oauth(&self) -> Result<OAuth, String> {
        let sections = ["oauth", "auth"].iter().filter_map(|name| self.entry(name)?.1.as_object());
        let mut object = Map::new();
        for (key, value) in sections.flatten() {
            object.entry(key).or_insert_with(|| value.clone());
        }
        let fields = Fields { object: &object, variables: self.variables };
        let scopes = match fields.entry("scopes") {
            Some((_, Value::Array(_))) => fields.list("scopes")?.join(" "),
            _ => fields.text("scopes")?.unwrap_or_default(),
        };
        Ok(OAuth {
            scopes: scopes.split_whitespace().map(Into::into).collect(),
            client_metadata_url: fields.text("clientMetadataUrl")?,
            client_id: fields.text("clientId")?,
            client_secret: fields.text("clientSecret")?,
            redirect_uri: fields.text("redirectUri")?,
            callback_port: fields.parsed("callbackPort", "a port number")?,
            callback_path: fields.text("callbackPath")?,
        })
    }
}

/// `${VAR}` and `${VAR:-default}`. An unset one with no default stays as written, and a value is not expanded again.
fn expand(text: &str, variables: Variables) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let value = match inside.split_once(":-") {
            Some((name, default)) => {
                variables(name).filter(|value| !value.is_empty()).or(Some(default.into()))
            }
            None => variables(inside),
        };
        expanded.extend([before, &value.unwrap_or_else(|| format!("${{{inside}}}"))]);
        rest = after;
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(entry: Value) -> Result<ServerConfig, String> {
        ServerConfig::parse(&entry, &|name| (name == "SET").then(|| "${OTHER:-x}".into()))
    }

    #[test]
    fn variables_expand_once_and_an_unset_one_stays() {
        let args = ["${SET}", "${UNSET}", "a${UNSET:-b}c${UNSET:-}", "$SET ${", "${SET:-no}"];
        let config = parse(json!({"command": "run", "args": args})).unwrap();
        let Transport::Stdio(program) = config.transport else { panic!("not stdio") };
        assert_eq!(program.args, ["${OTHER:-x}", "${UNSET}", "abc", "$SET ${", "${OTHER:-x}"]);
    }

    #[test]
    fn an_entry_as_people_write_it_is_the_same_as_a_clean_one() {
        let clean =
            json!({"command": "run", "env": {"PORT": "80"}, "timeout": 5, "enabled": false});
        let loose = json!({
            "Type": "STDIO", "Command": " run ", "ENV": {"PORT": 80}, "timeout": "5", "disabled": true,
            "args": null, "autoApprove": [],
        });
        assert_eq!(parse(loose).unwrap(), parse(clean).unwrap());
    }

    #[test]
    fn other_agents_spellings_mean_the_same() {
        let parse = |entry| ServerConfig::parse(&entry, &|_| Some("/home/a".into())).unwrap();
        let url = "https://a.invalid";
        for (theirs, ours) in [
            (json!({"serverUrl": url, "timeout": 60}), json!({"url": url, "timeout": 60_000})),
            (json!({"httpUrl": url, "transportType": "sse"}), json!({"url": url})),
            (
                json!({"type": "remote", "url": url, "oauth": {"scope": "read write"}}),
                json!({"url": url, "oauth": {"scopes": ["read", "write"]}}),
            ),
            (
                json!({"type": "local", "command": ["run", "~/a", "~b"], "environment": {"A": "~"}}),
                json!({"command": "run", "args": ["/home/a/a", "~b"], "env": {"A": "/home/a"}}),
            ),
        ] {
            assert_eq!(parse(theirs), parse(ours));
        }
        let remote = parse(json!({"command": "ssh", "args": ["box", "~/run"]})).transport;
        assert!(matches!(remote, Transport::Stdio(program) if program.args[1] == "~/run"));
    }

    #[test]
    fn a_bad_entry_names_its_field() {
        for (entry, error) in [
            (json!({}), "it needs `command` or `url`"),
            (json!({"type": "http", "command": "run"}), "it needs `url`"),
            (json!({"type": "ws", "url": "ws://x"}), "`type` must be `stdio` or `http`"),
            (json!({"command": "run", "args": "-v"}), "`args` must be a list of strings"),
            (json!({"command": "run", "enabled": "no"}), "`enabled` must be true or false"),
        ] {
            assert_eq!(parse(entry).unwrap_err(), error);
        }
    }

    #[test]
    fn a_rewritten_file_keeps_what_other_agents_put_there() {
        let text = "{\n\t\"inputs\": [1], // theirs\n\t\"servers\": {\n\t\t\"old\": {},\n\t},\n}\n";
        let mut file = ConfigFile::parse(text).unwrap();
        file.servers = Map::from_iter([("a".into(), json!({"command": "run"}))]);
        let saved = file.rewrite(text).unwrap();
        assert!(
            saved.starts_with("{\n\t\"inputs\": [1], // theirs\n\t\"servers\": {\n\t\t\"a\": {"),
            "{saved}"
        );
        assert_eq!(ConfigFile::parse(&saved).unwrap(), file);
        assert!(file.rewrite(r#"{"servers": {}, "servers": {}}"#).is_err());
        assert!(ConfigFile::parse(r#"{"servers": {"a": {"cwd": "C:\Users"}}}"#).is_err());
        assert!(ConfigFile::parse(r#"{"a": {"command": "run"}}"#).is_err());
    }
}
