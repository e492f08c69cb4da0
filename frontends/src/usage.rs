//! A session's bill in words, for `/usage` and `omp usage`.

use omp_engine::state::{CacheBreak, Miss, Misses};
use omp_engine::usage::{Bill, Context, Forecast};
use omp_text::figures::{self, count, dollars, tokens};
use omp_text::{sanitize, width};

/// How many of the newest misses are listed.
const LISTED_MISSES: usize = 10;

/// The bill's sections. The first line of each is its heading.
pub fn sections(bill: &Bill) -> Vec<Vec<String>> {
    let all =
        [spending(bill), context(&bill.context), misses(&bill.misses), forecasts(&bill.forecasts)];
    let clean =
        |lines: Vec<String>| lines.iter().map(|line| sanitize(line.trim_end()).into()).collect();
    all.into_iter().filter(|lines| !lines.is_empty()).map(clean).collect()
}

fn spending(bill: &Bill) -> Vec<String> {
    let turns = bill.turns.iter().map(|(turn, spent)| (format!("turn {turn}"), *spent));
    let side =
        bill.on_the_side.iter().map(|(purpose, spent)| (format!(" of it: {purpose}"), *spent));
    let rows: Vec<_> = turns.chain([("session".to_owned(), bill.total)]).chain(side).collect();
    figures::spending("", &rows)
}

fn context(context: &Context) -> Vec<String> {
    let mut lines = vec![format!("The context holds {} tokens", tokens(context.tokens))];
    let mut add = |count: u64, what: &str| lines.push(format!("{:>7}  {what}", tokens(count)));
    for (kind, count) in &context.parts {
        add(*count, kind);
    }
    for output in &context.largest_outputs {
        if output.tokens >= context.tokens / 50 {
            add(output.tokens, &format!(" of it: {}", output.caption));
        }
    }
    if context.left_out > 0 {
        add(context.left_out, "more are not sent: old output, and reads that repeat");
    }
    lines
}

fn misses(misses: &Misses) -> Vec<String> {
    let heading = match misses.count {
        0 => return Vec::new(),
        1 => "1 request missed the cache".to_owned(),
        count => format!("{count} requests missed the cache"),
    };
    let cost =
        (misses.dollars > 0.0).then(|| format!(", which cost {} more", dollars(misses.dollars)));
    let listed = misses.recent.iter().skip(misses.recent.len().saturating_sub(LISTED_MISSES));
    let more = (misses.recent.len() > LISTED_MISSES)
        .then(|| "`omp usage --json` lists earlier ones".to_owned());
    [heading + &cost.unwrap_or_default()].into_iter().chain(listed.map(miss)).chain(more).collect()
}

fn miss(miss: &Miss) -> String {
    let causes: Vec<_> = miss.causes.iter().map(cause).collect();
    let why = if causes.is_empty() {
        "nothing had changed, so the provider lost it".to_owned()
    } else {
        causes.join("; ")
    };
    let (size, cost) = (tokens(miss.tokens), miss.dollars.map(dollars).unwrap_or_default());
    format!("{size:>7} {cost:>7}  turn {}, request {}: {why}", miss.turn, miss.request)
}

fn cause(cause: &CacheBreak) -> String {
    match cause {
        CacheBreak::Lapsed { millis } => format!("a pause of {}", figures::period(millis / 1000)),
        CacheBreak::Model { name } => format!("the model became {name}"),
        CacheBreak::Thinking => "the thinking level changed".into(),
        CacheBreak::SystemPrompt { line, text } => {
            format!("the system prompt changed at line {line}, \"{text}\"")
        }
        CacheBreak::Tools { names } if names.is_empty() => "the order of the tools changed".into(),
        CacheBreak::Tools { names } => format!("the tools changed ({})", names.join(", ")),
        CacheBreak::Compacted => "the conversation was compacted".into(),
        CacheBreak::OutputCleared { calls } => {
            format!("omp cleared {}", count(*calls, "old output"))
        }
        CacheBreak::ImagesDropped => "images were dropped".into(),
        CacheBreak::Rewound => "the conversation was rewound".into(),
        CacheBreak::Adapted => "a refusal changed the request's form".into(),
        CacheBreak::Copied => "the session was forked or imported".into(),
    }
}

fn forecasts(forecasts: &[Forecast]) -> Vec<String> {
    const TITLE: &str = "To send this context to";
    if forecasts.len() < 2 && forecasts.iter().all(|own| own.next_request.is_none()) {
        return Vec::new();
    }
    let names = forecasts.iter().map(|it| width(&it.model)).fold(TITLE.len(), usize::max);
    let line = |name: &str, next: &str, later: &str, note: &str| {
        format!("{name}{} {next:>9}  {later:>10}  {note}", " ".repeat(names - width(name)))
    };
    let rows = forecasts.iter().map(|Forecast { model, next_request, later_requests, fits }| {
        let [next, later] =
            [next_request, later_requests].map(|cost| cost.map_or("unknown".into(), dollars));
        line(model, &next, &later, if *fits { "" } else { "too long for it: compacted first" })
    });
    [line(TITLE, "now", "each later", "")].into_iter().chain(rows).collect()
}
