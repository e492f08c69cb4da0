//! The INI files in which `aws` and `gcloud` keep their settings.

use std::collections::BTreeMap;

/// The settings of one section, with their names in lower case.
pub fn section(text: &str, wanted: &str) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    let mut is_wanted = false;
    // A line that is indented further than the setting before it belongs to that one, as under `s3 =`.
    let mut outer_indent = None;
    for line in text.lines() {
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        if content.starts_with(['#', ';']) || outer_indent.is_some_and(|outer| indent > outer) {
            continue;
        }
        if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_wanted = name.replace('"', "").split_whitespace().eq(wanted.split_whitespace());
            outer_indent = None;
        } else if let Some((name, value)) = content.split_once(['=', ':']) {
            outer_indent = Some(indent);
            if is_wanted && !value.trim().is_empty() {
                settings.insert(name.trim().to_lowercase(), value.trim().to_owned());
            }
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_has_its_own_settings_and_no_nested_ones() {
        let text = "[default]\nregion = a\n\n[profile  work] # mine\r\n; note\r\nRegion=b\r\n\
            s3 =\r\n  region = nested\r\nrole_arn = arn:aws:iam::1:role/x\r\n[other]\nkey = c\n";
        let found: Vec<_> =
            section(text, "profile work").iter().map(|(name, it)| format!("{name} {it}")).collect();
        assert_eq!(found, ["region b", "role_arn arn:aws:iam::1:role/x"]);
    }
}
