use omp_host::settings::{Area, Setting};

pub const AREA: Area = Area::new(
    "Extending",
    &[
        &SKILLS,
        &IGNORED_SKILLS,
        &RULES,
        &ALLOWED_PATHS,
        &EXTENSIONS,
        &omp_host::other_agents::ENABLED,
    ],
);

pub const SKILLS: Setting<bool> =
    Setting::new("skills.enabled", || true, "Look for skills.").project_may_set();

pub const IGNORED_SKILLS: Setting<Vec<String>> =
    Setting::new("skills.ignoredSkills", Vec::new, "Skills to leave out, by name or glob.")
        .project_may_set();

pub const RULES: Setting<bool> = Setting::new("rules.enabled", || true, "Look for rules.");

pub const ALLOWED_PATHS: Setting<Vec<String>> = Setting::new(
    "context.allowedPaths",
    Vec::new,
    "Files and folders outside the workspace that a project's instructions may import or link to.",
);

pub const EXTENSIONS: Setting<bool> =
    Setting::new("extensions.enabled", || true, "Run hooks, and offer custom tools.");
