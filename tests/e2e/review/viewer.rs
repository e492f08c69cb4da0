//! `/diff` and `/review` in a pseudo-terminal.

use omp_test_support::{Scenario, says};

use super::{by_hand, numbered, turn};
use crate::helpers::calls::bash;
use crate::scenario;
use crate::terminal::answered;

/// One turn, which changed two hunks of `a` and made `b`.
fn changed() -> Scenario {
    let omp = scenario([]).with_file("a", numbered());
    turn(&omp, &[], "go", [bash("sed -i 's/^line 2$/two/;s/line 20/twenty/' a; echo new > b")]);
    omp
}

#[test]
fn a_hunk_or_a_file_that_is_put_back_is_told_to_the_model_and_can_be_undone() {
    let omp = changed();
    by_hand(&omp, "a", "line 21", "mine");
    let both = omp.read("a");
    let mut terminal = omp.terminal(["--continue"]);
    answered(&terminal, "Done.");
    terminal.enter("/diff").until("file 1/2").until("hunk 2/2");
    terminal.send("\tU").until("Put back all of b?").send("y").until("file 1/1");
    terminal.send("nu").until("Put back hunk 2 of a?").send("y").until("hunk 1/1").send("q");
    assert_eq!((omp.read("a"), omp.path("b").exists()), (both.replace("twenty", "line 20"), false));

    omp.model.then([says("Noted.")]);
    answered(&terminal, "Undid the changes to a (only the hunk at line 20)");
    answered(terminal.enter("go on"), "Noted.");
    assert!(omp.last_request().raw().contains("a (only the hunk at line 20)"));
    terminal.enter("/quit");
    terminal.wait();
    omp.run(["undo", "--yes"]).ok();
    assert_eq!(omp.read("a"), both);
}

#[test]
fn a_file_that_has_changed_since_it_was_shown_is_not_put_back() {
    let omp = changed();
    let terminal = omp.terminal(["--continue"]);
    answered(&terminal, "Done.");
    terminal.enter("/diff 1").until("turn 1").until("hunk 2/2");
    by_hand(&omp, "a", "line 3\n", "mine\n");
    let before = omp.read("a");
    terminal.send("Uy").until("has changed since it was shown").until("mine");
    assert_eq!(omp.read("a"), before);
}

#[test]
fn a_comment_on_a_line_becomes_the_next_prompt() {
    let omp = changed();
    omp.model.then([says("Will do.")]);
    let terminal = omp.terminal(["--continue"]);
    answered(&terminal, "Done.");
    terminal.enter("/diff").until("hunk 2/2").send("jjjc").until("A comment");
    terminal.enter("use a digit").until("1 comment").send("q").until_gone("hunk 2/2");
    terminal.until("use a digit").enter("").until("Will do.");
    assert_eq!(omp.last_request().user_messages().last().unwrap(), "a:2\n> two\nuse a digit");
}

#[test]
fn the_reviewer_is_given_the_sessions_changes_and_the_model_its_report() {
    let omp = changed();
    omp.model.then([says("Twenty is misspelt."), says("Fixed.")]);
    let terminal = omp.terminal(["--continue"]);
    answered(&terminal, "Done.");
    answered(terminal.enter("/review mind the spelling"), "Twenty is misspelt.");
    let review = omp.last_request();
    assert!(review.system().contains("You review a change"));
    let assignment = &review.user_messages()[0];
    assert!(assignment.contains("mind the spelling") && assignment.contains("-line 20\n+twenty"));
    answered(terminal.enter("fix it"), "Fixed.");
    assert!(omp.last_request().raw().contains("Twenty is misspelt."));
}

#[test]
fn commands_of_the_users_own_come_first_unless_their_names_are_reserved() {
    let names = ["review", "diff", "status", "init", "export"];
    let omp = scenario(names.map(|name| says(&format!("Did {name}."))));
    for name in names.iter().chain(&["undo"]) {
        omp.write_home(format!(".omp/commands/{name}.md"), format!("My {name} of $ARGUMENTS"));
    }
    let terminal = omp.terminal([]);
    answered(&terminal, "");
    for name in names {
        answered(terminal.enter(&format!("/{name} this")), &format!("Did {name}."));
        assert!(omp.last_request().raw().contains(&format!("My {name} of this")));
    }
    terminal.enter("/undo").until("there is nothing to undo");
}
