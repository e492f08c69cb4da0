use omp_engine::UserError;
use omp_text::figures::count;
use omp_tools::worktree::Worktree;

use super::{Slash, require_idle};
use crate::terminal::app::App;
use crate::terminal::panels::{Choice, Item, undo_table};
use crate::worktrees::{Proposal, find};

pub const COMMAND: Slash = Slash {
    arguments: "[WORKTREE] [--undo] [--markers]",
    ..Slash::new("merge", "Bring a worktree's changes into your checkout", run)
};

const MAX_SHOWN: usize = 200;

fn run(app: &mut App, arguments: &str) -> Result<(), UserError> {
    app.access.require_write_access().and(require_idle(app))?;
    let (mut name, mut undoes, mut markers) = (None, false, false);
    for word in arguments.split_whitespace() {
        match word {
            "--undo" => undoes = true,
            "--markers" => markers = true,
            _ if name.is_none() && !word.starts_with('-') => name = Some(word.to_owned()),
            _ => {
                return Err(UserError::usage(format!("`/merge` does not take `{word}`"))
                    .hint(format!("write it as `/merge {}`", COMMAND.arguments)));
            }
        }
    }
    let (workspace, own) = (app.host.workspace.clone(), app.state.id.clone());
    let here = workspace.cwd.to_string_lossy().into_owned();
    let propose = async move {
        let worktree = match Worktree::holding(&workspace, &here).filter(|_| name.is_none()) {
            Some(worktree) => worktree,
            None => find(&workspace, name.as_deref().unwrap_or("last"))?,
        };
        Proposal::new(&workspace, worktree, undoes, Some(&own)).await
    };
    app.spawn(propose, move |app, proposed| {
        app.on_success(proposed, |app, proposal| offer(app, proposal, markers))
    });
    Ok(())
}

fn offer(app: &mut App, proposal: Proposal, markers: bool) {
    for warning in &proposal.warnings {
        app.warn(warning);
    }
    if let Some(note) = proposal.why_needless() {
        return app.hint(&note);
    }
    app.say(&proposal.heading());
    app.print(undo_table(&proposal.rows(), MAX_SHOWN, &app.look.theme, app.size.columns));
    if let Err(error) = proposal.check_conflicts(markers) {
        return app.fail(&error);
    }
    let choices = [
        ('y', Item::new(format!("Change {}", count(proposal.merge.changes.len(), "file")), true)),
        ('n', Item::new("Leave everything as it is", false)),
    ];
    let chosen = move |app: &mut App, agrees: bool| {
        if agrees {
            // With the terminal lent, quitting cannot cut the merge in half.
            app.lend_terminal(proposal.apply(), |app, (done, warning)| {
                app.say(&done);
                if let Some(warning) = warning {
                    app.warn(&warning);
                }
            });
        }
    };
    app.open(Choice::new("Merge", choices, chosen));
}
