//! Files for the images that the terminal cannot draw.

use std::io;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use omp_draw::Images;
use omp_engine::state::Call;
use omp_engine::{CallId, Image, ToolKind, UserError};
use omp_store::SessionFolder;

/// An image, and where in its session's folder it goes.
pub struct ImageFile {
    pub path: PathBuf,
    base64: String,
}

/// The files for those of a call's images that a terminal with this `support` only names.
pub fn undrawn(folder: &SessionFolder, id: CallId, call: &Call, support: Images) -> Vec<ImageFile> {
    let file = |(image, number): (&Image, usize)| {
        let extension = image.mime.rsplit('/').next().unwrap_or_default();
        let is_drawn = match support {
            Images::Labels => false,
            Images::Kitty => extension == "png",
            Images::ITerm => true,
        };
        // An image that was read has a file already, which the call's line names.
        (!is_drawn && call.profile().kind != ToolKind::Read).then(|| ImageFile {
            path: folder.artifacts().join(format!("{id}-{number}.{extension}")),
            base64: image.base64.clone(),
        })
    };
    call.images().zip(1..).filter_map(file).collect()
}

impl ImageFile {
    pub fn save(&self) -> Result<(), UserError> {
        let write = || {
            let bytes = BASE64_STANDARD.decode(&self.base64).map_err(io::Error::other)?;
            omp_store::files::create_private_parent(&self.path)?;
            std::fs::write(&self.path, bytes)
        };
        write().map_err(|error| UserError::new(format!("cannot save the image: {error}")))
    }
}
