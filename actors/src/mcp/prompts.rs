//! The servers' prompts, as slash commands.

use omp_engine::output::one_line;
use omp_engine::{Message, UserError};
use omp_tools::mcp::Prompt;
use omp_tools::mcp::content::{self, Content};
use omp_tools::picture;
use serde_json::json;

use super::Servers;

/// A server's prompt, as a slash command.
#[derive(Clone, Debug)]
pub struct PromptCommand {
    /// `server:prompt`.
    pub name: String,
    pub arguments: String,
    pub about: String,
    server: String,
    prompt: Prompt,
}

impl Servers {
    /// The prompts of the servers that are known so far.
    pub fn prompts(&self) -> Vec<PromptCommand> {
        let mut commands = Vec::new();
        for server in self.all() {
            let prompts = server.catalogue.iter().flat_map(|catalogue| &catalogue.prompts);
            commands.extend(prompts.map(|prompt| PromptCommand {
                name: prompt.command(server.name()),
                arguments: prompt.usage(),
                about: one_line(prompt.description.as_deref().unwrap_or_default(), 200),
                server: server.name().into(),
                prompt: prompt.clone(),
            }));
        }
        commands
    }

    /// The message that `/server:prompt words` stands for, or `None` for any other text.
    pub async fn expand(&self, text: &str) -> Result<Option<Message>, UserError> {
        let command = text.strip_prefix('/').unwrap_or_default();
        let (name, typed) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        let Some((server, _)) = name.split_once(':') else { return Ok(None) };
        self.refresh(Vec::new()).await;
        self.started(|it| it.name().eq_ignore_ascii_case(server)).await;
        let found = self.prompts().into_iter().find(|it| it.name.eq_ignore_ascii_case(name));
        let Some(PromptCommand { server, prompt, arguments: usage, .. }) = found else {
            return Ok(None);
        };
        // Prose may have a lone apostrophe, and a `#` that starts no comment.
        let quoted = Some(typed).filter(|typed| typed.contains('"')).and_then(shlex::split);
        let words = quoted.unwrap_or_else(|| typed.split_whitespace().map(Into::into).collect());
        let arguments = prompt.bind(&words).map_err(|reason| {
            UserError::usage(format!("cannot run `/{name}`: {reason}"))
                .hint(format!("write it as `{}`", format!("/{name} {usage}").trim_end()))
        })?;
        let parameters = json!({"name": prompt.name, "arguments": arguments});
        let result = self.request(&server, "prompts/get", parameters, None).await?;
        let (mut message, mut texts) = (Message::default(), Vec::new());
        for piece in content::of_prompt(&result) {
            match piece {
                Content::Text(text) => texts.push(text),
                Content::Image(base64) => match picture::admit(base64).await {
                    Ok(picture) => message.images.push(picture.image),
                    Err(fault) => texts.push(format!("[An image is left out: {fault}.]")),
                },
            }
        }
        Ok(Some(Message { text: texts.join("\n\n"), ..message }))
    }
}
