//! As much of Hindsight as a fault needs: it keeps what it is sent, and recalls what it is told to.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use omp_test_support::http::{HttpRequest, HttpServer};
use omp_test_support::{Value, json, wait_until};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Health {
    #[default]
    Well,
    Slow,
    /// Hangs up on every request.
    Down,
    /// Answers nothing until its health changes.
    Hanging,
    /// Queues a retain, and then fails to store it.
    Losing,
}

#[derive(Default)]
pub struct Staged {
    pub health: Health,
    pub facts: Vec<&'static str>,
    pub models: Vec<Value>,
    pub requests: Vec<HttpRequest>,
    /// Every item that was stored, in order.
    pub items: Vec<Value>,
    lost: Vec<String>,
}

pub struct Hindsight {
    server: HttpServer,
    staged: Arc<Mutex<Staged>>,
}

impl Hindsight {
    pub fn start() -> Self {
        let staged = Arc::<Mutex<Staged>>::default();
        let shared = staged.clone();
        let server = HttpServer::start(move |request, connection| {
            shared.lock().unwrap().requests.push(request.clone());
            loop {
                let health = shared.lock().unwrap().health;
                match health {
                    Health::Hanging if !connection.is_abandoned() => {
                        std::thread::sleep(Duration::from_millis(20))
                    }
                    Health::Down | Health::Hanging => return connection.hang_up(),
                    Health::Slow => break std::thread::sleep(Duration::from_millis(800)),
                    Health::Well | Health::Losing => break,
                }
            }
            let answer = shared.lock().unwrap().answer(&request);
            connection.send_json(200, &answer)
        });
        Self { server, staged }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn staged(&self) -> MutexGuard<'_, Staged> {
        self.staged.lock().unwrap()
    }

    /// The requests whose path ends so.
    pub fn asked(&self, ending: &str) -> Vec<HttpRequest> {
        self.staged().requests.iter().filter(|it| it.path.ends_with(ending)).cloned().collect()
    }

    pub fn until_asked(&self, ending: &str) {
        wait_until(ending, || !self.asked(ending).is_empty());
    }

    /// One field of every item that was stored.
    pub fn stored(&self, field: &str) -> Vec<String> {
        self.staged().items.iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
    }
}

impl Staged {
    fn answer(&mut self, request: &HttpRequest) -> Value {
        let (path, body) = (request.path.split('?').next().unwrap(), request.json());
        match path.rsplit('/').next().unwrap() {
            "recall" => {
                let fact =
                    |text: &&str| json!({"text": text, "type": "world", "mentioned_at": null});
                json!({"results": self.facts.iter().map(fact).collect::<Vec<_>>()})
            }
            "reflect" => json!({"text": "On reflection, yes."}),
            "memories" => {
                match self.health {
                    Health::Losing => self.lost.push(body["operation_id"].as_str().unwrap().into()),
                    _ => self.items.extend(body["items"].as_array().unwrap().clone()),
                }
                json!({"success": true, "operation_id": body["operation_id"]})
            }
            "mental-models" => json!({"items": self.models}),
            id if self.lost.iter().any(|lost| lost == id) => {
                json!({"status": "failed", "error_message": "the disk is full"})
            }
            _ => json!({"status": "completed"}),
        }
    }
}
