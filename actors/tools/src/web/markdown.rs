//! HTML as the model reads it.

use htmd::HtmlToMarkdown;
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};

/// Conversion recurses, and a page must not overflow the stack.
const MAX_NESTING: usize = 100;
const NOT_TEXT: &[&str] = &["script", "style", "svg", "template", "iframe", "canvas", "img"];

/// Converts HTML to Markdown, less its scripts, styles and images.
pub fn from_html(html: &str) -> std::io::Result<String> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_NESTING),
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder().options(options).scripting_enabled(false);
    converter.skip_tags(NOT_TEXT.into()).build().convert(html)
}
