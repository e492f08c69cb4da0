//! What the pages say in their own words: links, commands and examples.

use omp::SETTINGS;
use std::path::{Path, PathBuf};

use omp_test_support::says;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::DOCS;
use crate::{OMP, scenario};

#[derive(Default)]
struct Page {
    path: PathBuf,
    anchors: Vec<String>,
    links: Vec<String>,
    inline_code: Vec<String>,
    /// Each with its language.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let text = std::fs::read_to_string(path).unwrap();
        let (mut page, mut run) = (Self { path: path.into(), ..Self::default() }, String::new());
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => run.clear(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&run)),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    run.clear();
                    page.blocks.push((language.to_string(), String::new()));
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().1 = run.clone(),
                Event::Start(Tag::Link { dest_url, .. }) => page.links.push(dest_url.to_string()),
                Event::Text(text) => run.push_str(&text),
                Event::Code(code) => {
                    run.push_str(&code);
                    page.inline_code.push(code.to_string());
                }
                _ => {}
            }
        }
        page
    }

    fn blocks_of(&self, wanted: &str) -> impl Iterator<Item = &str> {
        let blocks = self.blocks.iter().filter(move |(language, _)| language == wanted);
        blocks.map(|(_, code)| code.as_str())
    }
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let is_kept = |c: char| c.is_alphanumeric() || " -_".contains(c);
    heading.to_lowercase().replace(|c| !is_kept(c), "").replace(' ', "-")
}

fn page(name: &str) -> Page {
    Page::read(&Path::new(DOCS).join(name))
}

fn topics() -> impl Iterator<Item = String> {
    let names = std::fs::read_dir(DOCS).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).filter(|name| name.ends_with(".md"))
}

fn pages() -> impl Iterator<Item = Page> {
    topics().chain(["../README.md".into(), "../CHANGELOG.md".into()]).map(|name| page(&name))
}

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() {
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let resolves = target.exists()
                && (anchor.is_empty() || Page::read(&target).anchors.contains(&anchor.into()));
            assert!(resolves, "{} links to {link}", page.path.display());
        }
    }
    let listed = page("../README.md").links;
    for name in topics() {
        assert!(listed.contains(&format!("docs/{name}")), "README.md lacks docs/{name}");
    }
}

/// Capitals, brackets and quotes stand for the user's own words, so only subcommands and flags are looked up.
fn unknown_word<'a>(root: &clap::Command, line: &'a str) -> Option<&'a str> {
    let mut command = root;
    let words = line.split_whitespace().skip_while(|word| *word != "omp").skip(1);
    for (index, word) in words.take_while(|word| !["|", ">", "#", "--"].contains(word)).enumerate()
    {
        let has_flag = |flag: &str| command.get_arguments().any(|it| it.get_long() == Some(flag));
        let is_name = word.bytes().all(|byte| byte.is_ascii_lowercase()) && word != "help";
        match (command.find_subcommand(word), word.trim_matches(['[', ']']).strip_prefix("--")) {
            (Some(subcommand), _) => command = subcommand,
            (None, Some(flag)) if !has_flag(flag) => return Some(word),
            (None, None) if index == 0 && is_name => return Some(word),
            _ => {}
        }
    }
    None
}

#[test]
fn every_subcommand_and_flag_that_a_page_names_exists() {
    let mut root = omp::cli::definition();
    root.build();
    assert_eq!(unknown_word(&root, "omp mcp add x --nope"), Some("--nope"));
    for page in pages() {
        let lines = page.blocks_of("sh").chain(page.blocks_of("console")).flat_map(str::lines);
        // A command within another's arguments is checked by itself.
        let lines = lines.flat_map(|line| line.split(['(', ')']));
        let inline =
            page.inline_code.iter().map(String::as_str).filter(|it| it.starts_with("omp "));
        for line in lines.map(|line| line.split(" # ").next().unwrap()).chain(inline) {
            assert_eq!(unknown_word(&root, line), None, "{}: {line}", page.path.display());
        }
    }
}

#[test]
fn every_setting_that_a_page_names_exists() {
    let group = |key: &str| key.split_once('.').map(|(group, _)| group.to_owned());
    let groups: Vec<_> = SETTINGS.settings().filter_map(|it| group(it.key())).collect();
    let is_file = |key: &str| [".json", ".yml", ".md", ".rs"].iter().any(|it| key.ends_with(it));
    for page in pages() {
        // oh-my-pi's old names are listed to say what became of them.
        let is_old = |key: &str| {
            ["memories.enabled", "hindsight.dynamicBankId", "hindsight.agentName"].contains(&key)
        };
        let keys = page.inline_code.iter().filter_map(|code| code.split([':', ' ']).next());
        for key in keys.filter(|key| group(key).is_some_and(|group| groups.contains(&group))) {
            let is_known = SETTINGS.require(key.trim_end_matches(".<name>")).is_ok();
            let is_other = key.ends_with('.') || is_file(key) || is_old(key);
            assert!(is_known || is_other, "{}: {key}", page.path.display());
        }
    }
}

#[test]
fn every_example_of_settings_is_taken_without_a_warning() {
    let omp = scenario([]);
    // The others show `models.yml`, manifests and a workflow.
    let is_of_settings = |page: &Page| {
        !["models.md", "extending.md", "ci.md"].iter().any(|it| page.path.ends_with(it))
    };
    for page in pages().filter(is_of_settings) {
        for example in page.blocks_of("yaml") {
            omp.write_home(".omp/config.yml", example);
            assert_eq!(omp.run(["config", "list"]).ok().stderr, "", "{example}");
        }
    }
}

#[test]
fn the_example_of_models_is_taken_without_a_warning() {
    let omp = scenario([says("Hello.")]);
    let page = page("models.md");
    let example = page.blocks_of("yaml").next().unwrap();
    let example = ["https://llm.example.com", "http://192.168.1.20:8000"]
        .iter()
        .fold(example.replace("!pass show", "!echo"), |it, url| it.replace(url, &omp.model.url()));
    assert_eq!(example.matches("://").count(), example.matches(&omp.model.url()).count());
    omp.write_home(".omp/models.yml", example);
    let run = omp.run(["--model", "office/big-model", "-p", "hello"]).ok();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("Hello.\n", ""));
}

#[test]
fn the_examples_of_exporting_and_of_installing_completions_run() {
    let omp = scenario([says("Hello.")]);
    omp.prompt("hello");
    let jsonl = omp.run(["export", "--format", "jsonl"]).ok().stdout;
    omp.write_home(".claude/projects/one.jsonl", jsonl);
    for name in ["exports.md", "cli.md"] {
        let script = format!(
            r#"omp() {{ "$0" "$@"; }}; {}"#,
            page(name).blocks_of("sh").collect::<String>()
        );
        let mut bash = omp.program("bash");
        omp.start(bash.args(["-ec", &script, OMP])).wait().ok();
    }
    assert!(omp.read("session.html").contains("Hello.") && omp.home.join(".zfunc/_omp").exists());
}
