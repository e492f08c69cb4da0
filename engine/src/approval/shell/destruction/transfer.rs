//! What is in the way of a copy, a move or an unpacked archive.

use std::path::{Path, PathBuf};

use super::Inspector;
use crate::approval::losses::Action;
use crate::approval::paths::Kind;
use crate::approval::shell::file_tools::{Folders, Landing, Transfer, Unpack};
use crate::approval::shell::invocation::Invocation;

impl Inspector<'_> {
    pub(super) fn transfer(&mut self, transfer: &Transfer, run: &Invocation) {
        let sources: Vec<_> = transfer.sources.iter().flat_map(|it| self.expand(it, run)).collect();
        for destination in self.expand(&transfer.destination, run) {
            let goes_inside = match transfer.landing {
                Landing::OnTop => false,
                Landing::InsideUnlessLink => self.kind(&destination) == Some(Kind::Folder),
                Landing::Inside | Landing::InsideUnlessSlash => self.is_folder(&destination),
            };
            // Even a source that cannot be told replaces a file.
            if !goes_inside && let Some(action) = &transfer.replaces {
                self.destroy(&action.on(&destination));
            }
            for source in &sources {
                let text = source.to_string_lossy();
                let is_contents = text.ends_with("/.")
                    || (transfer.landing == Landing::InsideUnlessSlash && text.ends_with('/'));
                let landing = match source.file_name() {
                    Some(name) if goes_inside && !is_contents => destination.join(name),
                    _ if goes_inside => self.shell.real_path(&destination),
                    _ => destination.clone(),
                };
                self.land(source, &landing, transfer);
                if transfer.moves {
                    self.moved.push((source.clone(), landing));
                }
            }
        }
        if transfer.moves {
            for source in sources {
                self.destroy(&Action::Move.on(source));
            }
        }
    }

    fn kind(&self, path: &Path) -> Option<Kind> {
        self.shell.entry(path).map(|entry| entry.kind)
    }

    fn land(&mut self, source: &Path, landing: &Path, transfer: &Transfer) {
        match (self.kind(landing), &transfer.folders, &transfer.replaces) {
            (Some(Kind::Folder), Folders::Mirrored(spared), _) => {
                self.destroy(&Action::RemoveTree(spared.clone()).on(landing));
            }
            (Some(Kind::Folder), Folders::Merged, Some(_)) => {
                for (child, _) in self.children(source) {
                    self.land(
                        &child,
                        &landing.join(child.file_name().unwrap_or_default()),
                        transfer,
                    );
                }
            }
            (Some(_), _, Some(action)) => self.destroy(&action.on(landing)),
            _ => {}
        }
    }

    pub(super) fn unpack(&mut self, unpack: &Unpack, run: &Invocation) {
        for folder in self.expand(&unpack.folder, run) {
            let real = self.shell.real_path(&folder);
            if self.children(&real).is_empty() || self.survey().is_disposable(&real) {
                continue;
            }
            for archive in self.expand(&unpack.archive, run) {
                if self.kind(&self.shell.real_path(&archive)) != Some(Kind::File) {
                    continue;
                }
                let [program, option] = unpack.lister;
                let names =
                    self.shell.inspect(&real, &[program, option, &archive.to_string_lossy()]);
                for name in names.unwrap_or_default().lines().filter(|name| !name.ends_with('/')) {
                    let parts = Path::new(name.trim_start_matches('/')).iter().skip(unpack.strip);
                    self.destroy(&Action::Unlink.on(real.join(parts.collect::<PathBuf>())));
                }
            }
        }
    }
}
