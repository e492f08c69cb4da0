//! Tokens and dollars as people read them, in the terminal and in `omp stats`.

use omp_engine::state::Spent;

use crate::terminal::text::width;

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
        dollars if dollars > 0.0 && dollars < 0.01 => format!("${dollars:.4}{more}"),
        dollars => format!("${dollars:.2}{more}"),
    }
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
