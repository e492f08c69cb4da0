//! Tool calls, for the tests that care about nothing else in a turn.

use omp_test_support::{Reply, Scenario, Value, calls, json, says};

/// A tool's name and its arguments.
pub type Call = (&'static str, Value);

pub fn read(path: &str) -> Call {
    ("read", json!({"path": path}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Call {
    ("edit", json!({"path": path, "edits": [{"old_text": old, "new_text": new}]}))
}

pub fn write(path: &str, content: &str) -> Call {
    ("write", json!({"path": path, "content": content}))
}

/// A whole reply that runs one command.
pub fn bash(command: &str) -> Reply {
    calls("bash", json!({"command": command}))
}

pub trait Calling {
    /// Has the model make these calls in one reply, in a new run of the last session. Returns what it is told.
    fn results<const N: usize>(&self, calls: [(&str, Value); N]) -> [String; N];

    #[track_caller]
    fn result(&self, tool: &str, arguments: Value) -> String {
        let [result] = self.results([(tool, arguments)]);
        result
    }
}

impl Calling for Scenario {
    #[track_caller]
    fn results<const N: usize>(&self, calls: [(&str, Value); N]) -> [String; N] {
        let add = |reply: Reply, (tool, arguments)| reply.calls(tool, arguments);
        let reply = calls.into_iter().fold(Reply::default().in_deltas_of(1 << 16), add);
        self.model.then([reply, says("done")]);
        if self.requests().is_empty() {
            self.prompt("go");
        } else {
            self.prompt_again("go on");
        }
        let results = self.last_request().tool_results();
        results[results.len() - N..].to_vec().try_into().unwrap()
    }
}

#[track_caller]
pub fn assert_says(result: &str, wanted: &str) {
    assert!(result.contains(wanted), "{wanted:?} is not in {result:?}");
}
