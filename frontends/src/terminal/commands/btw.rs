use omp_engine::UserError;
use omp_engine::request::AskAside;
use omp_text::{Line, markdown};

use super::Slash;
use crate::terminal::app::App;

pub const COMMAND: Slash = Slash {
    arguments: "QUESTION",
    ..Slash::new("btw", "Ask on the side, without adding to the conversation", run)
};

fn run(app: &mut App, question: &str) -> Result<(), UserError> {
    let question = question.to_owned();
    app.hint("asking on the side");
    app.query(AskAside { question: question.clone() }, move |app, answer| {
        let (look, theme) = (app.look, app.look.theme);
        let mut lines =
            Line::new("btw ", theme.accent).with(question, theme.muted).wrap(look.width);
        lines.extend(look.indented(2, |look| markdown::draw(&answer, look)));
        app.print(lines);
    });
    Ok(())
}
