//! Text files as the model sees and changes them.
//!
//! The model works on a [`Document`]'s text, which has no BOM and ends its lines with `\n`. Saving puts back what was
//! taken out, so all that a change does not touch stays as it was, byte for byte.

mod edit;
mod ipynb;
mod multibyte;
mod nearest;
pub mod outline;
pub mod patch;
mod text;

pub use edit::{Edit, EditError, apply, help};
pub use ipynb::{Ipynb, NoHeading};
pub use nearest::nearest;
pub use text::{Document, TextError, text_of};
