//! Reading an agent's screen, with the styles that tell a hint from a draft.

use crate::identity::Pin;
use crate::proof::{Client, Error, Proof, Result, read_pane};
use crate::screen::{AgentScreen, InputStyle};
use crate::tmux::Command;

/// Captures the screen of a live or dead occupant once, and parses it.
pub fn read_screen(client: &Client, pin: &Pin, style: &InputStyle) -> Result<AgentScreen> {
    let id = pin.target().map_err(|bad| Error::unproven(pin, Proof::Unavailable(bad)))?;
    let capture = Command::new("capture-pane").arg("-pe").target(id);
    let (_, printed) = read_pane(client, &[vec![capture]], pin, &[], client.deadline())?;
    Ok(AgentScreen::parse(&String::from_utf8_lossy(&printed[0]), style))
}
