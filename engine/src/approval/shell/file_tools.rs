//! What redirections and the common file tools do to their arguments. Nothing here looks at the disk.

use std::path::PathBuf;

use super::invocation::{Argument, Invocation};
use super::options::Options;
use crate::approval::losses::{Action, Spared, Wildcard};

/// One thing that a command does to files.
pub enum Change {
    Direct(Argument, Action),
    Transfer(Transfer),
    Unpack(Unpack),
}

/// A copy, a move or a link, which replaces what is where its sources land.
pub struct Transfer {
    pub sources: Vec<Argument>,
    pub destination: Argument,
    pub landing: Landing,
    /// What happens to a file that is in the way, unless it is kept.
    pub replaces: Option<Action>,
    /// What happens to a folder that is in the way.
    pub folders: Folders,
    pub moves: bool,
}

/// Where a source lands when the destination is a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Landing {
    Inside,
    /// Inside, unless the destination is a link to the folder.
    InsideUnlessLink,
    /// Inside, unless a slash follows the source, which then stands for its contents.
    InsideUnlessSlash,
    OnTop,
}

/// What a copy does to a folder that is in its way.
pub enum Folders {
    Kept,
    Merged,
    /// Whatever the source lacks is deleted.
    Mirrored(Spared),
}

/// An archive that is unpacked over what is in a folder.
pub struct Unpack {
    /// The command that prints the archive's names, without the archive.
    pub lister: [&'static str; 2],
    pub archive: Argument,
    pub folder: Argument,
    /// How many leading folders are taken off each name.
    pub strip: usize,
}

/// What a command and its redirections do to files.
pub fn changes(run: &Invocation) -> Vec<Change> {
    let mut changes = by_program(run);
    for output in run.output_files() {
        let action = if output.appends { Action::Append } else { Action::Overwrite };
        changes.push(Change::Direct(output.file.clone(), action));
    }
    changes
}

/// Every path that `run` may change, whether or not it exists.
pub fn written(run: &Invocation) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for change in changes(run) {
        match change {
            Change::Direct(file, _) => paths.extend(run.paths([&file])),
            Change::Unpack(unpack) => paths.extend(run.paths([&unpack.folder])),
            Change::Transfer(transfer) => {
                let sources = run.paths(&transfer.sources);
                for destination in run.paths([&transfer.destination]) {
                    let names = sources.iter().filter_map(|source| source.file_name());
                    paths.extend(names.map(|name| destination.join(name)));
                    paths.push(destination);
                }
                if transfer.moves {
                    paths.extend(sources);
                }
            }
        }
    }
    paths
}

fn each(files: impl IntoIterator<Item = Argument>, action: Action) -> Vec<Change> {
    files.into_iter().map(|file| Change::Direct(file, action.clone())).collect()
}

fn by_program(run: &Invocation) -> Vec<Change> {
    let parse = |valued| Options::parse(run.arguments(), valued);
    match run.program() {
        "rm" if run.has_option(&['r', 'R'], "recursive") => {
            each(parse("").operands, Action::remove_all())
        }
        "rimraf" => each(parse("").operands, Action::remove_all()),
        "npx" if parse("").operand(0) == "rimraf" => {
            each(parse("").operands.split_off(1), Action::remove_all())
        }
        "rm" | "unlink" | "rmdir" => each(parse("").operands, Action::Unlink),
        "tee" | "sponge" if run.has_option(&['a'], "append") => {
            each(parse("").operands, Action::Append)
        }
        "tee" | "sponge" => each(parse("").operands, Action::Overwrite),
        "truncate" | "shred" => {
            each(parse("-s -r -n --size --reference").operands, Action::Overwrite)
        }
        "sed" | "gsed" => edited_in_place(parse("-e -f --expression --file")),
        "perl" | "ruby" => edited_in_place(parse("-e -E -I -M -r")),
        "awk" | "gawk" if run.has(&["inplace"]) => each(parse("-i -f -v").operands, Action::Unlink),
        "yq" if run.has_option(&['i'], "inplace") => each(parse("").operands, Action::Overwrite),
        "patch" if !run.has(&["--dry-run"]) => {
            each(parse("-p -i -d -o -F").operands.into_iter().take(1), Action::Overwrite)
        }
        "dd" => {
            let output = |word: &Argument| {
                Some(Argument { text: word.text.strip_prefix("of=")?.into(), ..*word })
            };
            each(run.operands().filter_map(output), Action::Overwrite)
        }
        "sort" | "shuf" | "iconv" | "pandoc" | "gpg" => {
            each(parse("-o --output -t -k").value("-o --output"), Action::Overwrite)
        }
        "curl" => downloads(&parse("-o --output --output-dir -H -d -X -u -A -w -F")),
        "wget" => {
            let outputs = "-O -o --output-document --output-file";
            each(parse(outputs).values(outputs).cloned(), Action::Overwrite)
        }
        "gzip" | "gunzip" | "bzip2" | "bunzip2" | "xz" | "unxz" => {
            let options = parse("-S -T");
            let keeps = options.has("-k --keep -c --stdout -l --list -t --test");
            each(options.operands.into_iter().filter(|_| !keeps), Action::Move)
        }
        "cp" | "mv" | "ln" | "install" | "scp" => {
            copy(run).into_iter().map(Change::Transfer).collect()
        }
        "rsync" => rsync(run).into_iter().map(Change::Transfer).collect(),
        "tar" | "gtar" | "bsdtar" => tar(run).into_iter().collect(),
        "unzip" => unzip(&parse("-d -x -P")).into_iter().collect(),
        _ => Vec::new(),
    }
}

/// The changes of `sed -i` and the like. The script may be among the operands, which does no harm, since no file has
/// its name.
fn edited_in_place(options: Options) -> Vec<Change> {
    if !options.has("-i --in-place") {
        return Vec::new();
    }
    let action = if options.has("--follow-symlinks") { Action::Overwrite } else { Action::Unlink };
    each(options.operands, action)
}

fn downloads(curl: &Options) -> Vec<Change> {
    let mut files: Vec<_> = curl.values("-o --output").cloned().collect();
    if curl.has("-O --remote-name --remote-name-all") {
        let names = curl.operands.iter().filter_map(|url| url.text.rsplit('/').next());
        files.extend(names.map(Argument::of));
    }
    if let Some(folder) = curl.value("--output-dir") {
        for file in &mut files {
            file.text = format!("{}/{}", folder.text, file.text);
        }
    }
    each(files, Action::Overwrite)
}

fn copy(run: &Invocation) -> Option<Transfer> {
    let program = run.program();
    let valued = match program {
        "scp" => "-P -i -o -F -J",
        _ => "-t --target-directory -S --suffix -m --mode -o --owner -g --group",
    };
    let mut options = Options::parse(run.arguments(), valued);
    if program == "install" && options.has("-d --directory") {
        return None;
    }
    let destination = match options.value("-t --target-directory") {
        Some(folder) => folder,
        None if program == "ln" && options.operands.len() == 1 => Argument::of("."),
        None => options.operands.pop()?,
    };
    let replaces = match program {
        "ln" => options.has("-f --force").then_some(Action::Unlink),
        _ if options.has("-n --no-clobber") => None,
        "cp" | "scp" if !options.has("--remove-destination") => Some(Action::Overwrite),
        _ => Some(Action::Unlink),
    };
    let landing = if options.has("-T --no-target-directory") {
        Landing::OnTop
    } else if program == "ln" && options.has("-n -h --no-dereference") {
        Landing::InsideUnlessLink
    } else {
        Landing::Inside
    };
    let merges = matches!(program, "cp" | "scp") && options.has("-r -R -a --recursive --archive");
    let folders = if merges { Folders::Merged } else { Folders::Kept };
    let moves = program == "mv";
    Some(Transfer { sources: options.operands, destination, landing, replaces, folders, moves })
}

fn rsync(run: &Invocation) -> Option<Transfer> {
    let valued = "-e --rsh -f --filter --exclude --include --exclude-from --files-from --chmod";
    let mut options = Options::parse(run.arguments(), valued);
    if options.has("-n --dry-run --list-only") || options.operands.len() < 2 {
        return None;
    }
    let folders = if options.has_prefix("--del") {
        let excluded = options.values("--exclude").filter(|_| !options.has("--delete-excluded"));
        let patterns = excluded.flat_map(Argument::alternatives);
        let names = patterns.map(|name| Wildcard::new(name.text.trim_matches('/'), false));
        Folders::Mirrored(Spared { names: names.collect(), repositories: false })
    } else {
        Folders::Merged
    };
    Some(Transfer {
        destination: options.operands.pop()?,
        landing: Landing::InsideUnlessSlash,
        replaces: (!options.has("--ignore-existing")).then_some(Action::Unlink),
        folders,
        moves: options.has("--remove-source-files"),
        sources: options.operands,
    })
}

fn tar(run: &Invocation) -> Option<Change> {
    let mut arguments = run.arguments().to_vec();
    // In `tar xzf a.tgz`, the first word is options without their dash.
    let first = arguments.first_mut()?;
    if !first.text.starts_with('-') {
        let others = first.text.replace('f', "");
        first.text = format!("-{others}{}", if first.text.contains('f') { "f" } else { "" });
    }
    let options = Options::parse(&arguments, "-f --file -C --directory --strip-components");
    let archive = options.value("-f --file")?;
    if options.has("-c --create") {
        return Some(Change::Direct(archive, Action::Overwrite));
    }
    let keeps = options.has("-k --keep-old-files --skip-old-files -O --to-stdout");
    let strip = options.value("--strip-components").and_then(|count| count.text.parse().ok());
    (options.has("-x --extract --get") && !keeps).then(|| {
        Change::Unpack(Unpack {
            lister: ["tar", "-tf"],
            archive,
            folder: options.value("-C --directory").unwrap_or_else(|| Argument::of(".")),
            strip: strip.unwrap_or(0),
        })
    })
}

/// What `unzip -o` unpacks. Without `-o`, unzip asks before it replaces a file, and a command has nobody to answer.
fn unzip(options: &Options) -> Option<Change> {
    Some(Change::Unpack(Unpack {
        lister: ["unzip", "-Z1"],
        archive: options.operands.first().filter(|_| options.has("-o"))?.clone(),
        folder: options.value("-d").unwrap_or_else(|| Argument::of(".")),
        strip: 0,
    }))
}
