//! Proves pins through a watcher, with as few requests as possible.
//!
//! Kept proofs are tried first, and then a listing that is already under way. The pins that are
//! left share one new listing. A single pin is proven directly, unless a listing is due anyway.

use std::time::Duration;

use super::proofs::Ticket;
use super::requests::{Locked, Shared};
use crate::fault::{Unavailable, Why};
use crate::identity::{Pin, Snapshot};
use crate::os::Process;
use crate::proof::{self, Client, Proof, Result, address, judge, without_answer};
use crate::tmux::PaneId;

/// How long a proof waits for a new pane's process to `exec`, before it asks tmux instead.
const EXEC_PATIENCE: Duration = Duration::from_millis(5);

/// A proof, with a ticket if the watcher keeps that proof.
pub type Answer = (Proof, Option<Ticket>);

/// A pin that has no proof yet, and its index in the caller's list.
struct Unanswered<'a> {
    index: usize,
    pin: &'a Pin,
    id: PaneId,
}

struct Proving<'a> {
    shared: &'a Shared,
    client: &'a Client,
    unanswered: Vec<Unanswered<'a>>,
    answers: Vec<Option<Answer>>,
}

/// Returns what [`proof::prove`] would give for each pin now.
pub(super) fn prove_many(shared: &Shared, client: &Client, pins: &[Pin]) -> Result<Vec<Answer>> {
    let mut proving =
        Proving { shared, client, unanswered: Vec::new(), answers: vec![None; pins.len()] };
    for (index, pin) in pins.iter().enumerate() {
        match address(client, pin) {
            Ok(id) => proving.unanswered.push(Unanswered { index, pin, id }),
            Err(_) => proving.answers[index] = Some((proof::prove(client, pin)?, None)),
        }
    }
    shared.lock_if_open()?.want_proofs();
    proving.use_kept_proofs()?;
    proving.await_listing()?;
    proving.ask_tmux()?;
    Ok(proving.answers.into_iter().flatten().collect())
}

impl Proving<'_> {
    fn use_kept_proofs(&mut self) -> Result<()> {
        let Self { shared, client, unanswered, answers } = self;
        client.deadline_after(EXEC_PATIENCE).until(|| {
            let state = &mut *shared.lock();
            if !state.can_give_kept_proofs() {
                return state.have_proofs_expired();
            }
            unanswered.retain(|it| {
                let kept = state.proofs.answer(it.pin, it.id, &state.tripwires);
                answers[it.index] = kept.map(|(proof, ticket)| (proof, Some(ticket)));
                answers[it.index].is_none()
            });
            true
        })?;
        Ok(())
    }

    /// Waits for a listing that is under way, which was probably started by the same change.
    fn await_listing(&mut self) -> Result<()> {
        let state = self.shared.lock();
        let number = state.begun;
        if self.unanswered.is_empty() || !state.is_requesting || state.finished == number {
            return Ok(());
        }
        let outage = outage_in(self.shared.list_up_to(state, number, self.client)?);
        match outage.filter(|cause| cause.why == Why::Timeout) {
            Some(cause) => self.answer_with_outage(&cause),
            None => self.use_kept_proofs(),
        }
    }

    fn ask_tmux(&mut self) -> Result<()> {
        let state = self.shared.lock();
        let needs_listing = state.tripwires.reports_terminals()
            && (state.is_listing_due() || state.have_proofs_expired());
        if self.unanswered.len() <= usize::from(!needs_listing) {
            drop(state);
            let client = self.client;
            return self.answer_each(|it| proof::prove(client, it.pin));
        }
        let has_ended = |it: &&Unanswered<'_>| it.pin.process().is_some_and(Process::has_ended);
        let ended = Vec::from_iter(
            self.unanswered.iter().filter(has_ended).filter_map(|it| it.pin.kernel_pid()),
        );
        let number = state.begun + 1;
        let state = self.shared.list_up_to(state, number, self.client)?;
        let listing = state.tracker.latest.panes.clone();
        match (outage_in(state), listing) {
            (None, Some(listing)) => {
                self.use_kept_proofs()?;
                let client = self.client;
                self.answer_each(|it| proof_in(client, &listing, it, &ended))
            }
            (cause, _) => self.answer_with_outage(&cause.unwrap_or_else(Why::other_server)),
        }
    }

    fn answer_with_outage(&mut self, cause: &Unavailable) -> Result<()> {
        // Other failures may affect only the listing, so each pin then gets a request of its own.
        let is_of_server =
            matches!(cause.why, Why::Timeout | Why::NoServer | Why::HungUp | Why::TurnedAway);
        let (client, now) = (self.client, self.client.deadline_after(Duration::ZERO));
        self.answer_each(|it| match is_of_server {
            true => without_answer(client, it.pin, cause.clone().into(), now),
            false => proof::prove(client, it.pin),
        })
    }

    fn answer_each(&mut self, prove: impl Fn(&Unanswered<'_>) -> Result<Proof>) -> Result<()> {
        for unanswered in std::mem::take(&mut self.unanswered) {
            let proof = prove(&unanswered)?;
            let ticket = self.shared.lock().proofs.ticket_for(unanswered.pin, &proof);
            self.answers[unanswered.index] = Some((proof, ticket));
        }
        Ok(())
    }
}

fn outage_in(state: Locked<'_>) -> Option<Unavailable> {
    state.tracker.latest.outage.clone()
}

/// Judges a pin by a listing that began during this call.
///
/// `ended` has the pids that were known to have ended before that listing began.
fn proof_in(
    client: &Client,
    listing: &Snapshot,
    unanswered: &Unanswered<'_>,
    ended: &[u32],
) -> Result<Proof> {
    let pane = listing.get(unanswered.id).cloned();
    let ended_first = pane.as_ref().is_some_and(|pane| ended.contains(&pane.row.pid));
    match judge(unanswered.pin, &listing.origin.server, pane, ended_first) {
        Ok(Some(proof)) => Ok(proof),
        // The listing cannot decide, as when the process has ended since. Ask about the pane alone.
        Ok(None) => proof::prove(client, unanswered.pin),
        Err(error) => without_answer(client, unanswered.pin, error.into(), client.deadline()),
    }
}
