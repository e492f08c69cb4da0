//! `omp login`: sign in to a provider, or save its key.

use std::io::{self, IsTerminal, Write};

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use omp_engine::{ErrorKind, UserError};
use omp_host::Host;
use omp_host::files::text_file;
use omp_host::providers::{Provider, SignIn};
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};

use super::{CliResult, Globals, say};

const MAX_KEY_BYTES: u64 = 64 << 10;

/// Sign in to a provider, or save its API key, which you type without echo or pipe in
#[derive(Default, clap::Args)]
pub struct Login {
    /// The provider, such as `chatgpt` or `anthropic`. Without one, choose from a list
    provider: Option<String>,
    /// Sign in through a browser instead of giving a key. For `openrouter`; `chatgpt` always does
    #[arg(long, requires = "provider", conflicts_with = "forget")]
    browser: bool,
    /// Save the key without asking the provider whether it is good
    #[arg(long, conflicts_with_all = ["browser", "forget"])]
    no_check: bool,
    /// Forget the saved key or sign out instead
    #[arg(long, requires = "provider")]
    forget: bool,
}

impl Login {
    pub async fn run(self, globals: Globals) -> CliResult {
        let host = globals.host()?;
        let (name, browser) = match self.provider {
            Some(name) => (name, self.browser),
            None => ask_provider(&host)?,
        };
        let provider = host.providers.provider(&name)?;
        let id = &provider.id;
        if self.forget {
            warn(host.providers.log_out(id).await?);
            let what = if provider.takes_key() { "key" } else { "sign-in" };
            return Ok(writeln!(io::stdout(), "No {what} is saved for {id} now.")?);
        }
        let news = match provider.cloud_tool() {
            Some(tool) if !provider.takes_key() => {
                let error =
                    UserError::usage(format!("{id} takes the login of `{tool}`, not a key"));
                let hint = provider.require_key().err().and_then(|missing| missing.hint);
                return Err(error.hint(hint.unwrap_or(format!("run `omp --model {id}`"))).into());
            }
            _ if browser || !provider.takes_key() => sign_in(&host, id).await?,
            _ => save_key(&host, &provider, !self.no_check).await?,
        };
        if provider.has_key_in_file() {
            say("warning", &format!("models.yml gives {id} an `apiKey`, which is used instead"));
        }
        writeln!(io::stdout(), "{news}")?;
        if host.providers.find_model("@default").is_ok_and(|model| model.provider != *id) {
            writeln!(io::stdout(), "`omp --model {id}` uses it in place of your default model.")?;
        }
        Ok(())
    }
}

fn warn(warning: Option<String>) {
    if let Some(warning) = warning {
        say("warning", &warning);
    }
}

async fn save_key(host: &Host, provider: &Provider<'_>, check: bool) -> CliResult<String> {
    let id = &provider.id;
    let typed = if io::stdin().is_terminal() {
        if let Some(tool) = provider.cloud_tool() {
            say("note", &format!("without a key, `omp --model {id}` uses the login of `{tool}`"));
        }
        ask_unseen(&format!("API key for {id} (not shown): "))?
    } else {
        text_file::read_from(io::stdin(), "the key on stdin", MAX_KEY_BYTES)?
    };
    if check {
        warn(provider.check_key(&typed).await?);
    }
    let path = host.providers.save_key(id, Some(&typed))?;
    Ok(format!("Saved the key for {id} in {}.", path.display()))
}

async fn sign_in(host: &Host, id: &str) -> CliResult<String> {
    let sign_in = SignIn::begin(&host.providers, id).await?;
    writeln!(
        io::stderr(),
        "Open this page to sign in. If your browser is on another machine, paste here the address that it ends at.\n{}",
        sign_in.page()
    )?;
    let mut pasted = open_page(sign_in.page(), host);
    let answer = loop {
        tokio::select! {
            answer = sign_in.callback() => break answer,
            text = next_paste(&mut pasted) => match sign_in.pasted(&text) {
                Ok(answer) => break answer,
                Err(error) => say("warning", &error.with_hint()),
            },
        }
    };
    Ok(sign_in.finish(&answer).await?)
}

/// Opens a login page for a user who is at a terminal. Returns the lines in which they may paste its answer.
pub(super) fn open_page(address: &str, host: &Host) -> Lines<BufReader<Stdin>> {
    if io::stdin().is_terminal() {
        omp_host::browser::open(address, &host.config);
    }
    BufReader::new(tokio::io::stdin()).lines()
}

/// The next line that is not blank. At the end of the input it waits for ever, since the browser may still answer.
pub(super) async fn next_paste(lines: &mut Lines<BufReader<Stdin>>) -> String {
    while let Ok(Some(line)) = lines.next_line().await {
        if !line.trim().is_empty() {
            return line;
        }
    }
    std::future::pending().await
}

/// The provider that the user chooses, and whether they chose to sign in through a browser.
fn ask_provider(host: &Host) -> CliResult<(String, bool)> {
    let mut providers = host.providers.all()?;
    providers.retain(|provider| provider.is_hosted() || provider.key_variable().is_none());
    if !io::stdin().is_terminal() {
        let ids: Vec<_> = providers.iter().map(|provider| provider.id.as_str()).collect();
        let hint = format!("run `omp login PROVIDER`, with one of {}", ids.join(", "));
        return Err(UserError::usage("name the provider that the key is for").hint(hint).into());
    }
    let sign_ins = providers.iter().filter_map(|it| Some((it, Some(it.sign_in_kind()?))));
    let keys = providers.iter().filter(|provider| provider.takes_key()).map(|it| (it, None));
    let ways: Vec<_> = sign_ins.chain(keys).collect();
    for (number, (provider, kind)) in (1..).zip(&ways) {
        let name = kind.map_or(provider.id.as_str(), |kind| kind.label());
        let mark = if provider.has_key() { "  (set up)" } else { "" };
        writeln!(io::stderr(), "{number:>3}  {name}{mark}")?;
    }
    write!(io::stderr(), "Provider (name or number): ")?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_owned();
    let numbered = answer.parse::<usize>().ok().and_then(|n| ways.get(n.checked_sub(1)?));
    Ok(numbered.map_or((answer, false), |(provider, kind)| (provider.id.clone(), kind.is_some())))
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
