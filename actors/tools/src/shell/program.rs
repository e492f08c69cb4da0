//! Which shell runs commands.

use std::path::{Path, PathBuf};

use omp_host::Workspace;
use omp_host::process::find_program;

/// Apple has kept this at version 3.2 since 2007, because later ones have another licence.
const APPLES_BASH: &str = "/bin/bash";
/// Where Homebrew and MacPorts put theirs. An editor that starts omp may not have these on its `PATH`.
const NEWER_BASHES: [&str; 3] =
    ["/opt/homebrew/bin/bash", "/usr/local/bin/bash", "/opt/local/bin/bash"];

/// The shell of the `bash` tool.
#[derive(Debug, PartialEq)]
pub struct Shell {
    /// Without one, commands run in `/bin/sh`.
    pub bash: Option<PathBuf>,
    /// What the model must know to write commands for it. Where it has the usual bash and tools, there is nothing.
    pub description: Option<&'static str>,
}

impl Shell {
    /// Chooses the shell. It starts no program, as this comes before a turn's first request.
    pub fn find(workspace: &Workspace) -> Self {
        Self::choose(cfg!(target_os = "macos"), |name| find_program(name, workspace))
    }

    fn choose(is_mac: bool, find: impl Fn(&str) -> Option<PathBuf>) -> Self {
        let Some(first) = find("bash") else {
            return Self { bash: None, description: Some("POSIX sh, as there is no bash") };
        };
        if !is_mac {
            return Self { bash: Some(first), description: None };
        }
        let own = (first != Path::new(APPLES_BASH)).then(|| first.clone());
        match own.or_else(|| NEWER_BASHES.into_iter().find_map(find)) {
            Some(path) => Self {
                bash: Some(path),
                description: Some("bash 4 or later, with BSD tools (`sed -i ''`)"),
            },
            None => Self {
                bash: Some(first),
                description: Some(
                    "bash 3.2, with BSD tools (`sed -i ''`). It lacks `mapfile`, `declare -A`, `${x,,}` and `**`. An \
                     apostrophe breaks a here-document inside `$(…)`, so use `git commit -F - <<'EOF'`",
                ),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_a_mac_with(programs: &[&str]) -> Shell {
        Shell::choose(true, |name| programs.iter().map(PathBuf::from).find(|it| it.ends_with(name)))
    }

    #[test]
    fn a_mac_gets_a_newer_bash_if_it_has_one_and_otherwise_the_model_is_warned() {
        let old = on_a_mac_with(&["/bin/bash"]);
        assert!(old.description.unwrap().starts_with("bash 3.2"));
        let new = on_a_mac_with(&["/bin/bash", "/opt/homebrew/bin/bash"]);
        assert_eq!(new.bash.unwrap(), Path::new("/opt/homebrew/bin/bash"));
        assert_eq!(Shell::choose(false, |_| Some("/bin/bash".into())).description, None);
    }
}
