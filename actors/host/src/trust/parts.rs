//! Trust in the parts of other agents' files. Each stands by itself, and the user's own are answered once for all
//! projects.

use std::path::PathBuf;

use omp_engine::UserError;

use super::{Answers, Claim, Content, Status, Trust, claims, path, scripts};
use crate::Workspace;
use crate::other_agents::Part;
use crate::settings::file;

impl Trust {
    /// The one claim of a part, and what the user has said to it.
    pub(crate) fn of_part(workspace: &Workspace, part: &Part) -> Self {
        let claim = claim(workspace, part);
        let file = if part.is_projects { path(workspace) } else { users_path(workspace) };
        let mut answers = Answers::at(&file).unwrap_or_default();
        answers.trusted.retain(|name, _| *name == claim.name);
        Self { claims: vec![claim], answers, file }
    }

    /// Whether the user has yet to answer for the claims as they stand.
    pub fn is_open(&self) -> bool {
        matches!(self.status(), Status::Unasked | Status::Changed)
    }

    /// Forgets every answer about the user's own files of other agents.
    pub fn revoke_users(workspace: &Workspace) -> Result<(), UserError> {
        file::clear(&users_path(workspace))
    }
}

fn claim(workspace: &Workspace, part: &Part) -> Claim {
    let mut digest = blake3::Hasher::new();
    digest.update(part.value.to_string().as_bytes());
    if part.is_projects {
        // The folder that holds `.claude`. The working folder would give another digest wherever omp starts.
        let own = part.file.ancestors().nth(2).filter(|it| it.starts_with(&workspace.root));
        let folder = own.unwrap_or(&workspace.root).to_owned();
        for script in scripts::named_in(&part.value, &[folder], &workspace.root) {
            let (_, of_script) = claims::read_all(&script, workspace).unwrap_or_default();
            digest.update(of_script.as_bytes());
        }
    }
    let main_root = workspace.main_root();
    let within = part.file.strip_prefix(&workspace.root).or(part.file.strip_prefix(&main_root));
    let file = within.ok().filter(|_| part.is_projects).unwrap_or(&part.file);
    Claim {
        name: format!("{} ({})", file.display(), part.kind.name()),
        content: Content::OtherAgents(part.value.clone()),
        digest: digest.finalize().to_string(),
    }
}

fn users_path(workspace: &Workspace) -> PathBuf {
    workspace.home.join("trust/user.json")
}
