//! A slash command's text, with what was typed after its name put in.

/// The name and the arguments of `/name arguments`. `/etc/hosts` and `/notes.txt` are paths.
pub fn invocation(text: &str) -> Option<(&str, &str)> {
    let (word, arguments) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let name = word.strip_prefix('/').filter(|name| !name.contains(['/', '.']))?;
    Some((name, arguments.trim()))
}

/// Replaces `$1`, `$@`, `$ARGUMENTS` and `$@[start:length]`. What was typed is never searched for placeholders itself,
/// and follows a template that has none.
pub fn fill(template: &str, typed: &str) -> String {
    let words = words(typed);
    let mut filled = String::new();
    let mut rest = template;
    let mut is_placed = false;
    while let Some((before, after)) = rest.split_once('$') {
        filled.push_str(before);
        rest = after;
        match placeholder(after, typed, &words) {
            Some(_) if before.ends_with('\\') => filled.replace_range(filled.len() - 1.., "$"),
            Some((value, after)) => {
                filled.push_str(&value);
                rest = after;
                is_placed = true;
            }
            None => filled.push('$'),
        }
    }
    filled.push_str(rest);
    if is_placed || typed.is_empty() { filled } else { format!("{filled}\n\n{typed}") }
}

/// The value of the placeholder that `text`, which follows a `$`, starts with, and the text after it.
fn placeholder<'a>(text: &'a str, typed: &str, words: &[&str]) -> Option<(String, &'a str)> {
    let some = |start: usize, length| {
        words.iter().skip(start - 1).take(length).copied().collect::<Vec<_>>().join(" ")
    };
    let slice = || {
        let (start, rest) = position(text.strip_prefix("@[")?)?;
        let rest = rest.strip_prefix(':').unwrap_or(rest);
        let (length, rest) = position(rest).unwrap_or((usize::MAX, rest));
        Some((some(start, length), rest.strip_prefix(']')?))
    };
    let all =
        || Some((typed.to_owned(), text.strip_prefix('@').or(text.strip_prefix("ARGUMENTS"))?));
    slice().or_else(all).or_else(|| position(text).map(|(start, rest)| (some(start, 1), rest)))
}

/// A leading number from 1 to 99. `$100` is money.
fn position(text: &str) -> Option<(usize, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text[..text.len() - rest.len()].parse().ok()?;
    (1..100).contains(&number).then_some((number, rest))
}

/// Quotes join words only where they open one and close it, so that prose keeps its apostrophes.
fn words(typed: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), typed.trim_start());
    while !rest.is_empty() {
        let quoted = ['"', '\''].into_iter().find_map(|quote| {
            let (word, after) = rest.strip_prefix(quote)?.split_once(quote)?;
            after.chars().next().is_none_or(char::is_whitespace).then_some((word, after))
        });
        let (word, after) = quoted.or(rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_go_where_the_template_says() {
        for (template, typed, filled) in [
            ("Fix $1 in $2.", r#"it "two words""#, "Fix it in two words."),
            ("[$1|$2|$3]", "don't 'a b'", "[don't|a b|]"),
            ("$@ / $ARGUMENTS", "a  \"b\"\nc", "a  \"b\"\nc / a  \"b\"\nc"),
            ("$@[2]|$@[2:]|$@[2:2]|$@[9:1]", "a b c d", "b c d|b c d|b c|"),
            ("$1 $2", "$2 $@", "$2 $@"),
            ("$10", "a b c d e f g h i j", "j"),
            (r"awk '{print \$1}' $1", "é", "awk '{print $1}' é"),
            (r"$0, $100, $HOME, \$x and $", "a b", "$0, $100, $HOME, \\$x and $\n\na b"),
            ("Review.", "", "Review."),
        ] {
            assert_eq!(fill(template, typed), filled);
        }
    }
}
