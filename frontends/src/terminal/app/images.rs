//! Files for the images that the terminal cannot draw.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use omp_draw::Images;
use omp_engine::{CallId, ToolKind, UserError};

use super::App;

impl App {
    /// Saves the images of a finished call in the session's folder, and prints where they are.
    pub(super) fn save_images(&mut self, id: CallId) {
        let (Some(folder), Some(call)) = (&self.access.folder, self.state.call(id)) else { return };
        // An image that was read has a file already, which the call's line names.
        if self.unsaved || call.profile().kind == ToolKind::Read {
            return;
        }
        let folder = folder.artifacts();
        let mut files = Vec::new();
        for (image, number) in call.images().zip(1..) {
            let extension = image.mime.rsplit('/').next().unwrap_or_default();
            let is_drawn = match self.look.images {
                Images::Labels => false,
                Images::Kitty => extension == "png",
                Images::ITerm => true,
            };
            if !is_drawn {
                files.push((
                    folder.join(format!("{id}-{number}.{extension}")),
                    image.base64.clone(),
                ));
            }
        }
        if files.is_empty() {
            return;
        }
        // Unwrapped, so that a path can be clicked or copied whole.
        let paths = files
            .iter()
            .map(|(path, _)| self.look.muted(format!("  Saved as {}", self.short_path(path))));
        let paths: Vec<_> = paths.collect();
        self.print(paths);
        let save = move || -> std::io::Result<()> {
            std::fs::create_dir_all(&folder)?;
            for (path, data) in files {
                std::fs::write(path, BASE64_STANDARD.decode(data).map_err(std::io::Error::other)?)?;
            }
            Ok(())
        };
        let failed = |error| UserError::new(format!("cannot save the image: {error}"));
        self.off_thread(move |_| save().map_err(failed), App::report);
    }
}
