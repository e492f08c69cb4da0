use std::collections::BTreeMap;

use rustix::process::Pid;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::*;
use crate::Workspace;

fn workspace(folder: &tempfile::TempDir) -> Workspace {
    let variables = BTreeMap::from([("HOME".into(), folder.path().into())]);
    Workspace::locate(folder.path(), variables).unwrap()
}

fn shell(script: &str, workspace: &Workspace) -> (Child, BufReader<Receiver>) {
    let (output, end) = output_pipe().unwrap();
    let child = Command::new("sh", workspace).args(["-c", script]).stdout(end).spawn().unwrap();
    (child, BufReader::new(output))
}

#[tokio::test]
async fn a_child_leads_a_session_and_has_only_the_variables_that_it_is_given() {
    let folder = tempfile::tempdir().unwrap();
    let workspace = workspace(&folder);
    let (child, mut output) = shell("cat; echo $PWD ${CARGO-unset}; exit 3", &workspace);
    let mut text = String::new();
    output.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, format!("{} unset\n", workspace.cwd.display()));
    assert_eq!(child.wait().await.unwrap(), Exit::Code(3));

    let (child, _output) = shell("sleep 600", &workspace);
    assert_eq!(
        rustix::process::getsid(Pid::from_raw(child.id())).unwrap().as_raw_pid(),
        child.id()
    );
}

#[tokio::test]
async fn terminating_reaches_other_groups_and_those_that_ignore_term() {
    let folder = tempfile::tempdir().unwrap();
    let script = "trap '' TERM; bash -c 'set -m; sleep 600 & echo ready; wait'";
    let (child, mut output) = shell(script, &workspace(&folder));
    output.read_line(&mut String::new()).await.unwrap();
    child.terminate().await;
    assert_eq!(child.wait().await.unwrap(), Exit::Signal(9));
    assert_eq!(output.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_program_that_cannot_start_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let workspace = workspace(&folder);
    let missing = Command::new("no-such-program", &workspace).spawn().unwrap_err();
    assert_eq!(missing.to_string(), "there is no program `no-such-program` to run");
    let nowhere = Command::new("sh", &workspace).cwd(folder.path().join("gone")).spawn();
    assert_eq!(nowhere.unwrap_err().kind(), io::ErrorKind::NotFound);
}
