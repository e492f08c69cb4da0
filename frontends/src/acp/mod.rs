//! The frontend for editors, over the Agent Client Protocol.
//!
//! One connection ([`editor`]) carries any number of sessions, each with its own folder, settings and task
//! ([`conversation`]). What the editor is shown is a function of the session's state ([`updates`]).
//!
//! Invariant: stdout holds the protocol and nothing else.

mod calls;
mod choices;
mod conversation;
mod editor;
mod prompt;
mod updates;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use agent_client_protocol::v1::schema as acp;
use omp_actors::session::{Opening, Options, Session};
use omp_engine::UserError;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::globals::Globals;
use crate::interruptions::Interruptions;
pub use calls::announcement;
use conversation::{Conversation, Order};
use editor::{Editor, Incoming, Reply};

const SESSIONS_A_PAGE: usize = 200;
/// Requests that one session has yet to look at.
const MAX_ORDERS: usize = 256;

pub struct Launch {
    pub globals: Globals,
    pub options: Options,
    pub model: Option<String>,
}

/// Returns when the editor closes stdin or a signal comes, with every session closed.
pub async fn serve(launch: Launch) -> Result<(), UserError> {
    let mut interruptions = Interruptions::listen()
        .map_err(|error| UserError::new(format!("cannot listen for signals: {error}")))?;
    editor::connect(async |editor, mut incoming| {
        let agent = Rc::new(Agent { launch, editor, sessions: RefCell::default() });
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
    /// Dropping a sender closes its session.
    sessions: RefCell<HashMap<String, mpsc::Sender<Order>>>,
}

/// What `session/new`, `session/load` and `session/resume` ask for.
struct Wanted {
    id: Option<acp::SessionId>,
    cwd: PathBuf,
    servers: Vec<acp::McpServer>,
    shows_history: bool,
}

impl Agent {
    fn receive(self: &Rc<Self>, message: Incoming, tasks: &mut JoinSet<()>) {
        use acp::ClientRequest as Request;
        let (request, reply) = match message {
            Incoming::Cancel(id) => return drop(self.order(&id, Order::Cancel)),
            Incoming::Request(request, reply) => (request, reply),
        };
        let (id, order) = match *request {
            Request::InitializeRequest(_) => return reply.send(Ok(capabilities())),
            Request::ListSessionsRequest(request) => return reply.send(self.list(request)),
            Request::NewSessionRequest(acp::NewSessionRequest { cwd, mcp_servers, .. }) => {
                let wanted = Wanted { id: None, cwd, servers: mcp_servers, shows_history: false };
                return self.open(wanted, reply, tasks);
            }
            Request::LoadSessionRequest(it) => {
                let (id, servers) = (Some(it.session_id), it.mcp_servers);
                return self.open(
                    Wanted { id, cwd: it.cwd, servers, shows_history: true },
                    reply,
                    tasks,
                );
            }
            Request::ResumeSessionRequest(it) => {
                let (id, servers) = (Some(it.session_id), it.mcp_servers);
                return self.open(
                    Wanted { id, cwd: it.cwd, servers, shows_history: false },
                    reply,
                    tasks,
                );
            }
            Request::PromptRequest(it) => (it.session_id, Order::Prompt(it.prompt, reply)),
            Request::CloseSessionRequest(it) => (it.session_id, Order::Close(reply)),
            Request::SetSessionModeRequest(it) => {
                let (choice, value) = (choices::MODE.into(), it.mode_id.to_string());
                (it.session_id, Order::Choose { choice, value, reply })
            }
            Request::SetSessionConfigOptionRequest(it) => {
                let value = it.value.as_value_id().map(ToString::to_string).unwrap_or_default();
                (it.session_id, Order::Choose { choice: it.config_id.to_string(), value, reply })
            }
            _ => return reply.unsupported(),
        };
        if let Some(reply) = self.order(&id, order).and_then(Order::into_reply) {
            let error =
                UserError::usage(format!("session `{id}` is not open, or is too far behind"));
            reply.send::<()>(Err(error.hint("open it with `session/load`")));
        }
    }

    /// Hands back an order that no session takes.
    fn order(&self, id: &acp::SessionId, order: Order) -> Option<Order> {
        match self.sessions.borrow().get(&*id.0) {
            Some(session) => session.try_send(order).err().map(|refused| refused.into_inner()),
            None => Some(order),
        }
    }

    fn open(self: &Rc<Self>, wanted: Wanted, reply: Reply, tasks: &mut JoinSet<()>) {
        let mut order = Order::Greet { shows_history: wanted.shows_history, reply };
        if let Some(id) = &wanted.id {
            match self.order(id, order) {
                Some(untaken) => order = untaken,
                None => return,
            }
        }
        let model = self.launch.model.clone().filter(|_| wanted.id.is_none());
        let session = match self.session(wanted) {
            Ok(session) => session,
            Err(error) => return order.into_reply().map_or((), |it| it.send::<()>(Err(error))),
        };
        let (id, (sender, orders)) = (session.folder().id().to_owned(), mpsc::channel(MAX_ORDERS));
        let _ = sender.try_send(order);
        self.sessions.borrow_mut().insert(id, sender);
        let agent = self.clone();
        tasks.spawn_local(async move {
            Conversation::hold(session, model, &agent.editor, orders).await;
            agent.sessions.borrow_mut().retain(|_, session| !session.is_closed());
        });
    }

    fn session(&self, Wanted { id, cwd, servers, .. }: Wanted) -> Result<Session, UserError> {
        if !cwd.is_absolute() {
            return Err(UserError::usage(format!(
                "`cwd` must be absolute, not `{}`",
                cwd.display()
            )));
        }
        let mcp_servers = servers.iter().map(mcp_entry).collect();
        let options = Options { mcp_servers, ..self.launch.options.clone() };
        let services = self.launch.globals.clone().within(cwd).services_with(options)?;
        choices::ask_unless_told_otherwise(&services)?;
        let opening = match id {
            Some(id) => Opening::Resume(
                services.host.workspace.store().find(&id.0, &services.host.workspace.cwd)?,
            ),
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
        let next = Some(start.saturating_add(SESSIONS_A_PAGE)).filter(|next| *next < all.len());
        let page = all.into_iter().skip(start).take(SESSIONS_A_PAGE).map(|it| {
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
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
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
