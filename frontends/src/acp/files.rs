//! A session's requests for files, put to an editor that offers `fs`.

use std::io;
use std::path::Path;
use std::time::Duration;

use agent_client_protocol::v1::schema as acp;
use omp_tools::files::FileRequest;
use tokio::sync::mpsc;

use super::editor::Editor;

/// An editor may run a formatter before it answers.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Serves the requests for as long as it is polled. `folder` is spelled as the editor spells it, links and all.
pub async fn serve(
    editor: &Editor,
    offered: acp::FileSystemCapabilities,
    session: acp::SessionId,
    folder: &Path,
    mut requests: mpsc::Receiver<FileRequest>,
) {
    while let Some(FileRequest { name, text, answer }) = requests.recv().await {
        let (session, path) = (session.clone(), folder.join(name));
        let asking = async {
            match text {
                Some(text) => {
                    let request = acp::WriteTextFileRequest::new(session, path, text);
                    editor.ask(request).await.map(|_| String::new())
                }
                None if offered.read_text_file => editor
                    .ask(acp::ReadTextFileRequest::new(session, path))
                    .await
                    .map(|it| it.content),
                None => Err(agent_client_protocol::Error::method_not_found()),
            }
        };
        let result = match omp_host::awake::timeout(TIMEOUT, asking).await {
            Ok(result) => result.map_err(|error| format!("the editor answered: {error}")),
            Err(_) => Err(format!("the editor gave no answer in {} s", TIMEOUT.as_secs())),
        };
        let _ = answer.send(result.map_err(io::Error::other));
    }
    std::future::pending().await
}
