//! `omp mcp`: the servers in `mcp.json`.

use std::io::{self, Write};
use std::sync::Arc;

use omp_actors::mcp::Status;
use omp_actors::session::Services;
use omp_engine::UserError;
use omp_engine::output::one_line;
use omp_tools::mcp::client::oauth::{Login, log_out};
use omp_tools::mcp::config::{self, Entry};
use omp_tools::mcp::server_config::ServerConfig;
use serde_json::{Map, Value, json};

use super::{CliResult, Globals, print, say};
use omp_text::sanitize;

/// Add, list, remove and test MCP servers
#[derive(clap::Args)]
pub struct Mcp {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a server: a program that omp starts, or an address
    Add(Add),
    /// List the servers, without starting any (the default)
    List {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a server from the file that defines it
    Remove {
        /// The server's name
        name: String,
    },
    /// Connect to a server, or to all, and show what each offers
    Test {
        /// The server's name. Without it, all are tested
        name: Option<String>,
    },
    /// Log in to an HTTP server in your browser
    Login {
        /// The server's name
        name: String,
    },
    /// Forget an HTTP server's tokens
    Logout {
        /// The server's name
        name: String,
    },
}

#[derive(clap::Args)]
struct Add {
    /// A name of your choice, which starts the names of the server's tools
    name: String,
    /// An http(s) address or, after `--`, a command and its arguments
    #[arg(required = true, value_name = "URL|COMMAND")]
    target: Vec<String>,
    /// Set an environment variable for the program
    #[arg(short, long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Send this header with each request
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// How long the server may take to start or to answer; 0 is no limit
    #[arg(long, value_name = "MILLISECONDS")]
    timeout: Option<u64>,
    /// Write to the project's .mcp.json, and not to your own file
    #[arg(long)]
    project: bool,
}

impl Mcp {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        match self.action.unwrap_or(Action::List { json: false }) {
            Action::Add(add) => add.run(&services),
            Action::List { json } => list(&services, json),
            Action::Remove { name } => remove(&services, &name),
            Action::Test { name } => test(&services, name.as_deref()).await,
            Action::Login { name } => log_in(&find(&services, &name)?, &services).await,
            Action::Logout { name } => {
                log_out(&find(&services, &name)?, &services.host)?;
                print(&format!("No tokens are kept for {name} now."))
            }
        }
    }
}

impl Add {
    fn run(self, services: &Services) -> CliResult {
        let (name, entry) = (&self.name, self.entry()?);
        let file = if self.project { config::project_file } else { config::user_file };
        let path = file(&services.host.config);
        config::edit(&path, |servers| match servers.insert(name.clone(), entry) {
            None => Ok(()),
            Some(_) => Err(UserError::new(format!("{} has a server `{name}`", path.display()))
                .hint(format!("choose another name, or run `omp mcp remove {name}` first"))),
        })?;
        if self.project && !services.host.config.is_trusted() {
            say("note", "the project's servers start once you have run `omp trust`");
        }
        print(&format!("Added {name} to {}. Try it with `omp mcp test {name}`.", path.display()))
    }

    fn entry(&self) -> Result<Value, UserError> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if self.name.is_empty() || !self.name.chars().all(is_plain) {
            return Err(UserError::usage("a server's name is letters, digits, `-`, `_` and `.`")
                .hint("the name comes first, as in `omp mcp add docs https://example.com/mcp`"));
        }
        let (first, rest) = (&self.target[0], &self.target[1..]);
        let is_address =
            ["http://", "https://"].iter().any(|it| first.to_lowercase().starts_with(it));
        let mut entry = if is_address && rest.is_empty() && self.env.is_empty() {
            let headers = pairs(&self.header, ':', "--header 'Name: value'")?;
            json!({"type": "http", "url": first, "headers": headers})
        } else if !is_address && self.header.is_empty() {
            let env = pairs(&self.env, '=', "--env NAME=value")?;
            json!({"command": first, "args": rest, "env": env})
        } else {
            return Err(UserError::usage(
                "an address takes only `--header`, and a command only arguments and `--env`",
            ));
        };
        entry["timeout"] = self.timeout.into();
        if let Some(fields) = entry.as_object_mut() {
            fields.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
        }
        ServerConfig::parse(&entry, &|_| None).map_err(UserError::usage)?;
        Ok(entry)
    }
}

/// An error does not repeat the value, which may be a token.
fn pairs(given: &[String], separator: char, form: &str) -> Result<Map<String, Value>, UserError> {
    let pair = |text: &String| {
        let pair = text.split_once(separator).filter(|(name, _)| !name.trim().is_empty());
        let (name, value) =
            pair.ok_or_else(|| UserError::usage(format!("write it as `{form}`")))?;
        Ok((name.trim().to_owned(), value.trim().into()))
    };
    given.iter().map(pair).collect()
}

fn load(services: &Services) -> config::Configured {
    let configured = services.mcp.configured();
    configured.problems.iter().for_each(|problem| say("warning", problem));
    configured
}

fn find(services: &Services, name: &str) -> Result<Entry, UserError> {
    let config::Configured { entries, untrusted, .. } = load(services);
    entries.into_iter().find(|entry| entry.name == name).ok_or_else(|| {
        if untrusted.iter().all(|entry| entry.name != name) {
            return unknown(name);
        }
        UserError::new(format!("`{name}` is in a file that is not trusted"))
            .hint("see `omp trust show`, then run `omp trust`")
    })
}

fn unknown(name: &str) -> UserError {
    UserError::usage(format!("there is no MCP server `{name}`")).hint("`omp mcp list` shows them")
}

fn list(services: &Services, as_json: bool) -> CliResult {
    let config::Configured { entries, untrusted, .. } = load(services);
    let state = |entry: &Entry| if entry.config.enabled { "enabled" } else { "disabled" };
    let all = entries.iter().map(|entry| (entry, state(entry)));
    let rows: Vec<_> = all
        .chain(untrusted.iter().map(|entry| (entry, "untrusted")))
        .map(|(entry, state)| {
            (&entry.name, state, entry.target(&services.host.secrets), entry.origin.describe())
        })
        .collect();
    if as_json {
        let row = |(name, state, target, file)| json!({"name": name, "state": state, "target": target, "file": file});
        return print(&Value::from_iter(rows.into_iter().map(row)).to_string());
    }
    if rows.is_empty() {
        say("note", "no MCP server is configured; add one with `omp mcp add`");
    }
    let width = rows.iter().map(|(name, ..)| name.chars().count()).max().unwrap_or(0);
    rows.iter().try_for_each(|(name, state, target, file)| {
        print(&format!("{name:width$}  {state:9}  {target}  ({file})"))
    })
}

/// From the file whose entry counts, also if that entry is malformed.
fn remove(services: &Services, name: &str) -> CliResult {
    let (files, mut unreadable) = (config::files(&services.host.config), None);
    for path in files.iter().rev().filter_map(|origin| origin.path()) {
        match config::read(path) {
            Ok(file) if !file.servers.contains_key(name) => {}
            Ok(_) if path == config::inherited_file(&services.host.config) => {
                let own = config::user_file(&services.host.config);
                let error = UserError::new(format!(
                    "`{name}` is in oh-my-pi's {}, which omp never changes",
                    path.display()
                ));
                return Err(error
                    .hint(format!("name it in `disabledServers` in {}", own.display()))
                    .into());
            }
            Ok(_) => {
                config::edit(path, |servers| {
                    servers.shift_remove(name).map(drop).ok_or_else(|| unknown(name))
                })?;
                return print(&format!("Removed {name} from {}.", path.display()));
            }
            Err(error) => unreadable = Some(error),
        }
    }
    Err(unreadable.unwrap_or_else(|| unknown(name)).into())
}

async fn test(services: &Arc<Services>, name: Option<&str>) -> CliResult {
    let (entries, mut failures) = match name {
        Some(name) => (vec![find(services, name)?], 0),
        None => {
            let config::Configured { mut entries, untrusted, problems } = load(services);
            entries.retain(|entry| entry.config.enabled);
            for Entry { name, .. } in untrusted {
                say("note", &format!("`{name}` is left out until you run `omp trust`"));
            }
            (entries, problems.len())
        }
    };
    if entries.is_empty() {
        return Err(UserError::new("there is no MCP server to test")
            .hint("add one with `omp mcp add`")
            .into());
    }
    let servers = services.mcp.clone();
    servers.run_only(entries, Vec::new()).await;
    servers.started(|_| true).await;
    let (all, prompts) = (servers.all(), servers.prompts());
    servers.stop().await;
    for server in &all {
        print(&format!("{} is {}", server.name(), server.summary()))?;
        failures += usize::from(server.status != Status::Connected);
        if name.is_some() && server.status == Status::Connected {
            for (name, tool) in server.offer().tools() {
                print(format!("  {name}  {}", one_line(&tool.description, 70)).trim_end())?;
            }
            for prompt in &prompts {
                print(format!("  /{} {}", prompt.name, prompt.arguments).trim_end())?;
            }
        }
    }
    match failures {
        0 => Ok(()),
        _ => Err(UserError::new("not every MCP server works").into()),
    }
}

async fn log_in(entry: &Entry, services: &Arc<Services>) -> CliResult {
    let login = Login::begin(entry, &services.host).await?;
    writeln!(
        io::stderr(),
        "Open this page to log in. If your browser is on another machine, paste here the address that it ends at.\n{}",
        sanitize(login.address())
    )?;
    let mut pasted = super::login::open_page(login.address(), &services.host);
    let callback = tokio::select! {
        callback = login.callback() => callback,
        callback = super::login::next_paste(&mut pasted) => callback,
    };
    login.finish(&callback).await?;
    print(&format!("Logged in to {}.", entry.name))
}
