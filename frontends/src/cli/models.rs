//! `omp models`: the models that can be used, with their limits and prices.

use std::io::{self, BufWriter, Write};

use omp_actors::session::Services;
use omp_engine::{Model, UserError};
use omp_host::providers::catalogue::Catalogue;
use omp_host::providers::names;
use omp_host::providers::refresh::refresh;

use super::{CliResult, Globals, print_json, say};
use omp_text::figures::limit;
use omp_text::sanitize;

/// List the models that you can use, with their limits and prices
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Models {
    /// Words that the name must hold, such as `opus 5`
    pattern: Vec<String>,
    /// Also list the models of providers that have no key
    #[arg(long)]
    all: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Download the current catalogue of models and prices
    Refresh,
}

impl Models {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        services.warnings().iter().for_each(|warning| say("warning", warning));
        if let Some(Action::Refresh) = self.action {
            let count = refresh(&services.host.providers).await?;
            return Ok(writeln!(io::stdout(), "The catalogue now has {count} models.")?);
        }
        for failure in services.host.providers.discover_models().await? {
            say("warning", &failure.with_hint());
        }
        let models = self.select(&services)?;
        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            print_json(&models, &mut out)?;
        } else if !models.is_empty() {
            print_table(&models, &mut out)?;
            out.flush()?;
            let date = Catalogue::open(&services.host.workspace.home).origin().date;
            if models.iter().any(|model| model.prices.is_some()) {
                let text = format!(
                    "prices are dollars for a million tokens; the catalogue is from {date}"
                );
                say("note", &text);
            }
        }
        Ok(out.flush()?)
    }

    /// A search that finds nothing usable goes on to the rest of the catalogue, and then forgives slips.
    fn select(&self, services: &Services) -> Result<Vec<Model>, UserError> {
        let pattern = self.pattern.join(" ");
        let all = || services.host.providers.all_models();
        let first = if self.all { all()? } else { services.host.providers.available_models()? };
        if pattern.trim().is_empty() {
            if first.is_empty() {
                say(
                    "note",
                    "no provider has a key and no local server answers; run `omp login`, or `omp models --all`",
                );
            }
            return Ok(first);
        }
        for is_match in [names::matches, names::resembles] {
            let among = |models: &[Model]| -> Vec<Model> {
                models.iter().filter(|model| is_match(&pattern, &model.name())).cloned().collect()
            };
            let found = among(&first);
            if !found.is_empty() {
                return Ok(found);
            }
            let found = among(&all()?);
            if !found.is_empty() {
                say("note", "these need a key, which `omp login` saves");
                return Ok(found);
            }
        }
        Err(UserError::new(format!("no model matches `{pattern}`"))
            .hint("`omp models refresh` fetches new ones, and `provider/id` works for any model"))
    }
}

fn print_table(models: &[Model], out: &mut impl Write) -> io::Result<()> {
    let heading = ["model", "window", "reply", "$ in", "$ out", "can"].map(str::to_owned);
    let rows: Vec<[String; 6]> = [heading].into_iter().chain(models.iter().map(cells)).collect();
    let width = rows.iter().map(|[name, ..]| name.chars().count()).max().unwrap_or(0).min(80);
    for [name, window, reply, input, output, can] in rows {
        let row = format!("{name:width$}  {window:>6}  {reply:>6}  {input:>7}  {output:>7}  {can}");
        writeln!(out, "{}", sanitize(row.trim_end()))?;
    }
    Ok(())
}

fn cells(model: &Model) -> [String; 6] {
    // To the cent, or to a tenth of one where that matters.
    let price = |dollars: Option<f64>| {
        let text = dollars.map_or("unknown".into(), |dollars| format!("{dollars:.3}"));
        text.strip_suffix('0').unwrap_or(&text).to_owned()
    };
    let abilities = [(model.reasoning, "think"), (model.vision, "see")];
    let can: Vec<_> = abilities.into_iter().filter_map(|(has, name)| has.then_some(name)).collect();
    [
        model.name(),
        limit(model.context_window),
        limit(model.max_tokens),
        price(model.prices.map(|prices| prices.input)),
        price(model.prices.map(|prices| prices.output)),
        can.join(", "),
    ]
}
