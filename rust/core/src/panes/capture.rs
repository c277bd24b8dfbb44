//! Reading a pane's screen, as tmux prints it.

use crate::identity::Pin;
use crate::proof::{Client, Demand, Error, Proof, Prover, Result, read_pane};
use crate::tmux::Command;

/// Captures the screen of a live or dead pane, with `history` lines above it. `None` takes the
/// whole history.
pub fn capture(
    client: &Client,
    pin: &Pin,
    history: Option<u32>,
    join: bool,
    escapes: bool,
    witnesses: &[Pin],
) -> Result<Vec<u8>> {
    let prover = Prover::new(client, witnesses.len());
    if !witnesses.is_empty() {
        prover.bind(pin, witnesses, Demand::LIVE_OR_DEAD.proven())?;
    }
    let id = pin.target().map_err(|bad| Error::unproven(pin, Proof::Unavailable(bad)))?;
    // tmux treats a line number that overflows as 0.
    let lines = history.and_then(|lines| i32::try_from(lines).ok());
    let start = lines.map_or("-".into(), |lines| (-lines).to_string());
    let capture = Command::new("capture-pane")
        .target(id)
        .args(["-p", "-S", &start])
        .args(join.then_some("-J"))
        .args(escapes.then_some("-e"));
    Ok(read_pane(client, &[vec![capture]], pin, &[], prover.deadline)?.1.remove(0))
}
