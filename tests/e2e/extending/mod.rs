//! What people add to omp: instructions, skills, commands, tools and hooks.

mod commands;
mod hooks;
mod instructions;
mod other_agents;
mod tools;

use omp_test_support::{Reply, Scenario, wait_until_gone};

use crate::scenario;

/// A project with every file that the manual shows.
fn with_examples(replies: impl IntoIterator<Item = Reply>) -> Scenario {
    let (omp, manual) = (scenario(replies), include_str!("../../../docs/extending.md"));
    for example in manual.split("\n`.omp/").skip(1) {
        let (path, rest) = example.split_once("`:\n\n```").unwrap();
        let (_language, rest) = rest.split_once('\n').unwrap();
        omp.write(format!(".omp/{path}"), rest.split_once("```\n").unwrap().0);
    }
    omp
}

/// One of the user's tools or hooks, as a shell script. `keys` is the rest of its manifest.
fn install(omp: &Scenario, name: &str, keys: &str, script: &str) {
    let file = name.rsplit('/').next().unwrap();
    omp.write_home(format!(".omp/{name}.yml"), format!("command: sh ./{file}.sh\n{keys}\n"));
    omp.write_home(format!(".omp/{name}.sh"), script);
}

fn warnings(stderr: &str) -> Vec<&str> {
    stderr.lines().filter(|line| line.starts_with("warning: ")).collect()
}

/// Waits for the program that wrote its id to `pid` to be gone.
fn until_gone(omp: &Scenario) {
    wait_until_gone(&[omp.read("pid").trim().parse().unwrap()]);
}
