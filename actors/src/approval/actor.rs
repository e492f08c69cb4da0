//! The actor that judges calls.
//!
//! Invariants: only this file makes a [`Permit`], and the executor runs nothing without one. An answer counts only for
//! the question that it was given to, so a call whose file or target has changed meanwhile is asked about again.

use std::sync::Arc;

use actix::{Actor, Context, Handler, Message, MessageResult};
use omp_engine::approval::shell::{Commands, SimpleCommand};
use omp_engine::approval::{
    Answer, Detail, Grant, Grantor, Loss, Mode, Policy, Question, Source, Standing,
    ToolApprovalDecision, ToolTier, resolve,
};
use omp_engine::mask::Masker;
use omp_engine::{CallId, Caller, Outcome, State, arguments, planning};
use omp_host::{Config, Secrets};
use omp_tools::approval::settings::POLICIES;
use omp_tools::permissions::ClaudeCall;
use omp_tools::snapshots::AtRisk;
use omp_tools::{AnyTool, Arguments, ToolError, Toolbox};

use super::standing;

/// The gate: it judges each call by the settings and the user's answers, and alone issues permits.
#[derive(Clone)]
pub struct ApprovalActor {
    pub config: Config,
    pub secrets: Secrets,
    pub toolbox: Arc<Toolbox>,
    /// Somebody can answer questions.
    pub is_interactive: bool,
}

impl Actor for ApprovalActor {
    type Context = Context<Self>;
}

/// Asks the gate to judge a call. A call that was questioned comes back with the answer.
#[derive(Clone, Message)]
#[rtype(result = "Verdict")]
pub struct Review {
    pub call: CallId,
    pub caller: Caller,
    pub name: String,
    pub arguments: String,
    pub answered: Option<(Question, Answer)>,
    /// What the user has allowed for this session.
    pub standing_rules: Vec<String>,
    /// Plan mode is on, here or in a session above.
    pub planning: bool,
    /// The session is a subagent that may only read, or is below one.
    pub reads_only: bool,
    /// That a hook wants the user asked, or sees no need to, and why.
    pub advice: Option<(Policy, String)>,
}

impl Review {
    pub fn of(state: &State, id: CallId) -> Option<Self> {
        let call = state.call(id)?;
        Some(Self {
            call: id,
            caller: call.caller,
            name: call.name.clone(),
            arguments: call.arguments.clone(),
            answered: call.asked.clone().zip(call.answer.clone()),
            standing_rules: state.standing_rules.clone(),
            planning: state.planning.is_on(),
            reads_only: false,
            advice: None,
        })
    }
}

/// The gate's answer: the call may run, the user must be asked, or it is refused.
pub enum Verdict {
    Permit(Permit, Grant),
    Question(Question),
    Denial(ToolError),
}

/// The right to run one call, with the arguments that were judged, once.
pub struct Permit {
    call: CallId,
    tool: Arc<dyn AnyTool>,
    arguments: Arguments,
    at_risk: AtRisk,
}

impl Permit {
    /// The call, its tool, its arguments, and what must be saved before it runs.
    pub(crate) fn redeem(self) -> (CallId, Arc<dyn AnyTool>, Arguments, AtRisk) {
        (self.call, self.tool, self.arguments, self.at_risk)
    }
}

impl Handler<Review> for ApprovalActor {
    type Result = MessageResult<Review>;

    fn handle(&mut self, review: Review, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.review(&review).unwrap_or_else(Verdict::Denial))
    }
}

impl ApprovalActor {
    fn review(&self, review: &Review) -> Result<Verdict, ToolError> {
        if let Some((_, Answer::Refuse { reason })) = &review.answered {
            return Err(match reason.trim() {
                "" => ToolError::refusal(Outcome::Refused, "The user refused this call.", "."),
                reason => ToolError::of(
                    Outcome::Refused,
                    format!("The user refused this call, and nothing was run. They said: {reason}"),
                ),
            });
        }
        let tool = self.toolbox.find(&review.name, review.caller)?;
        let arguments =
            arguments::parse(&review.arguments).map_err(|error| error.to_string())?.into();
        let mut decision = tool.decide(&arguments)?;
        let at_risk =
            AtRisk { destroys: decision.destroys.clone(), discards: decision.discards.clone() };
        let permit = Permit { call: review.call, tool, arguments, at_risk };
        if review.caller.is_users() {
            let grant = Grant { tier: decision.tier, by: Grantor::User, reason: String::new() };
            return Ok(Verdict::Permit(permit, grant));
        }
        let (name, mode) = (&review.name, self.config.safeguards().mode);
        let is_limited = mode != Mode::Yolo || review.planning || review.reads_only;
        let mut commands = if is_limited { self.commands(&permit) } else { Commands::default() };
        if !commands.only_read {
            refuse_changes(review, &decision)?;
        }
        refuse_placeholders(&review.arguments, &decision, &self.secrets.masker())?;
        if mode == Mode::AlwaysAsk {
            forget_readers(&mut commands);
        } else if commands.only_read {
            decision.tier = ToolTier::Read;
        }

        let allowance = self.apply_rules(review, &permit, &commands.each, &mut decision)?;

        let grant = |by, reason| Grant { tier: decision.tier, by, reason };
        let (policies, profile) = (self.config.get(&POLICIES), permit.tool.profile());
        let policy_of = |key| Some((policies.for_tool(key, permit.tool.is_built_in())?, key));
        // The strictest policy may stand under the family's name, and that is the key to tell the user of.
        let (policy, key) = profile.names(name).filter_map(policy_of).max().unzip();
        let key = key.unwrap_or(name);
        let resolution = resolve(&decision, policy, mode);
        let mut reason = match (resolution.source, &decision.reason) {
            (Source::Loss, _) => reasons_for(&decision.losses),
            (Source::User, _) => format!("`tools.approval.{key}` says so"),
            (Source::Tool | Source::Mode, Some(reason)) => reason.clone(),
            (Source::Tool, None) => format!("`{name}` says so of this call"),
            (Source::Mode, None) if decision.tier == ToolTier::Exec => {
                format!("{} mode asks before running code or leaving the workspace", mode.name())
            }
            (Source::Mode, None) => format!("{} mode asks before each change", mode.name()),
        };
        let asks_by_rule = resolution.policy == Policy::Prompt && resolution.source != Source::Loss;
        if asks_by_rule && !decision.losses.is_empty() {
            reason = format!("{reason}; {}", reasons_for(&decision.losses));
        }
        match (resolution.policy, resolution.source) {
            (Policy::Allow, Source::Mode) => {
                Ok(Verdict::Permit(permit, grant(Grantor::Mode, String::new())))
            }
            (Policy::Allow, _) => Ok(Verdict::Permit(permit, grant(Grantor::Rule, reason))),
            (Policy::Deny, _) => {
                let reason = format!("The user's settings deny this call: {reason}.");
                Err(ToolError::refusal(Outcome::Refused, &reason, "."))
            }
            (Policy::Prompt, source) => {
                if let Some(reason) = allowance.filter(|_| source == Source::Mode) {
                    return Ok(Verdict::Permit(permit, grant(Grantor::Rule, reason)));
                }
                let rule = Standing::offered(name, &decision, source, mode);
                if let Some(rule) = &rule
                    && self.is_allowed_already(review, rule, &decision, &commands.each)
                {
                    let reason = format!("an earlier answer allows {rule}");
                    return Ok(Verdict::Permit(permit, grant(Grantor::Rule, reason)));
                }
                if !self.is_interactive {
                    return Err(unapproved(key, decision.tier, source, &reason));
                }
                Ok(self.ask(review, permit, decision.tier, rule, reason))
            }
        }
    }

    /// Tightens the decision by the permission rules and the hooks' advice. It returns why the mode need not ask, if one
    /// of them allows the call.
    fn apply_rules(
        &self,
        review: &Review,
        Permit { tool, arguments, .. }: &Permit,
        commands: &[SimpleCommand],
        decision: &mut ToolApprovalDecision,
    ) -> Result<Option<String>, ToolError> {
        let permissions = self.toolbox.permissions().map_err(|fault| {
            ToolError::of(Outcome::Refused, format!("Nothing was run: {}", fault.with_hint()))
        })?;
        let mut rulings = Vec::from_iter(review.advice.clone());
        if !permissions.rules.is_empty() {
            let calls = ClaudeCall::all_of(&**tool, &tool.plain(arguments.clone()), &self.config);
            rulings.extend(permissions.restriction(&calls, &self.config));
            rulings.extend(permissions.allowance(&calls, commands).map(|why| (Policy::Allow, why)));
        }
        match rulings.into_iter().max() {
            Some((Policy::Allow, reason)) => return Ok(Some(reason)),
            Some((policy, reason)) if Some(policy) > decision.policy => {
                let warning = decision.reason.take().filter(|_| decision.overrides);
                decision.reason =
                    Some([reason].into_iter().chain(warning).collect::<Vec<_>>().join("; "));
                decision.policy = Some(policy);
            }
            Some(_) | None => {}
        }
        Ok(None)
    }

    /// The call's shell commands. None counts as a reader if the user has restricted the tools that read.
    fn commands(&self, Permit { tool, arguments, .. }: &Permit) -> Commands {
        let mut commands = tool.commands(arguments);
        let policies = self.config.get(&POLICIES);
        if ["read", "grep", "glob"]
            .iter()
            .any(|it| policies.for_tool(it, true) > Some(Policy::Allow))
        {
            forget_readers(&mut commands);
        }
        commands
    }

    /// Whether the user's earlier answers cover a call for which `rule` would be offered.
    fn is_allowed_already(
        &self,
        review: &Review,
        rule: &Standing,
        decision: &ToolApprovalDecision,
        commands: &[SimpleCommand],
    ) -> bool {
        if review.answered.is_some() {
            return false;
        }
        let mut rules = standing::rules(&self.config.workspace).unwrap_or_default();
        rules.extend_from_slice(&review.standing_rules);
        rule.follows_from(&rules)
            || Standing::covers_commands(&rules, &review.name, decision, commands)
    }

    /// Asks, unless the user has answered this very question.
    fn ask(
        &self,
        review: &Review,
        permit: Permit,
        tier: ToolTier,
        rule: Option<Standing>,
        reason: String,
    ) -> Verdict {
        let rule = rule.map(|rule| rule.to_string());
        let mut question =
            Question { tier, reason, details: self.details(&permit), rule, choices: None };
        self.secrets.masker().mask_question(&mut question);
        let Some((_, answer)) = review.answered.as_ref().filter(|(asked, _)| *asked == question)
        else {
            return Verdict::Question(question);
        };
        let reason = match answer.standing_rule(&question) {
            Some((rule, false)) => format!("for this session: {rule}"),
            Some((rule, true)) => match standing::add(&self.config.workspace, rule) {
                Ok(()) => format!("always in this project: {rule}"),
                Err(error) => format!("once, as the rule could not be kept: {error}"),
            },
            None => "once".into(),
        };
        Verdict::Permit(permit, Grant { tier, by: Grantor::User, reason })
    }

    fn details(&self, Permit { tool, arguments, .. }: &Permit) -> Vec<Detail> {
        let details = tool.details(arguments);
        if !details.is_empty() {
            return details;
        }
        vec![Detail::Code {
            label: "Arguments".into(),
            language: "json".into(),
            code: format!("{arguments:#}"),
        }]
    }
}

fn forget_readers(commands: &mut Commands) {
    commands.only_read = false;
    for command in &mut commands.each {
        command.only_reads = false;
    }
}

/// The first few different reasons, as one sentence.
fn reasons_for(losses: &[Loss]) -> String {
    const MAX_SHOWN: usize = 5;
    let mut reasons: Vec<_> = losses.iter().map(|loss| loss.reason.as_str()).collect();
    reasons.dedup();
    let more = if reasons.len() > MAX_SHOWN { "; and more" } else { "" };
    reasons.truncate(MAX_SHOWN);
    reasons.join("; ") + more
}

/// Refuses a call that could change something, in plan mode or for an agent that only reads. No mode, rule or earlier
/// answer lifts this.
fn refuse_changes(review: &Review, decision: &ToolApprovalDecision) -> Result<(), ToolError> {
    let why = match review {
        _ if planning::changes_nothing(decision) => return Ok(()),
        Review { reads_only: true, .. } => "This agent may only read",
        Review { planning: true, .. } => "Plan mode is on until the user accepts a plan",
        Review { .. } => return Ok(()),
    };
    let reason = format!("{why}, and this call could change something.");
    Err(ToolError::refusal(
        Outcome::Refused,
        &reason,
        ": read and search, and say what should be done.",
    ))
}

/// Refuses a call that would use a secret's placeholder as text. A command or a cell would write the placeholder
/// itself, perhaps over the secret that it stands for.
fn refuse_placeholders(
    arguments: &str,
    decision: &ToolApprovalDecision,
    masker: &Masker,
) -> Result<(), ToolError> {
    match masker.placeholder_in_use(arguments) {
        Some(placeholder) if decision.tier > ToolTier::Read && !decision.unmasks => {
            Err(ToolError::new(format!(
                "`{placeholder}` stands for a secret that is hidden from you, and this tool would use that text itself. \
             Nothing was run. Refer to the secret's environment variable or file instead. To put it in a file, use \
             `edit` or `write`, which restore it."
            )))
        }
        _ => Ok(()),
    }
}

/// The refusal of a call that nobody can be asked about. `name` is the entry of `tools.approval` that would allow it.
fn unapproved(name: &str, tier: ToolTier, source: Source, reason: &str) -> ToolError {
    let other_ways = match (source, tier) {
        (Source::Mode, ToolTier::Exec) => {
            format!(", pass `--yolo`, or set `tools.approval.{name}: allow`")
        }
        (Source::Mode, _) => {
            format!(", pass `--approval-mode write`, or set `tools.approval.{name}: allow`")
        }
        (Source::Loss, _) if name == "bash" => {
            ", give the command an `allow` rule in `bash.patterns`, or set `tools.approval.bash: allow`".into()
        }
        (Source::User | Source::Loss, _) => format!(", or set `tools.approval.{name}: allow`"),
        (Source::Tool, _) => ", or do it by hand".into(),
    };
    let reason = format!("This call needs approval ({reason}), and there is nobody to ask.");
    let advice = format!(". The user can run omp in a terminal{other_ways}.");
    ToolError::refusal(Outcome::Unapproved, &reason, &advice)
}
