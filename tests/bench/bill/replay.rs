//! One recorded session under a choice of omp's rules, against a model of Anthropic's cache.
//!
//! Invariant: a prompt is the recorded one, less what a rule is seen to leave out. So whatever the file does not show,
//! such as the project's instructions, is still paid for.

use std::collections::HashMap;

use omp_engine::cache::{self, CachePolicy, clearing, duplicates};
use omp_engine::compaction::CompactionPolicy;
use omp_engine::files::FileView;
use omp_engine::rules::{Limits, refresh};
use omp_engine::state::Call;
use omp_engine::window::Contents;
use omp_engine::{
    Api, CallId, Event, Millis, Model, PartKind, Prices, Record, State, ToolKind, Usage,
};

/// Claude Opus 4.5's prices for input. The other models of that time have the same proportions.
pub const PRICES: Prices =
    Prices { input: 5.0, output: 0.0, cache_read: 0.5, cache_write: 6.25, long_context: None };
/// Claude Code's tools whose kind matters to the rules, each with omp's tool of that kind.
const TOOLS: [(&str, &str); 6] = [
    ("Read", "read"),
    ("Edit", "edit"),
    ("Task", "task"),
    ("TodoWrite", "todo"),
    ("AskUserQuestion", "ask"),
    ("ExitPlanMode", "ask"),
];
const WINDOW: u64 = 200_000;
const LIFETIME: Millis = 5 * 60_000;
const COMPACTION: CompactionPolicy = CompactionPolicy {
    automatic: true,
    threshold_tokens: None,
    threshold_percent: None,
    keep_recent_tokens: 0,
};

/// Which of omp's savings are in force, and which doubts are counted against them.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    pub own_prompt: bool,
    pub plain_reads: bool,
    pub leaves_out_duplicates: bool,
    pub policy: CachePolicy,
    /// Before the model edits a file of which all reads were cleared, it spends a step on reading it again.
    pub rereads: bool,
    /// A recorded miss that no pause or compaction explains is a miss for omp too.
    pub same_misses: bool,
}

/// What was measured on the sessions, in tokens.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub bytes_a_token: f64,
    pub own_prompt: u64,
    pub peers_prompt: u64,
    pub usual_first_prompt: u64,
}

/// What the sessions so far have cost, and how often each rule acted.
#[derive(Default)]
pub struct Cost {
    pub dollars: f64,
    pub clearings: u64,
    pub refreshes: u64,
    pub rereads: u64,
}

struct Replay<'a> {
    rules: Rules,
    sizes: Sizes,
    cost: &'a mut Cost,
    state: State,
    /// The size of each output as it was recorded.
    recorded_bytes: HashMap<CallId, usize>,
    /// The last recorded prompt, or 0 if the conversation has been replaced since.
    recorded: u64,
    /// The same, had the other agent never trimmed it.
    untrimmed: u64,
    /// The bytes of the conversation at the last request.
    sent_bytes: u64,
    /// The part of a prompt that comes before the conversation.
    fixed: Option<u64>,
    /// The most tokens that the request under way can find in the cache.
    cached: u64,
    /// Each file that was read again, with the request and the size of that read.
    reread: HashMap<String, (u64, usize)>,
}

/// Adds the cost of a session's input to `cost`.
pub fn run(records: &[Record], rules: Rules, sizes: Sizes, cost: &mut Cost) {
    let (state, recorded_bytes, reread, fixed) = Default::default();
    let [recorded, untrimmed, sent_bytes, cached] = [0; 4];
    let mut replay = Replay {
        rules,
        sizes,
        cost,
        state,
        recorded_bytes,
        recorded,
        untrimmed,
        sent_bytes,
        fixed,
        cached,
        reread,
    };
    records.iter().cloned().for_each(|record| replay.follow(record));
}

impl Replay<'_> {
    fn follow(&mut self, mut record: Record) {
        self.keep_warm_until(record.at);
        self.state.updated_at = record.at;
        match &mut record.event {
            Event::ModelSelected { model } => {
                let same = Model::new(&model.provider, &model.id, Api::AnthropicMessages);
                **model = Model { context_window: WINDOW, prices: Some(PRICES), ..same };
            }
            Event::RequestStarted { .. } => self.before_request(),
            Event::PartStarted { kind: PartKind::Call { name, .. }, .. } => {
                if let Some((_, ours)) = TOOLS.iter().find(|(theirs, _)| *theirs == name.as_str()) {
                    *name = (*ours).into();
                }
            }
            Event::UsageReported { .. } => return,
            Event::ReplyEnded { usage, .. } if usage.prompt() > 0 => *usage = self.pay(usage),
            Event::CallFinished { call, text, .. } => self.before_result(*call, text),
            Event::Compacted | Event::Rewound { .. } => {
                self.recorded = 0;
                self.reread.clear();
            }
            _ => {}
        }
        self.state.apply(&record);
        if let Event::CallFinished { call, .. } = record.event
            && self.rules.leaves_out_duplicates
            && let Some(event) = duplicates::find(&self.state, call)
        {
            self.add(event);
        }
    }

    /// Applies an event of omp's own. It shares the last one's `seq`, so that the recorded calls keep their ids.
    fn add(&mut self, event: Event) {
        self.state.apply(&Record { seq: self.state.seq, at: self.state.updated_at, event });
    }

    fn keep_warm_until(&mut self, end: Millis) {
        while let Some(now) = refresh::interval(&self.state).map(|it| self.state.cache.used_at + it)
            && (self.state.updated_at..end).contains(&now)
            && refresh::is_due(&self.state, now, self.rules.policy, Limits::default())
        {
            self.charge(self.state.cache.tokens, self.state.cache.tokens);
            self.cost.refreshes += 1;
            self.add(Event::CacheRefreshed { sent_at: now, hit: true });
        }
    }

    fn before_request(&mut self) {
        let threshold = COMPACTION.threshold(&self.state);
        if let Some(event) = clearing::next(&self.state, self.rules.policy, threshold) {
            self.add(event);
            self.cost.clearings += 1;
            let kept_from = self.state.requests.saturating_sub(self.rules.policy.kept_steps as u64);
            self.reread.retain(|_, (request, _)| *request >= kept_from);
        }
        let State { cache, updated_at: now, .. } = &self.state;
        let changed_model = self.state.last_reply().map(|reply| reply.model.to_string())
            != self.state.model.as_ref().map(|model| model.name());
        self.cached = if now.saturating_sub(cache.used_at) >= LIFETIME || changed_model {
            0
        } else if cache::is_cold(&self.state, *now) || self.recorded == 0 {
            self.fixed.unwrap_or(0)
        } else {
            cache.tokens
        };
    }

    /// Pays for the request whose recorded count this is, and returns omp's count.
    fn pay(&mut self, usage: &Usage) -> Usage {
        let Sizes { own_prompt, peers_prompt, usual_first_prompt, .. } = self.sizes;
        let saved = if self.rules.own_prompt { peers_prompt - own_prompt } else { 0 };
        let bytes = Contents::of(&self.state).bytes();
        self.untrimmed = match usage.prompt().checked_sub(self.recorded) {
            _ if self.recorded == 0 => usage.prompt(),
            Some(growth) => self.untrimmed + growth,
            None => self.untrimmed + self.tokens(bytes.saturating_sub(self.sent_bytes) as usize),
        };
        if self.rules.same_misses && usage.cache_read < self.recorded.min(usage.prompt()) / 10 * 9 {
            self.cached = self.cached.min(usage.cache_read.saturating_sub(saved));
        }
        (self.recorded, self.sent_bytes) = (usage.prompt(), bytes);
        let first = usage.prompt().min(usual_first_prompt).saturating_sub(saved).max(own_prompt);
        let fixed = *self.fixed.get_or_insert(first);

        let reread = self.reread.values().map(|(_, bytes)| bytes).sum();
        let prompt = (self.untrimmed + self.tokens(reread))
            .saturating_sub(saved + self.tokens(self.bytes_left_out()))
            .max(fixed);
        Usage { output: usage.output, ..self.charge(prompt, self.cached.min(prompt)) }
    }

    fn charge(&mut self, prompt: u64, cache_read: u64) -> Usage {
        let usage = Usage { cache_read, cache_write: prompt - cache_read, ..Usage::default() };
        self.cost.dollars += usage.cost(Some(PRICES)).unwrap();
        usage
    }

    fn tokens(&self, bytes: usize) -> u64 {
        (bytes as f64 / self.sizes.bytes_a_token) as u64
    }

    fn calls(&self) -> impl DoubleEndedIterator<Item = (CallId, &Call)> {
        self.state.entries.iter().filter_map(|entry| Some((entry.seq, entry.block.as_call()?)))
    }

    fn bytes_left_out(&self) -> usize {
        let left_out = self.calls().filter_map(|(id, call)| {
            Some(
                self.recorded_bytes
                    .get(&id)?
                    .saturating_sub(self.state.sent_output(id, call).len()),
            )
        });
        left_out.sum()
    }

    /// Makes a result what omp's tool would have given.
    fn before_result(&mut self, id: CallId, text: &mut String) {
        let Some(call) = self.state.call(id) else { return };
        self.recorded_bytes.insert(id, call.output.len() + text.len());
        let kind = call.profile().kind;
        if !matches!(kind, ToolKind::Read | ToolKind::Edit) {
            return;
        }
        let Some(path) = call.profile().files(&call.parsed_arguments()).pop() else { return };
        if kind == ToolKind::Read {
            if self.rules.plain_reads {
                *text = text.split_inclusive('\n').map(without_number).collect();
            }
            self.add(Event::FileSeen { call: id, path, view: FileView::whole(b"") });
        } else if self.rules.rereads && !self.reread.contains_key(&path) {
            self.read_again_if_cleared(path);
        }
    }

    fn read_again_if_cleared(&mut self, path: String) {
        let reads = self.calls().filter(|(_, call)| call.files.iter().any(|(it, _)| *it == path));
        let reads: Vec<_> = reads.map(|(id, call)| (id, call.output.len())).collect();
        if let Some(&(_, bytes)) = reads.last()
            && reads.iter().all(|(id, _)| self.state.is_cleared(*id))
        {
            self.charge(self.state.cache.tokens, self.state.cache.tokens);
            self.cost.rereads += 1;
            self.reread.insert(path, (self.state.requests, bytes));
        }
    }
}

/// A line of Claude Code's reads, without the number before it.
fn without_number(line: &str) -> &str {
    let is_number = |start: &str| start.trim_start().parse::<u32>().is_ok();
    line.split_once(['→', '\t'])
        .filter(|(start, _)| is_number(start))
        .map_or(line, |(_, rest)| rest)
}
