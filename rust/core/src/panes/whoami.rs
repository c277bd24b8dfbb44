//! Finding the caller's own pane and server, by its ancestry.

use crate::family::{Reach, Reader, Role, System};
use crate::fault::Why;
use crate::identity::{Pane, Pin, descends_from};
use crate::kill::family_of;
use crate::kill::survey;
use crate::os::{self, Entry, lineage};
use crate::proof::{Client, Error, Refusal, Result};
use crate::tmux::{Address, Settings};

/// Returns the caller's pane on this server, by ancestry alone. Refuses to guess if the caller runs
/// below a shared daemon.
pub fn whoami(client: &Client) -> Result<Option<Pane>> {
    let snapshot = match client.snapshot(&[]) {
        Err(error) if error.is(Why::NoServer) => return Ok(None),
        snapshot => snapshot?,
    };
    if snapshot.origin.server.visible().is_none() {
        return Err(Why::QueryFailed
            .because("the server's processes cannot be seen from here")
            .into());
    }
    let lineage = lineage(0)?;
    for pane in snapshot.panes().iter().filter(|pane| descends_from(&lineage, pane.row.pid)) {
        if pane.process()?.is_some() {
            refuse_if_shared(pane, &lineage)?;
            return Ok(Some(pane.clone()));
        }
    }
    Ok(None)
}

/// Refuses a caller that runs below a shared daemon. Such a daemon runs the hooks of every pane
/// that it serves with the ancestry of the pane that started it.
fn refuse_if_shared(pane: &Pane, lineage: &[Entry]) -> Result<()> {
    let may_serve = |entry: &&Entry| !os::sockets(entry.pid).is_ok_and(|it| it.clients.is_empty());
    let mut detached = lineage.iter().take_while(|entry| entry.session != pane.row.pid);
    if detached.find(may_serve).is_none() {
        return Ok(());
    }
    let pin = pane.pin()?;
    let Some(mut family) = family_of(&pin, Vec::new(), &[], Reach::Family) else { return Ok(()) };
    survey(&mut family, &mut Reader::new(System).without_callers())?;
    let own = family.members().find(|member| member.row.process.pid == std::process::id());
    if own.is_some_and(|own| matches!(own.role, Role::Shared | Role::Opaque)) {
        let why =
            "the caller runs below a daemon that others use, and may be acting for any of them";
        return Err(Error::refused(Refusal::Ambiguous, &pin, why));
    }
    Ok(())
}

/// Returns a client for the server that the caller descends from, if an ancestor's `TMUX` names
/// that server. Otherwise returns a copy of `client`.
pub fn nearest(client: &Client) -> Result<Client> {
    let lineage = lineage(0)?;
    let names_its_parent = |entry: &Entry| {
        let environment = os::environment(entry.pid).ok()??;
        let (address, server) = Address::inherited(os::variable(&environment, "TMUX")?)?;
        (server == entry.parent).then_some(address)
    };
    let leader = lineage.first().and_then(|caller| os::inspect(caller.session).ok()?);
    match lineage.iter().chain(leader.as_ref().map(|(entry, _)| entry)).find_map(names_its_parent) {
        Some(address) => Client::new(Settings { address, ..(*client.settings).clone() }),
        None => Ok(client.clone()),
    }
}

/// Whether the caller or one of its ancestors serves a socket to a foreground process of `pin`.
/// A hook that a shared daemon runs is such a caller.
pub fn has_client_in(pin: &Pin) -> Result<bool> {
    let Some(own) = pin.process().filter(|own| own.surely_runs()) else { return Ok(false) };
    let sockets = |entry: &Entry| os::sockets(entry.pid).ok();
    let open: Vec<_> =
        os::foreground(own.pid)?.iter().filter_map(sockets).flat_map(|it| it.open).collect();
    let mut clients =
        lineage(0)?.into_iter().filter_map(|it| sockets(&it)).flat_map(|it| it.clients);
    Ok(clients.any(|client| client.is_some_and(|it| open.contains(&it))))
}
