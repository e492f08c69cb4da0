//! `omp login`: save a provider's key.

use std::io::{self, IsTerminal, Write};

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use omp_engine::{ErrorKind, UserError};
use omp_host::Host;
use omp_host::files::text_file;

use super::{CliResult, Globals, say};

const MAX_KEY_BYTES: u64 = 64 << 10;

/// Save a provider's API key, which you type without echo or pipe in
#[derive(clap::Args)]
pub struct Login {
    /// The provider, such as `anthropic`. Without one, choose from a list
    provider: Option<String>,
    /// Forget the saved key instead
    #[arg(long, requires = "provider")]
    forget: bool,
}

impl Login {
    pub async fn run(self, globals: Globals) -> CliResult {
        let host = globals.host()?;
        let name = match self.provider {
            Some(name) => name,
            None => ask_provider(&host)?,
        };
        let provider = host.providers.provider(&name)?;
        let id = &provider.id;
        if self.forget {
            host.providers.save_key(id, None)?;
            return Ok(writeln!(io::stdout(), "No key is saved for {id} now.")?);
        }
        let typed = if io::stdin().is_terminal() {
            ask_unseen(&format!("API key for {id} (not shown): "))?
        } else {
            text_file::read_from(io::stdin(), "the key on stdin", MAX_KEY_BYTES)?
        };
        let path = host.providers.save_key(id, Some(&typed))?;
        if provider.has_key_in_file() {
            say("warning", &format!("models.yml gives {id} an `apiKey`, which is used instead"));
        }
        Ok(writeln!(io::stdout(), "Saved the key for {id} in {}.", path.display())?)
    }
}

fn ask_provider(host: &Host) -> CliResult<String> {
    let mut providers = host.providers.all()?;
    providers.retain(|provider| provider.is_hosted() || provider.key_variable().is_none());
    if !io::stdin().is_terminal() {
        let ids: Vec<_> = providers.iter().map(|provider| provider.id.as_str()).collect();
        let hint = format!("run `omp login PROVIDER`, with one of {}", ids.join(", "));
        return Err(UserError::usage("name the provider that the key is for").hint(hint).into());
    }
    for (number, provider) in (1..).zip(&providers) {
        let mark = if provider.has_key() { "  (has a key)" } else { "" };
        writeln!(io::stderr(), "{number:>3}  {}{mark}", provider.id)?;
    }
    write!(io::stderr(), "Provider (name or number): ")?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_owned();
    let numbered = answer.parse::<usize>().ok().and_then(|n| providers.get(n.checked_sub(1)?));
    Ok(numbered.map_or(answer, |provider| provider.id.clone()))
}

fn ask_unseen(question: &str) -> CliResult<String> {
    // Raw mode, where Ctrl+C is a key: as a signal it would leave the terminal without echo.
    enable_raw_mode()?;
    let typed = write!(io::stderr(), "{question}").and_then(|()| read_unseen());
    disable_raw_mode()?;
    writeln!(io::stderr())?;
    Ok(typed?.ok_or_else(|| UserError::of(ErrorKind::Interrupted, "nothing was saved"))?)
}

/// `None` if the user gives up.
fn read_unseen() -> io::Result<Option<String>> {
    let mut typed = String::new();
    loop {
        let Event::Key(key) = event::read()? else { continue };
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            _ if key.kind == KeyEventKind::Release => {}
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => return Ok(Some(typed)),
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'd'), true) => return Ok(None),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(typed.pop()),
            (KeyCode::Char('u'), true) => typed.clear(),
            (KeyCode::Char(character), false) => typed.push(character),
            _ => {}
        }
    }
}
