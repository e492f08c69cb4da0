use omp_test_support::{Scenario, Terminal, calls, json, says, wait_until};
use vt100::{Cell, Color};

use super::{IDLE, answered};
use crate::scenario;

const ASKS_FOR_BACKGROUND: &str = "\x1b]11;?";

/// The cell in this column of the first row that has the text.
fn cell(terminal: &Terminal, text: &str, column: u16) -> Cell {
    let screen = terminal.emulated();
    let row = screen.rows(0, 80).position(|row| row.contains(text)).unwrap();
    screen.cell(row.try_into().unwrap(), column).unwrap().clone()
}

fn colourful(omp: Scenario) -> Scenario {
    omp.with_variable("COLORTERM", "truecolor")
}

#[test]
fn a_prompt_is_a_band_that_suits_the_background_which_the_terminal_reports() {
    for (answer, band) in [
        ("\x1b]11;rgb:0000/0000/0000\x07", Color::Rgb(21, 33, 55)),
        ("\x1b]11;rgb:ffff/ffff/ffff\x1b\\", Color::Rgb(215, 227, 249)),
    ] {
        let omp = colourful(scenario([says("Hello.")]));
        let terminal = omp.terminal([]);
        wait_until("the question", || terminal.output().contains(ASKS_FOR_BACKGROUND));
        terminal.send("gre").send(answer).enter("et");
        answered(&terminal, "Hello.");
        assert_eq!(cell(&terminal, "> greet", 79).bgcolor(), band);
        assert_eq!(cell(&terminal, "Hello.", 0).bgcolor(), Color::Default);
    }
}

#[test]
fn a_terminal_that_never_answers_gets_the_conversation_without_tints() {
    let omp = colourful(scenario([says("Hello.")]));
    let terminal = omp.terminal(["greet"]);
    answered(&terminal, "Hello.");
    assert_eq!(cell(&terminal, "> greet", 79).bgcolor(), Color::Default);
}

#[test]
fn the_theme_and_the_status_line_can_be_set() {
    let settings = "terminal: {theme: light, accent: magenta, statusLine: [mode, model]}";
    let omp = colourful(scenario([says("Hello.")])).with_config(settings);
    let terminal = omp.terminal(["greet"]);
    answered(&terminal, "Hello.");
    let mark = cell(&terminal, "> greet", 0);
    assert_eq!((mark.fgcolor(), mark.bgcolor()), (Color::Idx(5), Color::Rgb(215, 227, 249)));
    assert!(terminal.screen().contains("\nyolo · chat  "), "{}", terminal.screen());
    assert!(!terminal.output().contains(ASKS_FOR_BACKGROUND));
}

#[test]
fn the_first_screen_names_the_model_and_the_mode_and_leaves_nothing_behind() {
    let omp = scenario([says("Hello.")]);
    let terminal = omp.terminal(["--approval-mode", "write"]);
    terminal.until("/chat  ").until("mode    write").until("Say what you want done").enter("greet");
    answered(&terminal, "Hello.");
    assert!(terminal.everything().starts_with("> greet"), "{}", terminal.everything());
}

#[test]
fn the_users_command_keeps_its_colours_and_the_model_gets_none() {
    let script = "test -t 1 && printf 'plain \\033[31mred\\033[0m\\n'; exit 1";
    let omp = scenario([says("Seen.")]).with_file("paint", script);
    let terminal = omp.terminal([]);
    terminal.enter("!sh paint").until("exit 1").until(IDLE);
    let colours = [2, 8].map(|column| cell(&terminal, "plain red", column).fgcolor());
    assert_eq!(colours, [Color::Default, Color::Idx(1)]);
    terminal.enter("look").until("Seen.");
    assert!(omp.requests()[0].body.to_string().contains("plain red"));
}

#[test]
fn an_image_that_cannot_be_drawn_gives_a_path() {
    let png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
    let input =
        format!("*** Cell js\ndisplay({{type: 'image', data: '{png}', mimeType: 'image/png'}})");
    let omp = scenario([calls("eval", json!({"input": input})), says("Drawn.")]);
    let terminal = Terminal::start(omp.command(["go"]), 200, 24);
    answered(&terminal, "Drawn.");
    let screen = terminal.screen();
    let path = screen.split_once("Saved as ").unwrap().1.lines().next().unwrap();
    let path = omp.home.join(path.trim_start_matches("~/"));
    wait_until("the file", || {
        std::fs::read(&path).is_ok_and(|bytes| bytes.starts_with(b"\x89PNG"))
    });
}

#[test]
fn the_resume_list_shows_the_folder_and_the_line_that_matches() {
    let omp = scenario([says("First.\nThe Parser drops a comma.")]);
    answered(&omp.terminal(["greet"]), "comma");
    let terminal = omp.terminal(["--resume"]);
    terminal.until("project · 1 turn").send("parser").until("    The Parser drops a comma.");
}

#[test]
fn a_first_start_offers_local_models() {
    let omp = scenario([]).unconfigured();
    let terminal = omp.terminal([]);
    terminal.until("local models, with no key").enter("ollama").until("ollama lists no model");
}
