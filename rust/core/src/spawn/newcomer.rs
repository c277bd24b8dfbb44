//! A new occupant that waits at its gate: pinning it, and removing it if the launch fails.

use crate::fault::Why;
use crate::identity::{Pin, Server, tag};
use crate::proof::{Demand, Error, Prover, Result, propagate_interrupt, read_pane};
use crate::text::number;
use crate::tmux::{Command, Nonce, PaneId, option};

/// The server option that is 1 on a server that `spawn` has started.
pub(super) const STARTED: &str = "@paneproof-started";

/// The process in a new or respawned pane, which still waits at its gate.
pub(super) struct Newcomer {
    pub pin: Pin,
    pub id: PaneId,
    pub session: u32,
    pub version: Vec<u8>,
    /// The window's columns and rows.
    pub size: (u32, u32),
    /// The patterns of the session's `update-environment`.
    pub updated: Vec<Vec<u8>>,
    pub in_new_session: bool,
    /// The pane has a `pipe-pane`.
    pub is_piped: bool,
    /// The server was started by `spawn`, and so has the environment of an earlier caller.
    pub is_on_own_server: bool,
}

/// Returns the format that prints a new pane's id and pid, as the value of a tag with no owner.
pub(super) fn announce(nonce: &Nonce) -> String {
    nonce.frame(&[&tag::value_here(&[])])
}

/// Pins the new occupant that `tag` names.
pub(super) fn check_new(
    prover: &Prover<'_>,
    tag: &[u8],
    server: Option<&Server>,
) -> Result<Newcomer> {
    let garbled = || Error::from(Why::MalformedSnapshot.because("the new pane was not named"));
    let describe = || {
        let option::Value { id, pid, .. } = option::split(tag).ok_or_else(garbled)?;
        let pin = Pin { pane_id: id.to_string(), pid: Some(pid.into()), ..Pin::default() };
        let updated = Command::new("show-options").arg("-Aq").target(id).arg("update-environment");
        let fields =
            ["window_width", "window_height", "version", "pane_pipe", STARTED].map(tag::format);
        let (pane, printed) =
            read_pane(prover.client, &[vec![updated]], &pin, &fields, prover.deadline)?;
        if server.is_some_and(|server| !server.is(&pane.origin.server)) {
            return Err(Why::other_server().into());
        }
        let lines = printed[0].split(|&byte| byte == b'\n');
        let values = lines.filter(|line| line.starts_with(b"update-environment["));
        let updated = values.filter_map(|line| line.splitn(2, |&byte| byte == b' ').nth(1));
        let [columns, rows, version, piped, started] = &pane.row.fields[..] else {
            return Err(garbled());
        };
        Ok(Newcomer {
            pin: pane.pin()?,
            id,
            session: pane.row.session,
            version: version.clone(),
            size: number(columns).zip(number(rows)).ok_or_else(garbled)?,
            updated: updated.map(Vec::from).collect(),
            in_new_session: false,
            is_piped: piped == b"1",
            is_on_own_server: started == b"1",
        })
    };
    describe()
        .map_err(|error: Error| error.after("a pane was made, but its program was not started"))
}

/// Tries to remove a pane that is still at its gate.
pub(super) fn discard(prover: &Prover<'_>, pin: &Pin) -> Result<()> {
    let removed = prover.bind(pin, &[], Demand::LIVE).and_then(|bound| {
        prover.act_once(&bound, &[Command::new("kill-pane").target(bound.target.id)])
    });
    propagate_interrupt(removed).map(drop)
}
