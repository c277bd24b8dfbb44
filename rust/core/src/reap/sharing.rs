//! Which members others need: those that have left the session and serve a process outside.

use std::io;

use foldhash::HashSet;

use super::family::Family;
use super::member::{Member, Role};
use crate::os::{self, Entry, Sockets};

/// What the rule needs to know of a member.
struct Holder {
    pid: u32,
    parent: u32,
    session: u32,
    is_detached: bool,
    /// It was found to be shared before, or is a tmux server, whose panes need it.
    is_needed: bool,
    /// `None` if it hides them.
    sockets: Option<Sockets>,
}

/// Gives the role of shared or opaque to each member that earns it.
///
/// The families are ending together, so a client in any of them is not outside.
pub(crate) fn spare_shared(families: &mut [&mut Family]) {
    let mut holders = Vec::new();
    for family in families.iter() {
        for member in family.members.iter().filter(|it| it.ran() && it.role != Role::Caller) {
            let Entry { pid, parent, session, is_tmux, has_terminal, .. } = member.entry;
            // A daemon may have left the session since it was found.
            let session = os::session(pid).unwrap_or(session);
            let is_detached = !family.has_session(session);
            let is_needed = member.role == Role::Shared || (is_tmux && !has_terminal);
            holders.push(Holder { pid, parent, session, is_detached, is_needed, sockets: None });
        }
    }
    let read = |holder: &mut Holder| {
        holder.sockets = match os::sockets(holder.pid) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Some(Sockets::default()),
            sockets => sockets.ok(),
        }
    };
    holders.iter_mut().filter(|holder| holder.is_detached).for_each(read);
    if holders.iter().flat_map(|holder| &holder.sockets).any(|it| !it.clients.is_empty()) {
        holders.iter_mut().filter(|holder| !holder.is_detached).for_each(read);
    }

    let (shared, opaque) = decide(&holders);
    for member in families.iter_mut().flat_map(|family| &mut family.members) {
        let pid = member.process.pid;
        member.role = match member.role {
            Role::Caller | Role::Unproven => continue,
            _ if member.was_stopped => continue,
            _ if shared.contains(&pid) => Role::Shared,
            _ if opaque.contains(&pid) => Role::Opaque,
            Role::Opaque => Member::first_role(&member.entry),
            role => role,
        };
    }
}

/// The pids that are shared, and those that may be.
fn decide(holders: &[Holder]) -> (HashSet<u32>, HashSet<u32>) {
    let hides = |holder: &&Holder| holder.is_detached && holder.sockets.is_none();
    let opaque = with_dependents(holders, holders.iter().filter(hides).map(|it| it.pid).collect());
    // What is spared lives on, and so is a client like any stranger.
    let mut shared = HashSet::default();
    loop {
        let ending =
            holders.iter().filter(|it| !shared.contains(&it.pid) && !opaque.contains(&it.pid));
        let inside: HashSet<u64> =
            ending.flat_map(|it| &it.sockets).flat_map(|it| &it.held).copied().collect();
        let serves = |holder: &&Holder| {
            let mut clients = holder.sockets.iter().flat_map(|sockets| &sockets.clients);
            let is_outside = |client: &Option<u64>| !client.is_some_and(|it| inside.contains(&it));
            holder.is_detached && (holder.is_needed || clients.any(is_outside))
        };
        let found =
            with_dependents(holders, holders.iter().filter(serves).map(|it| it.pid).collect());
        if found.len() == shared.len() {
            return (shared, opaque);
        }
        shared = found;
    }
}

/// `pids`, their descendants, and the orphans in the sessions that they lead.
fn with_dependents(holders: &[Holder], mut pids: HashSet<u32>) -> HashSet<u32> {
    let mut count = 0;
    while std::mem::replace(&mut count, pids.len()) < pids.len() {
        for holder in holders {
            if pids.contains(&holder.parent) || pids.contains(&holder.session) {
                pids.insert(holder.pid);
            }
        }
    }
    pids
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pane's process is 1, and holds the socket 10.
    #[test]
    fn only_a_detached_member_with_a_client_outside_is_shared() {
        let holder = |pid, parent, session, held: &[u64], clients: Option<&[Option<u64>]>| Holder {
            pid,
            parent,
            session,
            is_detached: session != 1,
            is_needed: false,
            sockets: clients.map(|it| Sockets { held: held.into(), clients: it.into() }),
        };
        let sorted =
            |pids: HashSet<u32>| Vec::from_iter(std::collections::BTreeSet::from_iter(pids));
        for (session, clients, shared, opaque) in [
            (2, Some(&[][..]), &[][..], &[][..]),
            (2, Some(&[Some(10)]), &[], &[]),
            (2, Some(&[Some(10), Some(99)]), &[2, 3, 4], &[]),
            (2, Some(&[None]), &[2, 3, 4], &[]),
            (1, Some(&[Some(99)]), &[], &[]),
            (2, None, &[4], &[2, 3]),
        ] {
            let holders = [
                holder(1, 0, 1, &[10], Some(&[])),
                holder(2, 1, session, &[20], clients),
                holder(3, 2, session, &[30], Some(&[])),
                holder(4, 1, 4, &[40], Some(&[Some(30)])),
            ];
            let found = decide(&holders);
            assert_eq!(
                (&sorted(found.0)[..], &sorted(found.1)[..]),
                (shared, opaque),
                "{clients:?}"
            );
        }
    }
}
