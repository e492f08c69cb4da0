//! A model that follows a script, on every protocol. Like a real service, it answers 400 to a malformed history.

mod faults;
mod reply;
mod request;
mod streams;

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub use reply::{Reply, calls, raw, refuses, says, thinks};
pub use request::{Request, Said};

use crate::http::{Connection, HttpRequest, HttpServer};
use crate::wait_for;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Messages,
    Chat,
    Responses,
    Gemini,
}

impl Protocol {
    pub const ALL: [Self; 4] = [Self::Messages, Self::Chat, Self::Responses, Self::Gemini];

    /// The scripted model that speaks it, as `--model` takes it: `scripted/chat`.
    pub fn model(self) -> String {
        format!("scripted/{}", self.id())
    }

    pub fn id(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Its name in `models.yml`.
    pub fn api(self) -> &'static str {
        match self {
            Self::Messages => "anthropic-messages",
            Self::Chat => "openai-completions",
            Self::Responses => "openai-responses",
            Self::Gemini => "google-generative-ai",
        }
    }

    fn at(path: &str) -> Option<Self> {
        match path.rsplit(['/', ':']).next()? {
            "messages" | "streamRawPredict" => Some(Self::Messages),
            "completions" => Some(Self::Chat),
            "responses" => Some(Self::Responses),
            "streamGenerateContent" => Some(Self::Gemini),
            _ => None,
        }
    }
}

/// What the scripted model signs a thought with. It refuses a thought that comes back with anything else.
pub fn signature_of(protocol: Protocol, thought: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (protocol, thought).hash(&mut hasher);
    format!("seal{:016x}", hasher.finish())
}

type Responder = Arc<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;

#[derive(Default)]
struct Script {
    replies: VecDeque<Reply>,
    responder: Option<Responder>,
    routes: Vec<(String, Value)>,
    requests: Vec<Request>,
    other_requests: Vec<HttpRequest>,
    faults: Vec<String>,
}

pub struct ScriptedModel {
    server: HttpServer,
    script: Arc<Mutex<Script>>,
}

impl ScriptedModel {
    /// Each request gets the next reply. One request too many gets a 400.
    pub fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let script = Arc::new(Mutex::new(Script {
            replies: replies.into_iter().collect(),
            ..Script::default()
        }));
        let served = script.clone();
        Self {
            server: HttpServer::start(move |request, connection| {
                answer(&served, request, connection)
            }),
            script,
        }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Adds to the end of the script.
    pub fn then(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().unwrap().replies.extend(replies);
    }

    /// `responder` is asked first. Where it gives `None`, the script answers.
    pub fn respond_with(
        &self,
        responder: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
    ) {
        self.script.lock().unwrap().responder = Some(Arc::new(responder));
    }

    /// Answers requests for `path`, such as `/llama.cpp/v1/models`, with `body`.
    pub fn route(&self, path: &str, body: Value) {
        self.script.lock().unwrap().routes.push((path.to_owned(), body));
    }

    pub fn requests(&self) -> Vec<Request> {
        self.script.lock().unwrap().requests.clone()
    }

    /// Waits for the request with this number, from 1.
    #[track_caller]
    pub fn until_request(&self, number: usize) -> Request {
        wait_for("a request", || self.script.lock().unwrap().requests.get(number - 1).cloned())
    }

    /// Those that did not ask for a reply, such as discovery's.
    pub fn other_requests(&self) -> Vec<HttpRequest> {
        self.script.lock().unwrap().other_requests.clone()
    }

    /// What was wrong with each malformed history.
    pub fn faults(&self) -> Vec<String> {
        self.script.lock().unwrap().faults.clone()
    }
}

fn answer(
    shared: &Mutex<Script>,
    http: HttpRequest,
    connection: &mut Connection,
) -> io::Result<()> {
    let path = http.path.split('?').next().unwrap_or_default().to_owned();
    let mut script = shared.lock().unwrap();
    let Some(protocol) = Protocol::at(&path).filter(|_| http.method == "POST") else {
        script.other_requests.push(http);
        return match script.routes.iter().rfind(|(route, _)| *route == path) {
            Some((_, body)) => connection.send_json(200, body),
            None => connection.send_json(404, &json!({"error": {"message": "no such route"}})),
        };
    };
    let request = Request::new(protocol, http);
    let fault = faults::check(&request).err();
    script.requests.push(request.clone());
    script.faults.extend(fault.clone());
    let (number, responder) = (script.requests.len(), script.responder.clone());
    drop(script);
    let reply = fault
        .map(|fault| refuses(400, &fault))
        .or_else(|| responder?(&request))
        .or_else(|| shared.lock().unwrap().replies.pop_front())
        .unwrap_or_else(|| refuses(400, &format!("the script has no reply for request {number}")));
    reply.send(&request, number, connection)
}
