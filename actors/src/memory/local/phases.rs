//! The model's work: one request for each session, then one for the project.

use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use omp_engine::memory::summaries::{CONSOLIDATE_PROMPT, Consolidation, EXTRACT_PROMPT, Extract};
use omp_engine::memory::text::{CHARACTERS_A_TOKEN, shortened};
use omp_engine::memory::{Backend, Choice};
use omp_engine::state::Spent;
use omp_engine::{Millis, Model, ThinkingLevel, UserError};
use omp_host::blocking;
use omp_replay::memory::{Calls, TurnLog};
use omp_store::{Listing, LockedFile};

use super::files::{self, Extracts, Material, Stored};
use super::{cleared_at, spending};
use crate::memory::settings::{CONCURRENCY, INPUT_TOKENS, MAX_EXTRACTS, WINDOW_SHARE};
use crate::memory::{Progress, Scope};
use crate::model::Ask;

const RAW_TOKENS: usize = 20_000;
const SUMMARIES_TOKENS: usize = 12_000;
const CONSOLIDATION_TOKENS: u64 = 8_192;

/// A session to make an extract of, and whether the user has let all of its turns in.
pub struct ExtractJob {
    pub listing: Listing,
    pub consented: bool,
}

/// One pass over a project's sessions, under its lock.
pub struct Run {
    pub scope: Scope,
    /// The project's, newest first.
    pub sessions: Vec<Listing>,
    pub extracts: Extracts,
    pub cleared_at: Millis,
    pub _lock: LockedFile,
}

impl Run {
    /// Makes the extracts, and then consolidates. One session's failure holds up no other, nor the consolidation of
    /// those that were read.
    pub async fn work(
        mut self,
        jobs: Vec<ExtractJob>,
        progress: Progress<'_>,
    ) -> Result<(), UserError> {
        let is_removed = |id: &String, _: &mut Stored| self.sessions.iter().all(|it| it.id != *id);
        for (id, _) in self.extracts.extract_if(.., is_removed).collect::<Vec<_>>() {
            self.save(move |folder| files::save_extract(folder, &id, None)).await?;
        }
        let mut failure = None;
        if !jobs.is_empty() {
            let model = self.scope.host.providers.choose_model(None).await?;
            let at_once = self.scope.setting(&CONCURRENCY).max(1);
            let extracted = stream::iter(&jobs).map(|job| self.extract(&model, job));
            let mut extracted = extracted.buffer_unordered(at_once).enumerate();
            progress(0, jobs.len());
            while let Some((done, result)) = extracted.next().await {
                failure = failure.or(result.err());
                progress(done + 1, jobs.len());
            }
        }
        self.consolidate().await.and(failure.map_or(Ok(()), Err))
    }

    /// False once the backend has been switched or the memory cleared.
    fn is_wanted(&self) -> bool {
        self.scope.memories.backend() == Backend::Local
            && cleared_at(&self.scope) == self.cleared_at
    }

    async fn save<T: Default + Send + 'static>(
        &self,
        write: impl FnOnce(&Path) -> Result<T, UserError> + Send + 'static,
    ) -> Result<T, UserError> {
        let folder = self.scope.folder();
        if self.is_wanted() { blocking(move || write(&folder)).await } else { Ok(T::default()) }
    }

    /// The characters of `tokens`, or of as many as the model has room for.
    fn room(&self, model: &Model, tokens: usize) -> usize {
        let share = model.context_window as f64 * self.scope.setting(&WINDOW_SHARE).min(1.0);
        tokens.min(share as usize).saturating_mul(CHARACTERS_A_TOKEN)
    }

    async fn ask(&self, ask: Ask<'_>) -> Result<String, UserError> {
        let (name, prices) = (ask.model.name(), ask.model.prices);
        let answer = ask.send(&self.scope.host.providers).await;
        let answer =
            answer.map_err(|failure| UserError::new(format!("{name}: {}", failure.message)))?;
        let (scope, spent) = (self.scope.clone(), Spent::on(&answer.usage, prices));
        blocking(move || spending::add(&scope, spent)).await?;
        Ok(answer.text)
    }

    async fn extract(
        &self,
        model: &Model,
        ExtractJob { listing, consented }: &ExtractJob,
    ) -> Result<(), UserError> {
        let mut stored = self.extracts.get(&listing.id).cloned().unwrap_or_default();
        let id = listing.id.clone();
        let seq = listing.meta.seq;
        let consented = *consented;
        let scope = self.scope.clone();
        let room = self.room(model, self.scope.setting(&INPUT_TOKENS));
        let session = scope.session(&id);
        // Consent covers the turns that there were when it was given.
        stored.consented_until = if consented { seq } else { stored.consented_until };
        let consented_until = stored.consented_until;
        let text = blocking(move || {
            let wanted =
                |first, choice: Choice| first <= consented_until || choice.feeds(Backend::Local);
            let (turn_log, _) = TurnLog::read(&session, !session.is_live(), Calls::Kept);
            let masker = scope.host.secrets.masker();
            turn_log.rollout(|origin| scope.holds(origin), wanted, room, &masker)
        })
        .await;
        let mut extract = Some(Extract::default());
        if !text.is_empty() && self.is_wanted() {
            let max_tokens = (model.context_window / 5).clamp(1_024, 4_096);
            let ask = Ask {
                model,
                thinking: ThinkingLevel::Low,
                system: EXTRACT_PROMPT,
                text: &text,
                max_tokens,
            };
            extract = Extract::parse(&self.ask(ask).await?);
        }
        let is_usable = extract.is_some();
        match extract {
            Some(mut extract) => {
                let masker = self.scope.host.secrets.masker();
                let texts = [&mut extract.raw_memory, &mut extract.rollout_summary].into_iter();
                texts.chain(&mut extract.rollout_slug).for_each(|text| masker.mask_in_place(text));
                stored.extract = extract;
                stored.seq = seq;
                stored.updated_at = listing.meta.updated_at;
            }
            None => stored.failures = (seq, stored.failures_at(seq) + 1),
        }
        self.save(move |folder| files::save_extract(folder, &id, Some(&stored))).await?;
        if !is_usable {
            return Err(unusable(model, &format!("extract of session {}", listing.short_id)));
        }
        Ok(())
    }

    async fn consolidate(&self) -> Result<(), UserError> {
        let host = &self.scope.host;
        let max = host.config.get(&MAX_EXTRACTS);
        let due = self.save(move |folder| {
            let material = Material::of(&files::extracts(folder), max);
            Ok(material.save(folder)?.then(|| Arc::new(material)))
        });
        let Some(material) = due.await? else { return Ok(()) };
        let model = &host.providers.choose_model(Some("@smol")).await?;
        let room = self.room(model, RAW_TOKENS + SUMMARIES_TOKENS);
        let raw_room = room * RAW_TOKENS / (RAW_TOKENS + SUMMARIES_TOKENS);
        let summaries: Vec<_> = material.summaries.iter().map(|(_, text)| text.as_str()).collect();
        let text = format!(
            "# Notes\n\n{}\n# Summaries\n\n{}",
            shortened(&material.raw, raw_room),
            shortened(&summaries.join("\n"), room - raw_room)
        );
        let (thinking, max_tokens) = (ThinkingLevel::Medium, CONSOLIDATION_TOKENS);
        let reply = self
            .ask(Ask { model, thinking, system: CONSOLIDATE_PROMPT, text: &text, max_tokens })
            .await?;
        let consolidation =
            Consolidation::parse(&reply).ok_or_else(|| unusable(model, "consolidation"))?;
        let masker = host.secrets.masker();
        self.save(move |folder| {
            material.save_consolidation(folder, &consolidation, |text| masker.mask(text).into())
        })
        .await
    }
}

fn unusable(model: &Model, what: &str) -> UserError {
    UserError::new(format!("{} gave no usable {what}, so the earlier one stays", model.name()))
        .hint("if that goes on, choose another model in `modelRoles`")
}
