//! A call's arguments, read by the profile of its tool.

use super::{Call, State};
use crate::arguments;
use crate::profile::{Arguments, ToolProfile, format_1};

impl State {
    /// How the tool of this name last described itself.
    pub fn profile(&self, tool: &str) -> &ToolProfile {
        self.profiles.get(tool).map_or_else(|| format_1::profile(tool), |profile| &**profile)
    }
}

impl Call {
    /// Its tool's description of itself when the call was made.
    pub fn profile(&self) -> &ToolProfile {
        self.logged_profile.as_deref().unwrap_or_else(|| format_1::profile(&self.name))
    }

    /// Its arguments under the names of the schema. There are none until they are whole.
    pub fn parsed_arguments(&self) -> Arguments {
        let mut arguments = arguments::parse(&self.arguments).unwrap_or_default();
        self.profile().resolve_aliases(&mut arguments);
        arguments
    }

    /// What an export says that it acts on. Where the log has no profile, that is one argument as it stands.
    pub fn caption(&self, arguments: &Arguments) -> String {
        if let Some(profile) = &self.logged_profile {
            return profile.subject(arguments, "").into_text();
        }
        self.profile().main_argument(arguments)
    }
}
