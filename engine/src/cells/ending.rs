//! How a cell can end, and what the model is then told about its variables.

use super::Language;
use crate::{Outcome, UserError};

/// How a cell ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    Raised,
    /// Stopped, and its kernel lives.
    Interrupted,
    /// Stopped, at the cost of its kernel.
    Killed,
    /// Stopped while it waited for its kernel.
    NotStarted,
    /// The interpreter ended by itself, as the text says.
    Died(String),
    Unavailable(UserError),
}

/// Why a kernel has none of the variables of earlier cells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    Resumed,
    Reset,
    PerCall,
    SandboxChanged,
    Killed,
    Died(String),
}

impl Loss {
    /// What the model is told before the first cell of the new kernel.
    pub fn notice(&self, language: Language) -> String {
        let cause = match self {
            Self::Resumed => "the session was resumed",
            Self::Reset => "the last one was reset",
            Self::PerCall => "python.kernelMode is per-call",
            Self::SandboxChanged => "the sandbox was turned on or off",
            Self::Killed => "the last one was killed",
            Self::Died(exit) => &format!("the last one died ({exit})"),
        };
        format!("[New {} kernel, since {cause}. Earlier variables are gone.]", language.name())
    }
}

/// A cell that did not succeed, and so ended its call.
pub struct Setback {
    pub ending: Ending,
    pub language: Language,
    /// Counting from 0.
    pub index: usize,
    pub cells: usize,
    /// The limit, if that and not the user stopped the cell.
    pub timed_out_ms: Option<u64>,
    /// Each cell has a kernel of its own.
    pub is_single_use: bool,
}

impl Ending {
    /// Why the kernel's variables are gone, if this ending took them.
    pub fn loss(&self) -> Option<Loss> {
        match self {
            Self::Killed => Some(Loss::Killed),
            Self::Died(exit) => Some(Loss::Died(exit.clone())),
            Self::Succeeded
            | Self::Raised
            | Self::Interrupted
            | Self::NotStarted
            | Self::Unavailable(_) => None,
        }
    }
}

impl Setback {
    pub fn outcome(&self) -> Outcome {
        let was_stopped =
            matches!(self.ending, Ending::Interrupted | Ending::Killed | Ending::NotStarted);
        if was_stopped && self.timed_out_ms.is_none() {
            Outcome::Cancelled
        } else {
            Outcome::Failed
        }
    }

    /// What the model is told.
    pub fn text(&self) -> String {
        let (reason, advice) = self.reason_and_advice();
        format!("[{reason}{advice}]")
    }

    /// What happened, which people are shown too, and what follows it for the model alone.
    pub fn reason_and_advice(&self) -> (String, String) {
        let (number, cells, name) = (self.index + 1, self.cells, self.language.name());
        let stopped = match self.timed_out_ms {
            Some(limit) => {
                format!("timed out after {} s (t: sets the limit)", limit as f64 / 1000.0)
            }
            None => "was cancelled".to_owned(),
        };
        let kept = if self.is_single_use {
            "No variables are kept between cells."
        } else {
            "Variables are kept."
        };
        let what = match &self.ending {
            Ending::Succeeded | Ending::Raised => format!("failed. {kept}"),
            Ending::Interrupted => format!("{stopped}. {kept}"),
            Ending::Killed => {
                format!(
                    "{stopped}, and the {name} kernel had to be killed. Its variables are gone."
                )
            }
            Ending::NotStarted => format!("{stopped} before its kernel was free. It did not run."),
            Ending::Died(exit) => {
                format!("ended the {name} kernel ({exit}). Its variables are gone.")
            }
            Ending::Unavailable(error) => format!("did not run: {}.", error.with_hint()),
        };
        let later = match cells - number {
            0 => String::new(),
            1 => format!(" Cell {cells} did not run."),
            _ => format!(" Cells {}-{cells} did not run.", number + 1),
        };
        let has_state = self.ending.loss().is_none() && !self.is_single_use;
        let resend = if number > 1 && has_state {
            format!(" Resend only from cell {number} on.")
        } else {
            String::new()
        };
        let which =
            if cells == 1 { "The cell".into() } else { format!("Cell {number} of {cells}") };
        if let Ending::Died(_) = self.ending {
            let check = " The cell was not run again: check its effects before you repeat it.";
            return (format!("{which} {what}"), format!("{check}{later}"));
        }
        (format!("{which} {what}{later}"), resend)
    }
}
