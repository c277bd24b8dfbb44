//! The guarded `kill-pane`, for many panes at a time.

use crate::bound::{Bound, Prover};
use crate::error::passing_host;
use crate::guard::{Fate, Script};
use crate::tmux::request::Command;
use crate::{Client, Error, Gone, Proof, Refusal, Result, Why};

pub(super) fn action(bound: &Bound) -> Command {
    Command::new("kill-pane").target(bound.target.id)
}

impl Client {
    /// Kills under as many guards to a request as fit, and stops sending at the first outage.
    pub(super) fn kill_panes(&self, bounds: &[&Bound]) -> Result<Vec<Result<()>>> {
        let prover = Prover::new(self, bounds.len());
        let mut results: Vec<Result<Fate>> = Vec::with_capacity(bounds.len());
        let mut is_stalled = false;
        while let Some(first) = bounds.get(results.len()) {
            let (mut script, mut waiting) = (Script::new()?, Vec::new());
            for &bound in &bounds[results.len()..] {
                let (guard, action) = (bound.guard(), [action(bound)]);
                let fits = || {
                    Ok::<_, Error>(
                        bound.target.server.is(&first.target.server)
                            && script.has_room_for(script.size_of(&guard, &action)?),
                    )
                };
                if !waiting.is_empty() && !fits()? {
                    break;
                }
                results.push(passing_host(prover.rebind(bound, false))?.map(|_| Fate::Declined));
                if results.last().is_some_and(Result::is_ok) {
                    script.guarded(&guard, &action, &[])?;
                    waiting.push(results.len() - 1);
                }
            }
            let Some(&head) = waiting.first() else { continue };
            let fates = if is_stalled {
                Err(Why::timed_out().into())
            } else {
                passing_host(self.run(&bounds[head].target.server, script, self.deadline()))?
            };
            match fates {
                Ok(fates) => {
                    waiting.into_iter().zip(fates).for_each(|(at, fate)| results[at] = Ok(fate))
                }
                Err(error) => {
                    is_stalled |=
                        matches!(error, Error::OutcomeUnknown(_)) || error.is(Why::Timeout);
                    waiting.into_iter().for_each(|at| results[at] = Err(error.clone()));
                }
            }
        }

        let prover = Prover::new(
            self,
            results.iter().filter(|fate| matches!(fate, Ok(Fate::Declined))).count(),
        );
        let explain = |(bound, fate): (&&Bound, Result<Fate>)| {
            let pin = &bound.target.pin;
            passing_host(match fate {
                Ok(Fate::Done(_)) => Ok(()),
                Ok(Fate::Declined) => Err(prover.explain(bound, Refusal::Ambiguous)),
                Ok(Fate::Failed(complaint)) => Err(Error::failed(pin, &complaint)),
                Err(Error::OutcomeUnknown(_)) if bound.target.server.has_ended() => {
                    Err(Error::unproven(pin, Proof::Gone(Gone::ServerExited)))
                }
                Err(error) => Err(prover.unsent(pin, error)),
            })
        };
        bounds.iter().zip(results).map(explain).collect()
    }
}
