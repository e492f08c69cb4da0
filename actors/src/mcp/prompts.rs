//! The servers' prompts, as slash commands.

use omp_engine::output::one_line;
use omp_engine::request::SlashCommand;
use omp_engine::{Message, UserError};
use omp_tools::mcp::Prompt;
use omp_tools::mcp::content::{self, Content};
use omp_tools::picture;
use serde_json::json;

use super::Servers;

impl Servers {
    /// The prompts of the servers that are known so far.
    pub fn prompts(&self) -> Vec<SlashCommand> {
        let command = |(server, prompt): (String, Prompt)| SlashCommand {
            name: prompt.command(&server),
            arguments: prompt.usage(),
            about: one_line(prompt.description.as_deref().unwrap_or_default(), 200),
        };
        self.prompts_by_server().into_iter().map(command).collect()
    }

    fn prompts_by_server(&self) -> Vec<(String, Prompt)> {
        let mut found = Vec::new();
        for server in self.all() {
            let prompts = server.catalogue.iter().flat_map(|catalogue| &catalogue.prompts);
            found.extend(prompts.map(|prompt| (server.name().to_owned(), prompt.clone())));
        }
        found
    }

    /// The message that `/server:prompt words` stands for, or `None` for any other text.
    pub async fn expand(&self, text: &str) -> Result<Option<Message>, UserError> {
        let command = text.strip_prefix('/').unwrap_or_default();
        let (name, typed) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        let Some((server, _)) = name.split_once(':') else { return Ok(None) };
        self.refresh(Vec::new()).await;
        self.started(|it| it.name().eq_ignore_ascii_case(server)).await;
        let mut prompts = self.prompts_by_server().into_iter();
        let found = prompts.find(|(server, it)| it.command(server).eq_ignore_ascii_case(name));
        let Some((server, prompt)) = found else { return Ok(None) };
        let usage = prompt.usage();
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
