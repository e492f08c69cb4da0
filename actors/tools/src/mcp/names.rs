//! `mcp__<server>_<tool>`: a name that every provider takes.
//!
//! Invariant: names are distinct, and one depends only on its own server's tools and on the other servers' names. So
//! the order in which servers connect cannot hand a name, and the approvals under it, to another tool.

use std::collections::HashMap;

pub const PREFIX: &str = "mcp__";
const MAX_LENGTH: usize = 64;
const HASH_DIGITS: usize = 8;

/// The names of `server`'s `tools`, in their order. `servers` are all that are configured.
pub fn assign(server: &str, tools: &[&str], servers: &[&str]) -> Vec<String> {
    let base_name: Vec<_> = tools.iter().map(|tool| base_name(server, tool)).collect();
    let mut uses = HashMap::new();
    for name in &base_name {
        *uses.entry(name).or_insert(0) += 1;
    }
    let own = start_of(server);
    let others = servers.iter().filter(|other| **other != server);
    // Of two servers whose names could start a tool's, the longer has it, and then the one that needed no mending.
    let rivals: Vec<_> = others
        .map(|other| start_of(other))
        .filter(|start| start.len() > own.len() || own != format!("{PREFIX}{server}_"))
        .filter(|start| start.starts_with(&own))
        .collect();
    let name = |(tool, name): (&&str, &String)| {
        let is_unique = uses[name] == 1 || name.strip_prefix(&own) == Some(tool);
        let is_own = !rivals.iter().any(|start| name.starts_with(start));
        if is_unique && is_own && name.len() <= MAX_LENGTH {
            return name.clone();
        }
        let hash = blake3::hash(format!("{server}\0{tool}").as_bytes()).to_hex();
        let kept = &name[..name.len().min(MAX_LENGTH - HASH_DIGITS - 1)];
        format!("{kept}_{}", &hash[..HASH_DIGITS])
    };
    tools.iter().zip(&base_name).map(name).collect()
}

/// Names under which settings may still speak of the tool: without a suffix, and as old oh-my-pi releases spelt it.
pub fn former(server: &str, tool: &str) -> [String; 2] {
    let without_digits = |part: &str| part.replace(|c: char| c.is_ascii_digit(), "_");
    [base_name(server, tool), base_name(&without_digits(server), &without_digits(tool))]
}

/// Whether what someone wrote stands for the tool `name`: `mcp` for all, `mcp__server`, Claude Code's
/// `mcp__server__tool`, or the start of a name and `*`.
pub fn covers(written: &str, name: &str) -> bool {
    let written = written.trim().to_lowercase();
    let Some(rest) = written.strip_prefix(PREFIX) else {
        return written == "mcp" && name.starts_with(PREFIX);
    };
    // The letter keeps an underscore before the star.
    let whole = rest.replace('*', "x");
    let spelt = match whole.split_once("__") {
        Some((server, tool)) => base_name(server, tool),
        None => format!("{PREFIX}{}", slug(&whole, "")),
    };
    match spelt.strip_suffix('x').filter(|_| rest.ends_with('*')) {
        Some(start) => name.starts_with(start),
        None => name == spelt || !rest.contains('_') && name.starts_with(&start_of(rest)),
    }
}

fn base_name(server: &str, tool: &str) -> String {
    let (start, tool) = (start_of(server), slug(tool, "tool"));
    format!("{start}{}", tool.strip_prefix(&start[PREFIX.len()..]).unwrap_or(&tool))
}

fn start_of(server: &str) -> String {
    format!("{PREFIX}{}_", slug(server, "server"))
}

fn slug(text: &str, if_empty: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    if slug.is_empty() { if_empty.into() } else { slug }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_tool_is_covered_by_its_server_by_a_star_and_in_either_spelling() {
        let covering = "mcp mcp__* mcp__My-DB mcp__My-DB__* mcp__my_db_* mcp__my_db_get* mcp__My-DB__get-row \
                        mcp__my_db_get_row";
        let others = "read mcp__my_db_get mcp__My-D mcp__My-D__* mcp__My-DB__get";
        for (all, expected) in [(covering, true), (others, false)] {
            for written in all.split(' ') {
                assert_eq!(covers(written, "mcp__my_db_get_row"), expected, "{written}");
            }
        }
        assert!(!covers("mcp", "read") && !covers("mcp__*", "read"));
    }

    #[test]
    fn names_are_spelt_as_in_oh_my_pi() {
        assert_eq!(assign("My-DB", &["my_db_Query2"], &["My-DB"]), ["mcp__my_db_query2"]);
        assert_eq!(assign("数据", &["…", "a..b_"], &[]), ["mcp__server_tool", "mcp__server_a_b"]);
        assert_eq!(former("s3", "get2")[1], "mcp__s_get");
    }

    #[test]
    fn of_two_tools_with_one_name_the_one_that_was_spelt_so_keeps_it() {
        let names = assign("db", &["Get.Row", "get_row"], &["db"]);
        assert!(names[0].starts_with("mcp__db_get_row_"), "{names:?}");
        assert_eq!(names[1], "mcp__db_get_row");
    }

    #[test]
    fn names_are_legal_and_distinct_whatever_the_servers_call_things() {
        let mut random = fastrand::Rng::with_seed(7);
        let long = "x".repeat(70);
        let pieces = ["a", "b", "A", "_", "-", ".", "é", "a_", &long];
        let mut words = |count| -> BTreeSet<String> {
            let mut word = |_| (0..3).map(|_| pieces[random.usize(..pieces.len())]).collect();
            (0..count).map(&mut word).collect()
        };
        for _ in 0..200 {
            let (servers, tools) = (words(4), words(12));
            let [servers, tools] =
                [&servers, &tools].map(|set| set.iter().map(String::as_str).collect::<Vec<_>>());
            let names: Vec<_> =
                servers.iter().flat_map(|one| assign(one, &tools, &servers)).collect();
            assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), names.len(), "{names:?}");
            let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
            assert!(
                names.iter().all(|name| name.len() <= MAX_LENGTH && name.chars().all(is_legal))
            );
        }
    }
}
