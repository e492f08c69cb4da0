//! `omp config`: see and change settings.

use crate::SETTINGS;
use std::io::{self, BufWriter, Write};

use omp_host::Host;
use omp_host::settings::{Definition, Key, Settings, Source, user_file};
use serde_json::{Value, json};

use super::{CliResult, Globals, print_json, say};
use omp_text::sanitize;

/// See and change settings
#[derive(clap::Args)]
pub struct Config {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List every setting, with its value and where that comes from (the default)
    List,
    /// Print a setting's value in this folder
    Get {
        /// The setting's dotted name, such as `tools.approvalMode`
        key: String,
    },
    /// Save a value in your settings file
    Set {
        /// The setting's dotted name, such as `tools.approvalMode`
        key: String,
        /// Text, a number, true or false, or a list or map in YAML or JSON
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a setting from your settings file
    Reset {
        /// The setting's dotted name, such as `tools.approvalMode`
        key: String,
    },
    /// Print the path of your settings file
    Path,
}

impl Config {
    pub async fn run(self, globals: Globals) -> CliResult {
        let mut out = BufWriter::new(io::stdout().lock());
        match self.action.unwrap_or(Action::List) {
            // Reads no settings, as one may be looking for the file because it is broken.
            Action::Path => {
                let path = json!(user_file(&globals.workspace()?.home).to_string_lossy());
                print_value(&path, self.json, &mut out)?;
            }
            Action::List => {
                let settings = warned(&globals.host()?);
                if self.json {
                    let rows = SETTINGS.settings().map(|setting| row(&settings, setting));
                    print_json(&rows.collect::<Vec<_>>(), &mut out)?;
                } else {
                    print_list(&settings, &mut out)?;
                }
            }
            Action::Get { key } => {
                let key = SETTINGS.require(&key)?;
                print_value(&warned(&globals.host()?).value_at(&key), self.json, &mut out)?;
            }
            Action::Set { key, value } => {
                let host = globals.host()?;
                host.config.save(&key, value)?;
                report(&host, &SETTINGS.require(&key)?, self.json, &mut out)?;
            }
            Action::Reset { key } => {
                let host = globals.host()?;
                host.config.reset(&key)?;
                report(&host, &SETTINGS.require(&key)?, self.json, &mut out)?;
            }
        }
        Ok(out.flush()?)
    }
}

fn warned(host: &Host) -> std::sync::Arc<Settings> {
    let settings = host.config.settings();
    settings.warnings().iter().for_each(|warning| say("warning", warning));
    settings
}

/// What is in force after a change, which is not what was saved if another layer has the last word.
fn report(host: &Host, key: &Key, json: bool, out: &mut impl Write) -> CliResult {
    let (settings, name) = (warned(host), key.name());
    if let Some(source) = settings.source(&name).filter(|source| !matches!(source, Source::User(_)))
    {
        say("note", &format!("`{name}` has its value here from {source}"));
    }
    let value = concealed(key.setting, settings.value_at(key));
    if json {
        print_json(&json!({"key": name, "value": value}), out)?;
    } else {
        writeln!(out, "{}", sanitize(&format!("{name} = {}", shown(&value))))?;
    }
    Ok(())
}

fn print_value(value: &Value, json: bool, out: &mut impl Write) -> CliResult {
    match value {
        _ if json => print_json(value, out)?,
        Value::Null => {}
        Value::String(text) => {
            text.lines().try_for_each(|line| writeln!(out, "{}", sanitize(line)))?;
        }
        _ => writeln!(out, "{}", sanitize(&value.to_string()))?,
    }
    Ok(())
}

fn row(settings: &Settings, setting: &dyn Definition) -> Value {
    json!({
        "key": setting.key(),
        "value": concealed(setting, settings.value(setting)),
        "default": setting.default_value(),
        "source": settings.source(setting.key()).map(Source::to_string),
        "choices": setting.options(),
        "about": setting.facts().about,
    })
}

fn print_list(settings: &Settings, out: &mut impl Write) -> io::Result<()> {
    for (index, area) in SETTINGS.0.iter().enumerate() {
        writeln!(out, "{}{}", if index == 0 { "" } else { "\n" }, area.name)?;
        for &setting in area.settings {
            let value = shown(&concealed(setting, settings.value(setting)));
            let source = settings.source(setting.key()).map(|source| format!("  (from {source})"));
            let line = format!("  {} = {value}{}", setting.key(), source.unwrap_or_default());
            writeln!(out, "{}\n      {}", sanitize(&line), setting.facts().about)?;
        }
    }
    Ok(())
}

/// Only `get`, which asks for it by name, prints a secret.
fn concealed(setting: &dyn Definition, value: Value) -> Value {
    if setting.facts().secret && !value.is_null() { json!("(hidden)") } else { value }
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "(not set)".to_owned(),
        Value::String(text) if !text.is_empty() && !text.contains('\n') => text.clone(),
        _ => value.to_string(),
    }
}
