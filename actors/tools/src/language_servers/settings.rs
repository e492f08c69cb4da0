use std::collections::BTreeMap;

use omp_host::settings::Setting;

use super::Definition;

pub const ENABLED: Setting<bool> =
    Setting::new("lsp.enabled", || true, "Offer the `lsp` tool where a language server is found.")
        .project_may_tighten(|user, project| user && project);

pub const ON_EDIT: Setting<bool> = Setting::new(
    "lsp.diagnosticsOnEdit",
    || true,
    "Add the errors that a change brings to its result, from the servers that are running.",
)
.project_may_set();

pub const TIMEOUT: Setting<u32> = Setting::new(
    "lsp.timeout",
    || 60,
    "The seconds that a language server has to start and answer.",
)
.project_may_set();

pub const SERVERS: Setting<BTreeMap<String, Definition>> = Setting::new(
    "lsp.servers",
    BTreeMap::new,
    "More language servers, and changes to the known ones, by name.",
);
