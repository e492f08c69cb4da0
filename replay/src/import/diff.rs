//! Other agents' changes to files, as the hunks of a unified diff.

/// The hunk that adds (`+`) or removes (`-`) a whole file.
pub fn whole(sign: char, content: &str) -> String {
    let lines: String = content.lines().map(|line| format!("{sign}{line}\n")).collect();
    match (sign, content.lines().count()) {
        (_, 0) => lines,
        ('+', count) => format!("@@ -0,0 +1,{count} @@\n{lines}"),
        (_, count) => format!("@@ -1,{count} +0,0 @@\n{lines}"),
    }
}

/// Converts the numbered lines of pi: a sign, a number, a space or a bar, and the text. A line without a number, such
/// as `...`, stands between two hunks.
pub fn unified(numbered: &str) -> String {
    let lines: Vec<_> = numbered.lines().map(parse).collect();
    let (mut hunks, mut shift) = (String::new(), 0);
    for hunk in lines.split(Option::is_none) {
        let hunk: Vec<_> = hunk.iter().flatten().collect();
        let Some(&&(sign, number, _)) = hunk.first() else { continue };
        let without = |other| hunk.iter().filter(|(sign, ..)| *sign != other).count() as i64;
        // Only an added line has its number in the new file.
        let start = if sign == '+' { number - shift } else { number };
        let (old, new) = (without('+'), without('-'));
        hunks += &format!("@@ -{},{old} +{},{new} @@\n", start.max(0), (start + shift).max(0));
        hunks.extend(hunk.iter().map(|(sign, _, text)| format!("{sign}{text}\n")));
        shift += new - old;
    }
    hunks
}

fn parse(line: &str) -> Option<(char, i64, &str)> {
    let sign = line.chars().next().filter(|sign| " +-".contains(*sign))?;
    let rest = line[1..].trim_start();
    let (number, text) = rest.split_once([' ', '|']).unwrap_or((rest, ""));
    Some((sign, number.parse::<u32>().ok()?.into(), text))
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbered_lines_become_hunks() {
        assert_eq!(
            super::unified("  9 a\n+10   b\n    ...\n 20|c d\n-21|e"),
            "@@ -9,1 +9,2 @@\n a\n+  b\n@@ -20,2 +21,1 @@\n c d\n-e\n"
        );
    }
}
