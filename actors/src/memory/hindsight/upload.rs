//! Sending whole sessions because the user said so, whatever has been sent before, and waiting until they are stored.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use omp_engine::UserError;
use omp_engine::memory::Bank;
use omp_host::blocking;
use omp_replay::in_order;
use omp_replay::memory::{Calls, Document, Item, TurnLog};
use omp_store::{Damage, SessionFolder};

use super::ledger::{Account, Ledger};
use super::server::{Operation, OperationStatus, Server};
use crate::memory::settings::RETAIN_TIMEOUT;
use crate::memory::{Progress, Scope, settings};

const SESSIONS_AT_ONCE: usize = 16;
const POLL: Duration = Duration::from_millis(200);

/// What an upload stored.
#[derive(Default)]
pub struct Uploaded {
    pub documents: usize,
    /// Of the sessions that could be read only in part.
    pub damage: Vec<Damage>,
}

/// Sends the `wanted` documents of these sessions, and waits until they are stored. Each document goes to the bank of
/// its own project.
pub async fn upload(
    scope: &Scope,
    sessions: &[SessionFolder],
    wanted: impl Fn(&SessionFolder, &Document) -> bool + Send + Sync + 'static,
    progress: Progress<'_>,
) -> Result<Uploaded, UserError> {
    let together: HashSet<_> = sessions.iter().map(|session| session.id().to_owned()).collect();
    let wanted = move |session: &SessionFolder, document: &Document| {
        wanted(session, document) && !document.is_from(&together)
    };
    let wanted = Arc::new(wanted);
    let mut uploaded = Uploaded::default();
    let mut done = 0;
    let backend = scope.memories.backend();
    for some in sessions.chunks(SESSIONS_AT_ONCE) {
        progress(done, sessions.len());
        let reader = scope.clone();
        let logs = some.to_vec();
        let wanted = wanted.clone();
        let Batch { banks, accounts, damage } =
            blocking(move || pack(&reader, &logs, &*wanted)).await;
        for (id, items) in banks {
            let server = Server { scope: scope.clone(), bank: Bank { id, tag: None } };
            server.set_missions().await;
            let mut rest = items.as_slice();
            while let batch @ [_, ..] = Server::batch_of(rest) {
                if scope.memories.backend() != backend {
                    let problem = "the backend was switched, so the rest was not sent";
                    return Err(UserError::new(problem));
                }
                for operation in server.retain(batch).await? {
                    until_stored(&server, &operation, batch.len()).await?;
                }
                rest = &rest[batch.len()..];
            }
            uploaded.documents += items.len();
        }
        for (ledger, account) in accounts {
            ledger.write(&scope.project, &account);
        }
        uploaded.damage.extend(damage);
        done += some.len();
    }
    progress(done, sessions.len());
    Ok(uploaded)
}

#[derive(Default)]
struct Batch {
    banks: BTreeMap<String, Vec<Item>>,
    /// As they will stand once the items are stored.
    accounts: Vec<(Ledger, Account)>,
    damage: Vec<Damage>,
}

fn pack(
    scope: &Scope,
    sessions: &[SessionFolder],
    wanted: &(dyn Fn(&SessionFolder, &Document) -> bool + Sync),
) -> Batch {
    let retention = settings::retention(&scope.host.config);
    let masker = scope.host.secrets.masker();
    // Always in one order, so that two uploads cannot wait for each other.
    let mut sessions = sessions.to_vec();
    sessions.sort_by(|one, other| one.id().cmp(other.id()));
    let locked: Vec<_> = sessions.iter().map(|session| Ledger::lock(session, true)).collect();
    let mut ledgers = locked.into_iter();
    let mut batch = Batch::default();
    let read = |session: &SessionFolder| {
        let is_over = !session.is_live();
        (TurnLog::read(session, is_over, Calls::LeftOut), is_over)
    };
    let packed = in_order(&sessions, read, |session, ((turn_log, damage), is_over)| {
        let mut account =
            Account { settled: if is_over { turn_log.seq } else { 0 }, ..Account::default() };
        for document in turn_log.documents(&retention).iter().filter(|it| wanted(session, it)) {
            let bank = scope.bank_for(document.origin);
            let item = document.item(&bank, &masker);
            batch.banks.entry(bank.id).or_default().extend(item);
            if scope.holds(document.origin) {
                account.sent = document.marks_after(account.sent);
            }
        }
        account.stored = account.sent;
        batch.accounts.extend(ledgers.next().flatten().map(|ledger| (ledger, account)));
        batch.damage.extend(damage);
        Ok::<_, std::convert::Infallible>(())
    });
    let Ok(()) = packed;
    batch
}

async fn until_stored(
    server: &Server,
    operation: &Operation,
    items: usize,
) -> Result<(), UserError> {
    let began = Instant::now();
    let millis = server.setting(&RETAIN_TIMEOUT).saturating_mul(items as u64 + 1);
    while began.elapsed() < Duration::from_millis(millis) {
        tokio::time::sleep(POLL).await;
        match server.status_of(operation).await? {
            OperationStatus::Working => {}
            OperationStatus::Stored => return Ok(()),
            OperationStatus::Failed(error) => return Err(error),
            OperationStatus::Forgotten => {
                return Err(
                    UserError::new("Hindsight has lost what was sent").hint("run this again")
                );
            }
        }
    }
    Err(UserError::new(format!("Hindsight has not stored what was sent after {} s", millis / 1000))
        .hint(format!(
            "raise `{}` and run this again, which adds nothing twice",
            RETAIN_TIMEOUT.key
        )))
}

/// Sends all of the project's logs again. Returns how many documents the project's logs come to.
pub async fn rebuild(
    scope: &Scope,
    consented: Vec<String>,
    progress: Progress<'_>,
) -> Result<usize, UserError> {
    let lister = scope.clone();
    let own = scope.clone();
    let store = scope.host.workspace.store();
    let listings = blocking(move || lister.sessions()).await?;
    let sessions: Vec<_> = listings.iter().rev().map(|listing| store.folder(&listing.id)).collect();
    let wanted = move |session: &SessionFolder, document: &Document| {
        (document.automatic || consented.iter().any(|id| id == session.id()))
            && own.holds(document.origin)
    };
    let Uploaded { documents, damage } = upload(scope, &sessions, wanted, progress).await?;
    match damage.into_iter().find(|damage| !damage.is_torn_tail()) {
        Some(damage) => {
            Err(UserError::new(format!("all that could be read is stored, but {damage}")))
        }
        None => Ok(documents),
    }
}
