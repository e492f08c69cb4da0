//! How often the default mode and `write` mode ask about the shell commands of recorded Claude Code sessions:
//! `cargo bench -- questions FOLDER`, where the folder holds the sessions' `.jsonl` files.
//!
//! No command is run, and the disk is not looked at. Each is judged on an imagined machine where its paths exist.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::error::Error;
use std::fs;

use omp_engine::approval::shell::{self, Node, Patterns, Shell, WordPart};
use omp_engine::approval::{Mode, Policy, ToolApprovalDecision, ToolTier, resolve};
use serde_json::Value;

use crate::imagined_machine::ImaginedMachine;

/// A shell command, with the folder that its session began in and the one that it ran in.
struct Recorded {
    workspace: String,
    folder: String,
    line: String,
}

fn commands_of(session: &str) -> Vec<Recorded> {
    let (mut commands, mut workspace, mut seen) = (Vec::new(), None, HashSet::new());
    for record in session.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let Some(folder) = record["cwd"].as_str() else { continue };
        let workspace = workspace.get_or_insert_with(|| folder.to_owned());
        for block in record["message"]["content"].as_array().into_iter().flatten() {
            if block["name"] == "Bash"
                && let Some(line) = block["input"]["command"].as_str()
                && seen.insert(block["id"].to_string())
            {
                let workspace = workspace.clone();
                commands.push(Recorded { workspace, folder: folder.into(), line: line.into() });
            }
        }
    }
    commands
}

/// The programs that run unasked, each with the options that it was given.
type Readers = BTreeMap<String, BTreeSet<String>>;

fn note_readers(node: &Node, readers: &mut Readers) {
    match node {
        Node::Command { words, .. } => {
            let text = |part: &WordPart| match part {
                WordPart::Bare(text) | WordPart::Quoted(text) => text.clone(),
                _ => String::new(),
            };
            let words: Vec<String> = words.iter().map(|it| it.iter().map(text).collect()).collect();
            let program = match &words[..] {
                [git, option, _, name, ..] if git == "git" && option == "-C" => {
                    format!("git {name}")
                }
                [git, name, ..] if git == "git" => format!("git {name}"),
                _ => words.first().cloned().unwrap_or_default(),
            };
            let options = words.iter().filter(|word| word.starts_with('-'));
            let names = options.filter_map(|it| {
                it.split(|c: char| c == '=' || c == ' ' || c.is_ascii_digit()).next()
            });
            readers.entry(program).or_default().extend(names.map(String::from));
        }
        Node::Sequence(parts) | Node::List(parts) | Node::Pipeline(parts) => {
            for part in parts {
                note_readers(part, readers);
            }
        }
        Node::Subshell(body) | Node::Redirected { body, .. } => note_readers(body, readers),
        _ => {}
    }
}

pub fn run() -> Result<(), Box<dyn Error>> {
    let Some(folder) = crate::words().nth(1) else {
        println!("needs a folder of Claude Code sessions: cargo bench -- questions FOLDER");
        return Ok(());
    };
    let files: BTreeSet<_> = fs::read_dir(&folder)?.flatten().map(|entry| entry.path()).collect();
    let (mut total, mut saving, mut asked) = (0, 0, 0);
    let (mut reading, mut readers) = (0, Readers::new());
    for file in files.iter().filter(|file| file.extension().is_some_and(|it| it == "jsonl")) {
        for command in commands_of(&String::from_utf8_lossy(&fs::read(file)?)) {
            let machine = ImaginedMachine::at(&command.workspace);
            let decision = shell::judge(
                &command.line,
                command.folder.as_ref(),
                &Patterns::default(),
                &machine,
            );
            total += 1;
            if shell::commands(&command.line, command.folder.as_ref(), &machine).only_read {
                let lowered = ToolApprovalDecision { tier: ToolTier::Read, ..decision.clone() };
                if resolve(&lowered, None, Mode::Write).policy == Policy::Allow {
                    reading += 1;
                    note_readers(&machine.parse(&command.line), &mut readers);
                }
            }
            saving += usize::from(!decision.destroys.is_empty());
            if resolve(&decision, None, Mode::default()).policy == Policy::Prompt {
                asked += 1;
                let loss = decision.losses.first().map(|loss| &loss.reason);
                let reason = decision.reason.as_ref().or(loss).map_or("", String::as_str);
                println!("{reason}\n    {:.300}", format!("{:?}", command.line));
            }
        }
    }
    if total == 0 {
        return Err(format!("no `.jsonl` file in {folder} holds a shell command").into());
    }
    let share = 100.0 * f64::from(asked) / f64::from(total);
    println!("{asked} of {total} commands ask ({share:.2}%), and {saving} have files saved first");
    for (program, options) in readers {
        println!("{program}: {}", Vec::from_iter(options).join(" "));
    }
    let share = 100.0 * f64::from(reading) / f64::from(total);
    println!(
        "{reading} of {total} commands run unasked in `write` mode ({share:.1}%), with those options"
    );
    Ok(())
}
