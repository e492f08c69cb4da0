//! The part of the fold that knows which outputs the model is not sent whole.
//!
//! Invariant: a duplicate is left out only while its source is in the conversation and not cleared. The entries keep
//! every output whole, for the screen and for `artifact://`.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, State};
use crate::cache::duplicates::{self, Duplicate};
use crate::output::counted;
use crate::{CallId, Seq, window};

/// By call, the outputs that the model is not sent whole.
pub type Abridgements = BTreeMap<CallId, Abridgement>;

/// What the model is sent in place of a call's output, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Abridgement {
    /// The event that cleared it.
    pub cleared_by: Option<Seq>,
    pub duplicates: Vec<Duplicate>,
    pub text: String,
}

impl State {
    /// What the model is sent of the output of `call`, whose id is `id`.
    pub fn sent_output<'a>(&'a self, id: CallId, call: &'a Call) -> &'a str {
        self.abridged.get(&id).map_or(&call.output, |abridgement| &abridgement.text)
    }

    pub fn is_cleared(&self, id: CallId) -> bool {
        self.abridged.get(&id).is_some_and(|abridgement| abridgement.cleared_by.is_some())
    }

    /// The stretches that are left out of a call's output, as the model holds them already.
    pub(crate) fn duplicates(&self, id: CallId) -> &[Duplicate] {
        self.abridged.get(&id).map_or(&[], |abridgement| &abridgement.duplicates)
    }

    pub(super) fn leave_out(&mut self, id: CallId, duplicates: &[Duplicate]) {
        let abridgement = Abridgement { duplicates: duplicates.into(), ..Abridgement::default() };
        if let Some(abridgement) = self.rewritten(id, abridgement) {
            Arc::make_mut(&mut self.abridged).insert(id, abridgement);
        }
    }

    pub(super) fn clear_output(&mut self, calls: &[CallId]) {
        let before = window::Contents::of(self).bytes();
        let abridged = Arc::make_mut(&mut self.abridged);
        for call in calls {
            abridged.entry(*call).or_default().cleared_by = Some(self.seq);
        }
        self.rewrite_abridgements();
        self.epoch.seq = self.seq;
        let freed = before.saturating_sub(window::Contents::of(self).bytes());
        self.context_tokens = self.context_tokens.saturating_sub(window::fewest_tokens(freed));
    }

    /// Takes back the clearings from the event `from` on, as their outputs are among the newest again.
    pub(super) fn restore_output(&mut self, from: Seq) {
        for abridgement in Arc::make_mut(&mut self.abridged).values_mut() {
            if abridgement.cleared_by.take_if(|seq| *seq >= from).is_some() {
                self.epoch.seq = self.seq;
            }
        }
        self.rewrite_abridgements();
    }

    /// Brings the texts up to date, after calls have been cleared or have left the conversation.
    pub(super) fn rewrite_abridgements(&mut self) {
        let rewritten =
            |(id, old): (&CallId, &Abridgement)| Some((*id, self.rewritten(*id, old.clone())?));
        self.abridged = Arc::new(self.abridged.iter().filter_map(rewritten).collect());
    }

    /// The abridgement with its text, unless nothing is left out any more.
    fn rewritten(&self, id: CallId, mut abridgement: Abridgement) -> Option<Abridgement> {
        let output = &self.call(id).filter(|call| call.outcome().is_some())?.output;
        let is_held = |source| self.call(source).is_some() && !self.is_cleared(source);
        abridgement.duplicates.retain(|duplicate| is_held(duplicate.source));
        abridgement.text = if abridgement.cleared_by.is_some() {
            let lines = counted(output.lines().count() as u64, "line", "lines");
            format!("[Old output cleared: {lines}. Read artifact://{id} to see it again.]")
        } else if abridgement.duplicates.is_empty() {
            return None;
        } else {
            duplicates::abridge(id, output, &abridgement.duplicates)
        };
        Some(abridgement)
    }
}
