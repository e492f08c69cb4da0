//! Counts, sizes, times, paths and dollars as people read them, in the terminal and on the command line.

use std::path::Path;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use omp_engine::Millis;
use omp_engine::output::counted;
use omp_engine::state::Spent;

use crate::width;

/// `1 line`, `2 lines`, for a noun whose plural is regular.
pub fn count(number: usize, noun: &str) -> String {
    counted(number as u64, noun, &format!("{noun}s"))
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{} KB", bytes / 1000),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// Rounded up, so that anything at all is 1.
pub fn percent(part: u64, whole: u64) -> u64 {
    part.saturating_mul(100).div_ceil(whole.max(1))
}

/// `45 seconds`, `60 minutes`, `3 hours`.
pub fn period(seconds: u64) -> String {
    match seconds as usize {
        seconds @ ..120 => count(seconds, "second"),
        seconds @ ..7200 => count(seconds / 60, "minute"),
        seconds => count(seconds / 3600, "hour"),
    }
}

/// The path with `~` for the `home` folder.
pub fn short_path(path: &Path, home: Option<&str>) -> String {
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => Path::new("~").join(rest).components().as_path().display().to_string(),
        None => path.display().to_string(),
    }
}

pub fn local_time(at: Millis, zone: &TimeZone) -> DateTime {
    zone.to_datetime(Timestamp::from_millisecond(at.cast_signed()).unwrap_or_default())
}

/// A model's limit on tokens, which is a round number: `4096`, `128k`.
pub fn limit(tokens: u64) -> String {
    if tokens < 10_000 { tokens.to_string() } else { format!("{}k", tokens / 1000) }
}

/// `950`, `12.3k`, `4.5M`.
pub fn tokens(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// A sum that lacks some prices is only a lower bound, and says so with a `+`.
pub fn cost(spent: &Spent) -> String {
    let more = if spent.unpriced_replies > 0 { "+" } else { "" };
    match spent.dollars {
        0.0 if spent.unpriced_replies > 0 => "unknown".to_owned(),
        sum => dollars(sum) + more,
    }
}

/// `$1.25`, or `$0.0042` for less than a cent.
pub fn dollars(sum: f64) -> String {
    if sum > 0.0 && sum < 0.01 { format!("${sum:.4}") } else { format!("${sum:.2}") }
}

/// Anything at all gets one cell.
pub fn bar(symbol: &str, share: f64, cells: usize) -> String {
    symbol.repeat((share.clamp(0.0, 1.0) * cells as f64).ceil() as usize)
}

/// A heading, and then a line for each row.
pub fn spending(title: &str, rows: &[(String, Spent)]) -> Vec<String> {
    let names = rows.iter().map(|(name, _)| width(name)).fold(width(title), usize::max);
    let line = |name: &str, [input, cached, output, cost]: [&str; 4]| {
        let padding = " ".repeat(names - width(name));
        format!("{name}{padding} {input:>7} {cached:>7} {output:>7} {cost:>9}")
    };
    let row = |(name, spent): &(String, Spent)| {
        let rate =
            spent.cache_hit_rate().map_or("-".into(), |rate| format!("{:.0}%", rate * 100.0));
        let [input, output] = [spent.tokens.prompt(), spent.tokens.output].map(tokens);
        line(name, [&input, &rate, &output, &cost(spent)])
    };
    let heading = line(title, ["input", "cached", "output", "cost"]);
    [heading].into_iter().chain(rows.iter().map(row)).collect()
}

/// What an undo covers, as in `3 files and git's state`.
pub fn extent(extent: omp_engine::undo::Extent) -> String {
    match (extent.files, extent.git) {
        (0, true) => "git's state".into(),
        (files, true) => format!("{} and git's state", count(files, "file")),
        (files, false) => count(files, "file"),
    }
}
