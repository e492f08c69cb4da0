//! The frontend for editors, over the Agent Client Protocol.
//!
//! One connection ([`editor`]) carries any number of sessions, each with its own folder, settings and task
//! ([`conversation`]). What the editor is shown is a function of the session's state ([`updates`]).
//!
//! Invariant: stdout holds the protocol and nothing else.

mod calls;
mod choices;
mod commands;
mod conversation;
mod editor;
mod files;
mod login;
mod prompt;
mod undo;
mod updates;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use agent_client_protocol::v1::schema as acp;
use omp_actors::session::{Opening, Options, Session};
use omp_engine::UserError;
use omp_tools::files::{EditorFiles, FileRequest};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::globals::Globals;
use crate::interruptions::Interruptions;
pub use calls::announcement;
use conversation::{Conversation, SessionRequest};
use editor::{Editor, Incoming, Reply};

const SESSIONS_PER_PAGE: usize = 200;
/// Requests that one session has yet to look at.
const MAX_PENDING_REQUESTS: usize = 256;

/// What `omp acp` was started with.
pub struct Launch {
    pub globals: Globals,
    pub options: Options,
    pub model: Option<String>,
}

/// Serves an editor until it closes stdin or a signal comes, and then closes every session.
pub async fn serve(launch: Launch) -> Result<(), UserError> {
    let mut interruptions = Interruptions::listen()
        .map_err(|error| UserError::new(format!("cannot listen for signals: {error}")))?;
    editor::connect(async |editor, mut incoming| {
        let agent =
            Rc::new(Agent { launch, editor, fs: RefCell::default(), sessions: RefCell::default() });
        let mut tasks = JoinSet::new();
        loop {
            tokio::select! {
                biased;
                Some(message) = incoming.recv() => agent.receive(message, &mut tasks),
                Some(_) = tasks.join_next() => {}
                () = agent.editor.gone() => break,
                () = interruptions.next() => break,
            }
        }
        agent.sessions.take();
        tasks.join_all().await;
    })
    .await
}

struct Agent {
    launch: Launch,
    editor: Editor,
    /// What the editor can do with files.
    fs: RefCell<acp::FileSystemCapabilities>,
    /// Dropping a sender closes its session.
    sessions: RefCell<HashMap<String, mpsc::Sender<SessionRequest>>>,
}

/// What `session/new`, `session/load` and `session/resume` ask for.
struct OpenRequest {
    id: Option<acp::SessionId>,
    cwd: PathBuf,
    servers: Vec<acp::McpServer>,
    shows_history: bool,
}

impl Agent {
    fn receive(self: &Rc<Self>, message: Incoming, tasks: &mut JoinSet<()>) {
        use acp::ClientRequest as Request;
        let (request, reply) = match message {
            Incoming::Cancel(id) => return drop(self.forward(&id, SessionRequest::Cancel)),
            Incoming::Request(request, reply) => (request, reply),
        };
        let (id, request) = match *request {
            Request::InitializeRequest(acp::InitializeRequest {
                client_capabilities: client,
                ..
            }) => {
                let response = capabilities().auth_methods(vec![login::method(&client)]);
                self.fs.replace(client.fs);
                return reply.send(Ok(response));
            }
            Request::AuthenticateRequest(_) => {
                return drop(tasks.spawn_local(self.clone().authenticate(reply)));
            }
            Request::ListSessionsRequest(request) => return reply.send(self.list(request)),
            Request::NewSessionRequest(acp::NewSessionRequest { cwd, mcp_servers, .. }) => {
                let wanted =
                    OpenRequest { id: None, cwd, servers: mcp_servers, shows_history: false };
                return self.open(wanted, reply, tasks);
            }
            Request::LoadSessionRequest(it) => {
                let (id, servers) = (Some(it.session_id), it.mcp_servers);
                let wanted = OpenRequest { id, cwd: it.cwd, servers, shows_history: true };
                return self.open(wanted, reply, tasks);
            }
            Request::ResumeSessionRequest(it) => {
                let (id, servers) = (Some(it.session_id), it.mcp_servers);
                let wanted = OpenRequest { id, cwd: it.cwd, servers, shows_history: false };
                return self.open(wanted, reply, tasks);
            }
            Request::PromptRequest(it) => (it.session_id, SessionRequest::Prompt(it.prompt, reply)),
            Request::CloseSessionRequest(it) => (it.session_id, SessionRequest::Close(reply)),
            Request::SetSessionModeRequest(it) => {
                let (choice, value) = (choices::MODE.into(), it.mode_id.to_string());
                (it.session_id, SessionRequest::Choose { choice, value, reply })
            }
            Request::SetSessionConfigOptionRequest(it) => {
                let choice = it.config_id.to_string();
                let value = it.value.as_value_id().map(ToString::to_string).unwrap_or_default();
                (it.session_id, SessionRequest::Choose { choice, value, reply })
            }
            _ => return reply.unsupported(),
        };
        if let Some(request) = self.forward(&id, request) {
            let error =
                UserError::usage(format!("session `{id}` is not open, or is too far behind"));
            request.refuse(error.hint("open it with `session/load`"));
        }
    }

    /// Passes a request to its session, or hands it back if none takes it.
    fn forward(&self, id: &acp::SessionId, request: SessionRequest) -> Option<SessionRequest> {
        match self.sessions.borrow().get(&*id.0) {
            Some(session) => session.try_send(request).err().map(|refused| refused.into_inner()),
            None => Some(request),
        }
    }

    fn open(self: &Rc<Self>, wanted: OpenRequest, reply: Reply, tasks: &mut JoinSet<()>) {
        let mut request = SessionRequest::Open { shows_history: wanted.shows_history, reply };
        if let Some(id) = &wanted.id {
            match self.forward(id, request) {
                Some(untaken) => request = untaken,
                None => return,
            }
        }
        let model = self.launch.model.clone().filter(|_| wanted.id.is_none());
        let ((to_editor, file_requests), folder) = (mpsc::channel(1), wanted.cwd.clone());
        let session = match self.session(wanted, to_editor) {
            Ok(session) => session,
            Err(error) => return request.refuse(error),
        };
        let (sender, requests) = mpsc::channel(MAX_PENDING_REQUESTS);
        let _ = sender.try_send(request);
        self.sessions.borrow_mut().insert(session.folder().id().to_owned(), sender);
        let agent = self.clone();
        tasks.spawn_local(async move {
            let (id, fs) = (session.folder().id().to_owned().into(), agent.fs.borrow().clone());
            tokio::select! {
                () = Conversation::serve(session, model, &agent.editor, requests) => {}
                () = files::serve(&agent.editor, fs, id, &folder, file_requests) => {}
            }
            agent.sessions.borrow_mut().retain(|_, session| !session.is_closed());
        });
    }

    /// Signing in happens in a terminal, so this only says whether it has.
    async fn authenticate(self: Rc<Self>, reply: Reply) {
        let Launch { globals, model, .. } = &self.launch;
        match async { globals.host()?.providers.choose_model(model.as_deref()).await }.await {
            Ok(_) => reply.send(Ok(json!({}))),
            Err(error) => reply.require_login(&error),
        }
    }

    fn session(
        &self,
        wanted: OpenRequest,
        to_editor: mpsc::Sender<FileRequest>,
    ) -> Result<Session, UserError> {
        let OpenRequest { id, cwd, servers, .. } = wanted;
        if !cwd.is_absolute() {
            let message = format!("`cwd` must be absolute, not `{}`", cwd.display());
            return Err(UserError::usage(message));
        }
        let mcp_servers = servers.iter().map(mcp_entry).collect();
        let options = Options { mcp_servers, ..self.launch.options.clone() };
        let mut services = self.launch.globals.clone().within(cwd).services_with(options)?;
        let files = EditorFiles { root: services.host.workspace.cwd.clone(), requests: to_editor };
        std::sync::Arc::make_mut(&mut services).editor_files =
            self.fs.borrow().write_text_file.then_some(files);
        choices::ask_unless_told_otherwise(&services)?;
        let workspace = &services.host.workspace;
        let opening = match id {
            Some(id) => Opening::Resume(workspace.store().find(&id.0, &workspace.cwd)?),
            None => Opening::New,
        };
        Session::open(services, opening)
    }

    fn list(
        &self,
        request: acp::ListSessionsRequest,
    ) -> Result<acp::ListSessionsResponse, UserError> {
        let cwd = request.cwd.map(|cwd| cwd.canonicalize().unwrap_or(cwd));
        let start = request.cursor.as_deref().unwrap_or("0").parse::<usize>();
        let start = start.map_err(|_| UserError::usage("that cursor is not one of omp's"))?;
        let mut all = self.launch.globals.workspace()?.store().try_list()?;
        all.retain(|it| {
            it.meta.parent.is_none() && cwd.as_ref().is_none_or(|cwd| it.meta.is_in(cwd))
        });
        let next = Some(start.saturating_add(SESSIONS_PER_PAGE)).filter(|next| *next < all.len());
        let page = all.into_iter().skip(start).take(SESSIONS_PER_PAGE).map(|it| {
            let at = jiff::Timestamp::from_millisecond(it.meta.updated_at.cast_signed()).ok();
            acp::SessionInfo::new(it.id, it.meta.cwd)
                .title(it.meta.title)
                .updated_at(at.map(|at| at.to_string()))
        });
        Ok(acp::ListSessionsResponse::new(page.collect())
            .next_cursor(next.map(|at| at.to_string())))
    }
}

fn capabilities() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new())
        .close(acp::SessionCloseCapabilities::new());
    let capabilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true).sse(true))
        .session_capabilities(sessions);
    acp::InitializeResponse::new(agent_client_protocol::schema::ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(acp::Implementation::new("omp", env!("CARGO_PKG_VERSION")))
}

/// The protocol's form differs from that of `mcp.json` only in having lists of pairs for objects.
fn mcp_entry(server: &acp::McpServer) -> (String, Value) {
    let mut entry = json!(server);
    let name = |named: &Value| named["name"].as_str().unwrap_or_default().to_owned();
    for table in ["env", "headers"] {
        let pairs = entry[table].as_array().into_iter().flatten();
        entry[table] = Map::from_iter(pairs.map(|pair| (name(pair), pair["value"].clone()))).into();
    }
    (name(&entry), entry)
}
