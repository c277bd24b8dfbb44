//! Many guarded actions in one request.

use crate::identity::Server;
use crate::proof::{Bound, Client, Fate, Guard, Prover, Result, Script};
use crate::tmux::{Command, PaneId};

pub(super) struct GuardedAction {
    pub server: Server,
    pub guard: Guard,
    pub action: Vec<Command>,
    /// A format to expand for a pane just before the action. Its value is in the confirmation.
    pub question: Option<(PaneId, &'static str)>,
}

/// Sends the step of each pane, which `step` makes from the pane's index.
///
/// On tmux 3.8, a guard that was made for a running occupant declines if the occupant ends on the
/// way. Such a step is made and sent once more, with all its checks.
pub(super) fn run_on_panes(
    client: &Client,
    panes: &[&Bound],
    step: impl Fn(&Prover<'_>, usize) -> Result<GuardedAction>,
) -> Vec<Result<Fate>> {
    let run = |indices: &[usize]| {
        let prover = Prover::new(client, indices.len());
        run_all(client, indices.iter().map(|&index| step(&prover, index)).collect())
    };
    let mut indices = Vec::from_iter(0..panes.len());
    let mut fates = run(&indices);
    indices.retain(|&index| {
        matches!(fates[index], Ok(Fate::Declined))
            && panes[index].target.pin.process().is_some_and(|it| !it.surely_runs())
    });
    run(&indices).into_iter().zip(indices).for_each(|(fate, index)| fates[index] = fate);
    fates
}

/// Sends the steps, in one request for each server. A step that is an error is returned unchanged,
/// at the same index.
pub(super) fn run_all(client: &Client, steps: Vec<Result<GuardedAction>>) -> Vec<Result<Fate>> {
    let (mut fates, mut waiting) = (Vec::with_capacity(steps.len()), Vec::new());
    for (index, step) in steps.into_iter().enumerate() {
        fates.push(step.map(|step| waiting.push((index, step))).map(|()| Fate::Declined));
    }
    while let Some(server) = waiting.first().map(|(_, step)| step.server) {
        let batch: Vec<_> = waiting.extract_if(.., |(_, step)| step.server == server).collect();
        let sent = Script::new().and_then(|mut script| {
            for (_, GuardedAction { guard, action, question, .. }) in &batch {
                if let Some((id, format)) = *question {
                    let frame = script.nonce.frame(&[format]);
                    script
                        .unguarded(Command::new("display-message").arg("-p").target(id).arg(frame));
                }
                script.guarded(guard, action, &[])?;
            }
            script.run(client, &server, client.deadline())
        });
        let indices = batch.iter().map(|(index, _)| *index);
        match sent {
            Ok(sent) => indices.zip(sent).for_each(|(index, fate)| fates[index] = Ok(fate)),
            Err(error) => indices.for_each(|index| fates[index] = Err(error.clone())),
        }
    }
    fates
}
