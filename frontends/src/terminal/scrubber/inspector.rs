//! What there is to know about the event at the position, and the request that it belongs to.

use omp_engine::approval::{Answer, Grantor};
use omp_engine::state::{Call, CallStatus, ReplyStatus};
use omp_engine::{Event, Millis, State, Usage, UserError, output};
use omp_replay::{Proof, Timeline};
use serde_json::Value;

use omp_draw::RenderOptions;
use omp_text::figures::local_time;
use omp_text::{self as text, Line, Style};

const LABEL_COLUMNS: usize = 10;
const MAX_FIELD_CHARACTERS: usize = 400;

/// The event's name and fields, as in `omp replay --events`.
pub fn event(timeline: &Timeline) -> (String, Value) {
    let mut fields = serde_json::to_value(&timeline.record().event).unwrap_or_default();
    let name = fields.as_object_mut().and_then(|fields| fields.shift_remove("type"));
    (name.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(), fields)
}

/// What happened at the position, in a few plain words.
pub fn happening(timeline: &Timeline) -> String {
    let words = match timeline.record().event {
        Event::MessageAdded { .. } | Event::MessageDelivered { .. } => "a message is sent",
        Event::RequestStarted { .. } => "the model is asked",
        Event::PartStarted { .. } | Event::PartExtended { .. } | Event::PartEnded { .. } => {
            "the model writes"
        }
        Event::ReplyEnded { .. } => "the reply ends",
        Event::CallIssued { .. } | Event::CallStarted { .. } => "a tool starts",
        Event::CallPrinted { .. } | Event::CallProgressed { .. } | Event::CallDisplayed { .. } => {
            "a tool prints"
        }
        Event::CallFinished { .. } => "a tool finishes",
        Event::ApprovalRequested { .. } => "omp asks",
        Event::TurnPrepared { .. } | Event::EpochStarted { .. } => "the turn starts",
        Event::TurnEnded { .. } => "the turn ends",
        _ => return event(timeline).0.replace('_', " "),
    };
    words.to_owned()
}

/// The inspector's rows for the event at the position.
pub fn rows(timeline: &Timeline, options: &RenderOptions) -> Vec<Line> {
    let (state, (name, fields)) = (timeline.state(), event(timeline));
    let call = current_call(timeline, &fields);
    let fields: String = fields.to_string().chars().take(MAX_FIELD_CHARACTERS).collect();
    let facts = [
        ("event", vec![format!("{name} {}", fields.trim_start_matches("{}"))]),
        ("time", timing(timeline)),
        ("request", request(state)),
        (
            "session",
            spending(&state.spent.tokens, Some(state.spent.dollars).filter(|it| *it > 0.0)),
        ),
        ("call", call.map(|call| work(call, state.updated_at)).unwrap_or_default()),
        ("approval", call.map(approval).unwrap_or_default()),
    ];
    let row = |(label, facts): (&str, Vec<String>)| {
        let label = Line::new(label, options.theme.muted).padded(LABEL_COLUMNS);
        label.with(facts.join(options.theme.symbols.separator), Style::PLAIN)
    };
    facts.into_iter().map(row).collect()
}

/// The request whose reply is the newest at the position, laid out to be read.
pub fn request_page(
    timeline: &mut Timeline,
    options: &RenderOptions,
) -> Result<Vec<Line>, UserError> {
    let state = timeline.state();
    let newest = state.entries.iter().rfind(|entry| entry.block.as_reply().is_some());
    let seq = newest.ok_or_else(|| UserError::new("no request has been made at this point"))?.seq;
    let here = state.seq;
    let before = timeline.state_at(seq - 1)?;
    timeline.seek(seq)?;
    let rebuilt = omp_replay::rebuild(&before, timeline.record());
    timeline.seek(here)?;
    let Some(request) = rebuilt else { return Ok(Vec::new()) };

    let proof = match request.proof {
        Proof::Matches => "matches its digest",
        Proof::Differs => "DOES NOT match its digest",
        Proof::NotCheckable { .. } => "another version of omp sent it, so it may differ",
    };
    let (number, id) = (before.requests + 1, timeline.folder().id());
    let body = serde_json::from_slice::<Value>(&request.body).unwrap_or_default();
    let heading = [
        Line::new(
            format!("request {number}, {} bytes: {proof}", request.body.len()),
            options.theme.strong,
        ),
        Line::new(
            format!("omp replay {id} --request {number} prints those bytes"),
            options.theme.muted,
        ),
        Line::default(),
    ];
    Ok(heading.into_iter().chain(text::lines(&format!("{body:#}"), Style::PLAIN)).collect())
}

fn current_call<'a>(timeline: &'a Timeline, fields: &Value) -> Option<&'a Call> {
    let state = timeline.state();
    match &timeline.record().event {
        Event::PartExtended { part, .. } | Event::PartEnded { part, .. } => {
            match state.last_reply()?.parts.get(*part as usize)?.body {
                omp_engine::state::PartBody::Call(id) => state.call(id),
                _ => None,
            }
        }
        _ => state.call(fields["call"].as_u64().unwrap_or(state.seq)),
    }
}

fn timing(timeline: &Timeline) -> Vec<String> {
    let (state, at) = (timeline.state(), timeline.record().at);
    let local = local_time(at, &jiff::tz::TimeZone::system());
    let since = |then: Millis, what: &str| format!("{} {what}", span(at.saturating_sub(then)));
    let facts = [
        Some(local.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string()),
        timeline.time_of(state.seq - 1).map(|then| since(then, "after the last")),
        state.turn.as_ref().map(|turn| since(turn.started_at, "into the turn")),
    ];
    facts.into_iter().flatten().collect()
}

fn request(state: &State) -> Vec<String> {
    let newest = state.entries.iter().rev().find_map(|it| Some((it.at, it.block.as_reply()?)));
    let Some((sent_at, reply)) = newest else { return Vec::new() };
    let outcome = match &reply.status {
        ReplyStatus::Streaming => {
            vec![format!("streaming for {}", span(state.updated_at.saturating_sub(sent_at)))]
        }
        ReplyStatus::Ended(_) => spending(&reply.usage, reply.usage.cost(reply.prices)),
        ReplyStatus::Failed(failure) => vec![format!("failed: {}", failure.message)],
    };
    [vec![reply.model.to_string()], outcome].concat()
}

fn spending(usage: &Usage, dollars: Option<f64>) -> Vec<String> {
    let cached = Some(usage.cache_read).filter(|tokens| *tokens > 0);
    let cached = cached.map(|tokens| format!(" ({tokens} cached)")).unwrap_or_default();
    let tokens = [format!("{} tokens in{cached}", usage.prompt()), format!("{} out", usage.output)];
    tokens.into_iter().chain(dollars.map(|dollars| format!("${dollars:.4}"))).collect()
}

fn work(call: &Call, now: Millis) -> Vec<String> {
    let ran = |until: Millis| call.started_at.map(|at| span(until.saturating_sub(at)));
    let status = match &call.status {
        CallStatus::Finished { outcome, at, .. } => {
            let took = ran(*at).map(|span| format!(" after {span}")).unwrap_or_default();
            format!("{outcome:?}{took}").to_lowercase()
        }
        CallStatus::Running => format!("running for {}", ran(now).unwrap_or_default()),
        _ => "not started".to_owned(),
    };
    vec![call.name.clone(), status]
}

fn approval(call: &Call) -> Vec<String> {
    let (verdict, reason) = match (call.question(), &call.grant, &call.answer) {
        (Some(question), ..) => ("asking", &question.reason),
        (_, Some(grant), _) => match grant.by {
            Grantor::Mode => ("allowed by the approval mode", &grant.reason),
            Grantor::Rule => ("allowed by a rule", &grant.reason),
            Grantor::User => ("allowed by the user", &grant.reason),
        },
        (.., Some(Answer::Refuse { reason })) => ("refused by the user", reason),
        _ => return Vec::new(),
    };
    [verdict, reason].into_iter().filter(|fact| !fact.is_empty()).map(str::to_owned).collect()
}

fn span(millis: Millis) -> String {
    if millis < 60_000 { output::duration(millis) } else { omp_draw::duration(millis) }
}
