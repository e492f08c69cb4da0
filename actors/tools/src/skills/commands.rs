//! The slash commands that Markdown files define: `/name` for a command, and `/skill:name` for a skill.

use omp_engine::output::one_line;
use omp_engine::request::SlashCommand;
use omp_engine::{Attachment, Message, UserError};
use omp_host::Config;

use super::{Definition, Library, template};
use crate::attach::{self, mentions};

const SKILL: &str = "skill:";
/// What `/init` stands for, unless a file defines it.
const INIT: &str = include_str!("init.md");
const ABOUT_CHARACTERS: usize = 200;
const MAX_ATTACHED: usize = 100;

/// The commands, then the skills. It blocks.
pub fn list(config: &Config) -> Vec<SlashCommand> {
    let listed = |prefix: &'static str, library: Library| {
        library.found.into_iter().map(move |(name, definition)| {
            // YAML reads `[file]` as a list.
            let hint = definition.document.get("argumentHint").map(|hint| match hint.as_str() {
                Some(hint) => hint.to_owned(),
                None => hint.to_string().replace('"', ""),
            });
            SlashCommand {
                name: format!("{prefix}{name}"),
                arguments: one_line(&hint.unwrap_or_default(), ABOUT_CHARACTERS),
                about: definition.about(ABOUT_CHARACTERS),
            }
        })
    };
    let commands = listed("", Library::of_commands(config));
    commands.chain(listed(SKILL, Library::of_skills(config))).collect()
}

/// The message that `/name arguments` stands for, or `None` if `text` names nothing that a file defines. It blocks.
pub fn expand(text: &str, config: &Config) -> Result<Option<Message>, UserError> {
    let Some((name, typed)) = template::invocation(text) else { return Ok(None) };
    let name = name.to_lowercase();
    let Some(name) = name.strip_prefix(SKILL) else {
        let library = Library::of_commands(config);
        if name == "init" && !library.found.contains_key(&name) {
            return Ok(Some(Message::from_user(template::fill(INIT.trim_end(), typed))));
        }
        let found = pick(library, "", &name)?;
        return found.map(|found| command(&found, typed, config)).transpose();
    };
    let found = pick(Library::of_skills(config), SKILL, name)?.ok_or_else(|| {
        UserError::usage(format!("there is no skill `{name}`"))
            .hint(format!("write it in `.omp/skills/{name}/SKILL.md`"))
    })?;
    Ok(Some(skill(name, &found, typed)))
}

/// A broken file is an error, and so is a name that is one slip away from a file's, or may have been left out.
fn pick(mut library: Library, prefix: &str, name: &str) -> Result<Option<Definition>, UserError> {
    if let Some(found) = library.found.remove(name) {
        return Ok(Some(found));
    }
    if let Some((_, fault)) = library.warnings.iter().find(|(broken, _)| broken == name) {
        return Err(UserError::new(fault));
    }
    let near = library.found.keys().find(|known| strsim::osa_distance(known, name) == 1);
    let near = near.map(|near| {
        format!("did you mean `/{prefix}{near}`? To send it as a message, put a space before it")
    });
    // A broken skill's own `name` is not known, and neither are the names past a limit.
    let fault = library.warnings.iter().find(|(broken, _)| broken.is_empty() || prefix == SKILL);
    let left_out = fault.map(|(_, fault)| format!("it may have been left out: {fault}"));
    let hints = Vec::from_iter(near.into_iter().chain(left_out));
    if hints.is_empty() {
        return Ok(None);
    }
    Err(UserError::usage(format!("there is no command `/{prefix}{name}`"))
        .hint(hints.join("; or ")))
}

/// Attached, so that the screen shows what was asked and the model learns where the skill's other files are.
fn skill(name: &str, Definition { path, document, .. }: &Definition, typed: &str) -> Message {
    let text = document.body.replace("$ARGUMENTS", typed);
    Message {
        attachments: vec![Attachment { path: path.display().to_string(), text, dimensions: None }],
        ..Message::from_user(format!("Follow the attached skill, `{name}`. {typed}").trim_end())
    }
}

/// Attaches the files that the template names, as in `@README.md` or `@$1`. One that the user named is a mention.
fn command(
    Definition { owner, document, .. }: &Definition,
    typed: &str,
    config: &Config,
) -> Result<Message, UserError> {
    let mut message = Message::from_user(template::fill(&document.body, typed));
    let searched = template::fill(&document.body, &typed.replace('@', ""));
    for path in
        mentions::in_prompt(&searched).filter_map(|it| attach::named_by(it, &config.workspace))
    {
        owner.admit(&config.workspace.resolve(path), config).map_err(UserError::new)?;
        if message.attachments.len() >= MAX_ATTACHED {
            return Err(UserError::new(format!("the command names over {MAX_ATTACHED} files"))
                .hint("leave out the @ of those that the model can read when it needs them"));
        }
        if message.attachments.iter().all(|attached| attached.path != path) {
            attach::file(&mut message, path, &config.workspace)?;
        }
    }
    Ok(message)
}
