//! The part of the fold that works out which tool a call means.
//!
//! Invariant: hooks, the gate and frontends see the tool that runs, under its own name. The model is sent its call as it
//! wrote it.

use serde_json::Value;

use super::{Call, State};
use crate::profile::{MORE_TOOLS, tool_named};
use crate::{CallId, arguments};

impl State {
    /// Gives a new call its tool's own name, and that tool's profile.
    pub(super) fn identify_tool(&self, call: &mut Call) {
        let is_declared = self.epoch.tools.iter().any(|tool| tool.name == call.name);
        if !is_declared && let Some(name) = tool_named(&call.name, &self.profiles) {
            call.rename(name);
        }
        call.logged_profile = self.profiles.get(&call.name).cloned();
    }

    /// Makes a call through [`MORE_TOOLS`] a call of the tool that it names.
    pub(super) fn unwrap_call(&mut self, id: CallId) {
        let Some((name, arguments)) = self.call(id).and_then(|call| self.wrapped_in(call)) else {
            return;
        };
        let profile = self.profiles.get(&name).cloned();
        self.change_call(id, |call| {
            call.rename(&name);
            call.rewrite(&arguments);
            call.logged_profile = profile;
        });
    }

    fn wrapped_in(&self, call: &Call) -> Option<(String, String)> {
        if call.name != MORE_TOOLS {
            return None;
        }
        let mut outer = arguments::parse(&call.arguments).ok()?;
        let name = tool_named(outer.shift_remove("tool")?.as_str()?, &self.profiles)?;
        let inner = match outer.shift_remove("arguments") {
            Some(Value::String(json)) if outer.is_empty() && !json.trim().is_empty() => json,
            Some(Value::Object(inner)) => {
                outer.extend(inner);
                Value::from(outer).to_string()
            }
            // Some models put the tool's arguments beside its name.
            None if !outer.is_empty() => Value::from(outer).to_string(),
            _ => return None,
        };
        Some((name.into(), inner))
    }
}

impl Call {
    fn rename(&mut self, name: &str) {
        if self.name != name {
            let written = std::mem::replace(&mut self.name, name.to_owned());
            self.called_as.get_or_insert(written);
        }
    }
}
