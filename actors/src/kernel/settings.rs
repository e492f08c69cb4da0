use omp_engine::cells::Language;
use omp_host::Config;
use omp_host::settings::{Area, Setting};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const AREA: Area =
    Area::new("Cells", &[&PYTHON, &JS, &PYTHON_INTERPRETER, &KERNEL_MODE, &JS_INTERPRETER]);

pub const PYTHON: Setting<bool> = Setting::new("eval.py", || true, "Whether Python cells may run.")
    .variable("PI_PY")
    .project_may_tighten(|user, project| user && project);

pub const JS: Setting<bool> = Setting::new("eval.js", || true, "Whether JavaScript cells may run.")
    .variable("PI_JS")
    .project_may_tighten(|user, project| user && project);

pub const PYTHON_INTERPRETER: Setting<String> = Setting::new(
    "python.interpreter",
    String::new,
    "The program that runs Python cells. Empty: a virtual environment's, else the one on `PATH`.",
);

pub const JS_INTERPRETER: Setting<String> = Setting::new(
    "js.interpreter",
    String::new,
    "The Node.js or Bun that runs JavaScript cells. Empty: `node`, else `bun`, on `PATH`.",
);

pub const KERNEL_MODE: Setting<KernelMode> = Setting::new(
    "python.kernelMode",
    KernelMode::default,
    "`session` keeps Python's variables from cell to cell. `per-call` gives each cell a new kernel.",
)
.project_may_set();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KernelMode {
    #[default]
    Session,
    PerCall,
}

/// Whether each cell of the language gets a kernel of its own.
pub(super) fn is_single_use(language: Language, config: &Config) -> bool {
    language == Language::Python && config.get(&KERNEL_MODE) == KernelMode::PerCall
}

/// The setting that turns a language on.
pub fn enabled(language: Language) -> &'static Setting<bool> {
    match language {
        Language::Python => &PYTHON,
        Language::Js => &JS,
    }
}

/// The setting that names a language's interpreter.
pub(super) fn interpreter(language: Language) -> &'static Setting<String> {
    match language {
        Language::Python => &PYTHON_INTERPRETER,
        Language::Js => &JS_INTERPRETER,
    }
}
