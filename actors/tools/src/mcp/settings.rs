use omp_host::settings::{Area, Setting};

pub const AREA: Area = Area::new("MCP", &[&PROJECT_CONFIG, &MAX_LISTED, &TIMEOUT]);

pub const PROJECT_CONFIG: Setting<bool> = Setting::new(
    "mcp.enableProjectConfig",
    || true,
    "A trusted project's `.mcp.json` and `.omp/mcp.json` count.",
);

pub const MAX_LISTED: Setting<usize> = Setting::new(
    "mcp.maxListedTools",
    || 20,
    "With more MCP tools than this, the model looks them up when it needs them.",
);

pub const TIMEOUT: Setting<Option<u64>> = Setting::new(
    "mcp.timeoutMs",
    || None,
    "How long any MCP server has to start or to answer, in place of its own `timeout`; 0 is no limit.",
)
.variable("OMP_MCP_TIMEOUT_MS");
