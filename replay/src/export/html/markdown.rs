//! Markdown as HTML that can only be read.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, html};

const SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];

/// Renders Markdown. HTML in the text is shown as it was written. An image becomes a link, so opening the page tells
/// nobody.
pub fn to_html(text: &str) -> String {
    // For each open link, whether it is one on the page.
    let mut links = Vec::new();
    let sanitize = |event| match event {
        Event::Html(markup) | Event::InlineHtml(markup) => Some(Event::Text(markup)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::CodeBlock)),
        Event::Start(
            Tag::Link { link_type, dest_url, title, id }
            | Tag::Image { link_type, dest_url, title, id },
        ) => {
            let is_kept = SCHEMES.iter().any(|scheme| dest_url.starts_with(scheme));
            links.push(is_kept);
            is_kept.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            links.pop()?.then_some(Event::End(TagEnd::Link))
        }
        other => Some(other),
    };
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut page = String::new();
    html::push_html(&mut page, Parser::new_ext(text, options).filter_map(sanitize));
    // The page's policy allows no style attribute.
    page.replace("<td style=\"text-align: ", "<td class=\"")
        .replace("<th style=\"text-align: ", "<th class=\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_and_only_plain_links_are_links() {
        assert_eq!(
            to_html(
                "<b>x</b> [a](javascript:go()) ![b](https://example.com/b.png)\n\n<script>go()</script>"
            ),
            "<p>&lt;b&gt;x&lt;/b&gt; a <a href=\"https://example.com/b.png\">b</a></p>\n\
             <pre><code>&lt;script&gt;go()&lt;/script&gt;</code></pre>\n"
        );
    }
}
