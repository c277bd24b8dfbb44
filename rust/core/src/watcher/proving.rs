//! Proving pins through a watcher: from the kernel's evidence if that will do, and otherwise with
//! one request.

use std::time::Duration;

use super::proofs::Ticket;
use super::requests::{Locked, Shared};
use crate::fault::{Unavailable, Why};
use crate::identity::{Pin, Snapshot};
use crate::os::Process;
use crate::proof::{self, Client, Proof, Result, address, judge, without_answer};
use crate::tmux::PaneId;

/// How long a proof waits for a new pane's process to `exec`, before it asks tmux instead.
const EXEC: Duration = Duration::from_millis(5);

/// A proof, and a ticket for it if it is kept.
pub type Answer = (Proof, Option<Ticket>);

/// A pin that has no answer yet, and its place among the caller's.
struct Open<'a> {
    index: usize,
    pin: &'a Pin,
    id: PaneId,
}

struct Proving<'a> {
    shared: &'a Shared,
    client: &'a Client,
    open: Vec<Open<'a>>,
    answers: Vec<Option<Answer>>,
}

/// Returns what [`proof::prove`] would give for each pin now.
pub(super) fn prove_many(shared: &Shared, client: &Client, pins: &[Pin]) -> Result<Vec<Answer>> {
    let mut proving = Proving { shared, client, open: Vec::new(), answers: vec![None; pins.len()] };
    for (index, pin) in pins.iter().enumerate() {
        match address(client, pin) {
            Ok(id) => proving.open.push(Open { index, pin, id }),
            Err(_) => proving.answers[index] = Some((proof::prove(client, pin)?, None)),
        }
    }
    shared.open()?.want_proofs();
    proving.ask_kernel()?;
    proving.await_listing()?;
    proving.ask_tmux()?;
    Ok(proving.answers.into_iter().flatten().collect())
}

impl Proving<'_> {
    fn ask_kernel(&mut self) -> Result<()> {
        let Self { shared, client, open, answers } = self;
        client.deadline_after(EXEC).until(|| {
            let state = &mut *shared.lock();
            if !state.can_give_kept_proofs() {
                return state.have_proofs_expired();
            }
            open.retain(|it| {
                let kept = state.proofs.answer(it.pin, it.id, &state.wires);
                answers[it.index] = kept.map(|(proof, ticket)| (proof, Some(ticket)));
                answers[it.index].is_none()
            });
            true
        })?;
        Ok(())
    }

    /// Waits for a listing that is under way, since it was probably made for the very same change.
    fn await_listing(&mut self) -> Result<()> {
        let state = self.shared.lock();
        let number = state.begun;
        if self.open.is_empty() || !state.is_asking || state.finished == number {
            return Ok(());
        }
        let outage = outage_in(self.shared.list_up_to(state, number, self.client)?);
        match outage.filter(|cause| cause.why == Why::Timeout) {
            Some(cause) => self.answer_with_outage(&cause),
            None => self.ask_kernel(),
        }
    }

    fn ask_tmux(&mut self) -> Result<()> {
        let state = self.shared.lock();
        let needs_listing = state.wires.reports_terminals()
            && (state.is_listing_due() || state.have_proofs_expired());
        if self.open.len() <= usize::from(!needs_listing) {
            drop(state);
            let client = self.client;
            return self.answer_each(|it| proof::prove(client, it.pin));
        }
        let has_ended = |it: &&Open<'_>| it.pin.process().is_some_and(Process::has_ended);
        let ended =
            Vec::from_iter(self.open.iter().filter(has_ended).filter_map(|it| it.pin.kernel_pid()));
        let number = state.begun + 1;
        let state = self.shared.list_up_to(state, number, self.client)?;
        let listing = state.view.latest.panes.clone();
        match (outage_in(state), listing) {
            (None, Some(listing)) => {
                self.ask_kernel()?;
                let client = self.client;
                self.answer_each(|it| proof_in(client, &listing, it, &ended))
            }
            (cause, _) => self.answer_with_outage(&cause.unwrap_or_else(Why::other_server)),
        }
    }

    fn answer_with_outage(&mut self, cause: &Unavailable) -> Result<()> {
        // Any other failure may be that of the listing alone.
        let is_of_server =
            matches!(cause.why, Why::Timeout | Why::NoServer | Why::HungUp | Why::TurnedAway);
        let (client, now) = (self.client, self.client.deadline_after(Duration::ZERO));
        self.answer_each(|it| match is_of_server {
            true => without_answer(client, it.pin, cause.clone().into(), now),
            false => proof::prove(client, it.pin),
        })
    }

    fn answer_each(&mut self, prove: impl Fn(&Open<'_>) -> Result<Proof>) -> Result<()> {
        for open in std::mem::take(&mut self.open) {
            let proof = prove(&open)?;
            let ticket = self.shared.lock().proofs.ticket_for(open.pin, &proof);
            self.answers[open.index] = Some((proof, ticket));
        }
        Ok(())
    }
}

fn outage_in(state: Locked<'_>) -> Option<Unavailable> {
    state.view.latest.outage.clone()
}

/// Judges a pin by a listing that began after the call, before which the `ended` pids had ended.
fn proof_in(client: &Client, listing: &Snapshot, open: &Open<'_>, ended: &[u32]) -> Result<Proof> {
    let pane = listing.get(open.id).cloned();
    let ended_first = pane.as_ref().is_some_and(|pane| ended.contains(&pane.row.pid));
    match judge(open.pin, &listing.origin.server, pane, ended_first) {
        Ok(Some(proof)) => Ok(proof),
        // Its process has ended since, or the pane would have to be asked about once more.
        Ok(None) => proof::prove(client, open.pin),
        Err(error) => without_answer(client, open.pin, error.into(), client.deadline()),
    }
}
