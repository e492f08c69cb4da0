//! Sending what a log says is due, and finding the logs that have some.

use std::time::Duration;

use omp_engine::memory::Backend;
use omp_engine::output::counted;
use omp_engine::{Seq, UserError};
use omp_host::{blocking, now};
use omp_replay::memory::{Calls, Item, Marks, TurnLog};
use omp_store::{Listing, SessionFolder};
use reqwest::StatusCode;

use super::ledger::{Account, Ledger};
use super::server::{Fault, OperationStatus, Server, unless_absent};
use crate::memory::settings::WAIT;
use crate::memory::{Scope, settings};

/// Where a session stands when its log is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// It is this process's, and goes on.
    Own,
    /// It is this process's, and is closing.
    OwnLast,
    Other,
    /// It may be any session, and the user has asked to send it now.
    Asked,
}

impl Reading {
    fn is_own(self) -> bool {
        matches!(self, Self::Own | Self::OwnLast)
    }
}

/// What one delivery sent.
#[derive(Default)]
pub struct Delivered {
    pub documents: usize,
    /// How many more turns it takes until something is due again, if some are waiting.
    pub due_in: Option<usize>,
}

/// What one log has for the server.
#[derive(Default)]
struct Due {
    items: Vec<Item>,
    /// After each item.
    marks: Vec<Marks>,
    due_in: Option<usize>,
    /// Where the log ends, if the session is over.
    end: Option<Seq>,
}

fn read_due(server: &Server, session: &SessionFolder, reading: Reading, sent: Marks) -> Due {
    let Scope { host, .. } = &server.scope;
    let may_be_over = reading == Reading::OwnLast || (!reading.is_own() && !session.is_live());
    let (turn_log, damage) = TurnLog::read(session, may_be_over, Calls::LeftOut);
    // A damaged log may read shorter than what the server has of it, which must not be replaced by less.
    let is_shrunk = damage.is_some() && sent.reach() > turn_log.seq;
    let mut due = Due { end: may_be_over.then_some(turn_log.seq), ..Due::default() };
    let is_saved = server.scope.keeps(session);
    let retention = settings::retention(&host.config);
    let masker = host.secrets.masker();
    let mut marks = sent;
    for document in turn_log.documents(&retention) {
        if is_shrunk || !server.scope.holds(document.origin) || !(is_saved || document.is_note()) {
            continue;
        }
        match document.due_in(sent) {
            Some(0) => {
                marks = document.marks_after(marks);
                if let Some(item) = document.item(&server.bank, &masker) {
                    due.items.push(item);
                    due.marks.push(marks);
                }
            }
            waiting => due.due_in = due.due_in.or(waiting),
        }
    }
    due
}

/// Learns what became of the queued requests. What was not stored is due again, and the reason is returned.
async fn confirm(server: &Server, account: &mut Account) -> Result<Option<UserError>, Fault> {
    while let Some(operation) = account.operations.first() {
        let failure = match server.status_of(operation).await? {
            OperationStatus::Working => return Ok(None),
            OperationStatus::Stored => {
                account.operations.remove(0);
                if account.operations.is_empty() {
                    account.failures = 0;
                }
                continue;
            }
            OperationStatus::Forgotten => None,
            OperationStatus::Failed(error) => Some(error),
        };
        let Account { stored, failures, .. } = *account;
        *account = Account { sent: stored, stored, failures, ..Account::default() };
        if failure.is_some() {
            account.note_failure(now());
        }
        return Ok(failure);
    }
    account.stored = account.sent;
    Ok(None)
}

/// Sends what is due of one session's log.
pub async fn deliver(
    server: &Server,
    session: &SessionFolder,
    reading: Reading,
) -> Result<Delivered, Fault> {
    let locked = session.clone();
    let Some(ledger) = blocking(move || Ledger::lock(&locked, reading.is_own())).await else {
        return Ok(Delivered::default());
    };
    let project = &*server.scope.project;
    let mut account = Account::of(session, project);
    let failure = confirm(server, &mut account).await?;
    ledger.write(project, &account);

    let reader = server.clone();
    let log = session.clone();
    let sent = account.sent;
    let is_resting = reading != Reading::Asked && now() < account.retry_at;
    let due = if is_resting {
        Due::default()
    } else {
        blocking(move || read_due(&reader, &log, reading, sent)).await
    };
    let mut documents = 0;
    while documents < due.items.len() {
        server.set_missions().await;
        // A switch to another backend stops the very next upload.
        if server.scope.memories.backend() != Backend::Hindsight {
            return Ok(Delivered::default());
        }
        let batch = Server::batch_of(&due.items[documents..]);
        account.operations.extend(server.retain(batch).await?);
        documents += batch.len();
        account.sent = due.marks[documents - 1];
        ledger.write(project, &account);
    }
    account.settled = due.end.unwrap_or(account.settled);
    ledger.write(project, &account);
    match failure {
        Some(error) => {
            Err(Fault { status: Some(StatusCode::UNPROCESSABLE_ENTITY), is_absence: false, error })
        }
        None => Ok(Delivered { documents, due_in: due.due_in }),
    }
}

/// The project's sessions that may have something to send or to confirm, oldest first. No log is opened.
async fn unsettled(scope: &Scope) -> Result<Vec<(SessionFolder, bool)>, UserError> {
    let scope = scope.clone();
    let open_account = move || {
        let unsettled = |Listing { id, live, meta, .. }: Listing| {
            let session = scope.session(&id);
            let account = meta
                .memory
                .contains(&Backend::Hindsight)
                .then(|| Account::of(&session, &scope.project))?;
            (meta.seq > account.settled || !account.operations.is_empty())
                .then_some((session, live))
        };
        Ok(scope.sessions()?.into_iter().rev().filter_map(unsettled).collect())
    };
    blocking(open_account).await
}

/// Sends what is due of all the project's logs. Returns how many documents were sent. A session that the server refuses
/// does not hold up the others. Unless the user has asked, live sessions and those that failed lately are left out.
pub async fn deliver_project(server: &Server, is_asked: bool) -> Result<usize, UserError> {
    let reading = if is_asked { Reading::Asked } else { Reading::Other };
    let (mut documents, mut refusal) = (0, None);
    for (session, live) in unsettled(&server.scope).await? {
        if live && !is_asked {
            continue;
        }
        match deliver(server, &session, reading).await {
            Ok(delivered) => documents += delivered.documents,
            Err(fault) if fault.is_about_content() => refusal = Some(fault.error),
            Err(fault) => return Err(fault.error),
        }
    }
    refusal.map_or(Ok(documents), Err)
}

/// The rows of `omp memory status`. Asks the server what it has stored, and sends nothing.
pub async fn status(scope: &Scope) -> Result<Vec<(&'static str, String)>, UserError> {
    let server = Server::new(scope.clone());
    let probe = server.get::<serde_json::Value>(&["operations"], &[("limit", "1")]);
    let wait = server.setting(&WAIT);
    let health = match tokio::time::timeout(Duration::from_millis(wait), probe).await {
        Ok(answer) => unless_absent(answer).map(drop).map_err(|fault| fault.error),
        Err(_) => Err(server.silence(wait, &WAIT)),
    };
    let (mut unsent, mut queued) = (0, 0);
    for (session, _) in unsettled(scope).await? {
        let mut account = Account::of(&session, &scope.project);
        if health.is_ok() {
            confirm(&server, &mut account).await?;
        }
        queued += u64::from(!account.operations.is_empty());
        let reader = server.clone();
        let due = blocking(move || read_due(&reader, &session, Reading::Other, account.sent)).await;
        unsent += u64::from(!due.items.is_empty() || due.due_in.is_some());
    }
    let pending = [(unsent, "to send"), (queued, "sent and not yet stored")]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, state)| format!("{} {state}", counted(count, "session", "sessions")))
        .reduce(|one, other| format!("{one}, {other}"));
    let health = match health {
        Ok(()) => format!("{} answers", server.address()),
        Err(error) => error.with_hint(),
    };
    let tag = server.bank.tag.as_ref().map(|tag| format!(", with the tag {tag}"));
    Ok(vec![
        ("backend", "hindsight".into()),
        ("server", health),
        ("bank", format!("{}{}", server.bank.id, tag.unwrap_or_default())),
        ("pending", pending.unwrap_or("nothing".into())),
    ])
}
