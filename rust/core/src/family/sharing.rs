//! Finds the shared members: each daemon that serves a process outside the family, with all its
//! workers. Pure.

use foldhash::HashSet;

use super::members::{Family, Role};
use super::table::{Observed, Table};
use crate::os::Sockets;

/// A member stays shared once it has been shared in this many consecutive tables. A client that is
/// seen in only one table may be a short-lived process of the family itself.
const TIMES_UNTIL_SURE: u32 = 2;

/// What [`decide`] needs to know about a member.
struct SocketHolder<'a> {
    pid: u32,
    parent: u32,
    session: u32,
    /// The member has left the session, and so may be a daemon.
    is_detached: bool,
    /// The member has been shared for long enough, or is a tmux server, whose panes need it.
    is_needed: bool,
    /// The member gets no signal in any case, and so counts as an outside client.
    lives_on: bool,
    /// The member's sockets. `None` if it hides them.
    sockets: Option<&'a Sockets>,
}

/// Updates `families` from `table`. They end together, so a client in any of them is not an outside
/// client.
pub(crate) fn update_all(families: &mut [&mut Family], table: &Table) {
    families.iter_mut().for_each(|family| family.update(table));
    let mut holders = Vec::new();
    for family in families.iter() {
        for member in family.members().filter(|it| it.role != Role::Caller) {
            let (entry, sockets) = (member.row.entry, member.row.sockets.as_ref());
            let is_detached = !family.has_session(entry.session);
            let is_pane = |it: &Observed| {
                it.entry.parent == entry.pid
                    && it.entry.session == it.entry.pid
                    && it.entry.has_terminal
            };
            // Any process can call itself tmux.
            let is_server = entry.is_tmux
                && sockets.is_none_or(|it| !it.listening.is_empty())
                && table.rows.iter().any(is_pane);
            let lives_on = !member.role.is_proven();
            let is_needed = member.times_shared >= TIMES_UNTIL_SURE || is_server;
            let (pid, parent, session) = (entry.pid, entry.parent, entry.session);
            holders.push(SocketHolder {
                pid,
                parent,
                session,
                is_detached,
                is_needed,
                lives_on,
                sockets,
            });
        }
    }
    if !holders.iter().any(|holder| holder.is_detached) {
        return;
    }
    // A member that is ending shows no descriptors for a while before its sockets close.
    let open: HashSet<u64> =
        holders.iter().flat_map(|it| it.sockets).flat_map(|it| &it.open).copied().collect();
    let earlier = families.iter().flat_map(|family| &family.earlier_sockets);
    let closing = earlier.filter(|inode| !open.contains(inode)).copied().collect();
    let (shared, opaque) = decide(&holders, &closing);
    for family in families.iter_mut() {
        let ending = family.members.iter().filter(|(pid, it)| {
            !shared.contains(pid) && it.role.is_proven() && it.role != Role::Caller
        });
        let sockets = ending.flat_map(|(_, it)| &it.row.sockets).flat_map(|it| &it.open);
        family.earlier_sockets.extend(sockets);
    }
    for (pid, member) in families.iter_mut().flat_map(|family| &mut family.members) {
        if member.role.is_proven() && member.role != Role::Caller && !member.has_stop {
            member.times_shared = if shared.contains(pid) { member.times_shared + 1 } else { 0 };
            member.role = match member.role {
                _ if shared.contains(pid) => Role::Shared,
                _ if opaque.contains(pid) => Role::Opaque,
                role => role,
            };
        }
    }
}

/// Returns the pids that are shared, and the pids that may be because sockets are hidden.
fn decide(holders: &[SocketHolder<'_>], closing: &HashSet<u64>) -> (HashSet<u32>, HashSet<u32>) {
    let hides = |holder: &&SocketHolder<'_>| holder.is_detached && holder.sockets.is_none();
    let opaque = with_dependents(holders, holders.iter().filter(hides).map(|it| it.pid).collect());
    // A spared member keeps running, and so counts as an outside client in the next round.
    let mut shared = HashSet::default();
    loop {
        let ending = holders
            .iter()
            .filter(|it| !it.lives_on && !shared.contains(&it.pid) && !opaque.contains(&it.pid));
        let inside: HashSet<u64> = ending
            .flat_map(|it| it.sockets)
            .flat_map(|it| &it.open)
            .chain(closing)
            .copied()
            .collect();
        let serves = |holder: &&SocketHolder<'_>| {
            let mut clients = holder.sockets.iter().flat_map(|sockets| &sockets.clients);
            let is_outside = |client: &Option<u64>| !client.is_some_and(|it| inside.contains(&it));
            holder.is_detached && (holder.is_needed || clients.any(is_outside))
        };
        let servers = holders.iter().filter(serves).flat_map(|it| [it.pid, listener(holders, it)]);
        let found = with_dependents(holders, servers.collect());
        if found.len() == shared.len() {
            return (shared, opaque);
        }
        shared = found;
    }
}

/// Returns the process that accepted a worker's connection and forked it: the nearest ancestor that
/// listens. Falls back to the worker itself.
fn listener(holders: &[SocketHolder<'_>], worker: &SocketHolder<'_>) -> u32 {
    let listens =
        |holder: &&SocketHolder<'_>| holder.sockets.is_some_and(|it| !it.listening.is_empty());
    let above = |holder: &&SocketHolder<'_>| {
        let find =
            |pid| holders.iter().find(|it| it.pid == pid && it.pid != holder.pid && it.is_detached);
        find(holder.parent).or_else(|| find(holder.session))
    };
    let line = std::iter::successors(Some(worker), above).take(holders.len());
    let mut listeners = line.filter(listens);
    let Some(nearest) = listeners.next() else { return worker.pid };
    // A worker may have kept the socket that it inherited.
    let is_same = |it: &&SocketHolder<'_>| {
        it.sockets.map(|it| &it.listening) == nearest.sockets.map(|it| &it.listening)
    };
    listeners.filter(is_same).last().unwrap_or(nearest).pid
}

/// Returns `pids`, their descendants, and the orphans in the sessions that they lead.
fn with_dependents(holders: &[SocketHolder<'_>], mut pids: HashSet<u32>) -> HashSet<u32> {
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

    /// The pane's process is 1, and has the socket 10. Its child 2 has a child 3, which 4 serves.
    #[test]
    fn only_a_detached_member_with_a_client_outside_is_shared() {
        let sockets = |open: u64, clients: &[Option<u64>]| Sockets {
            open: vec![open],
            clients: clients.into(),
            listening: vec![],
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
            let members = [
                (1, 0, 1, Some(sockets(10, &[]))),
                (2, 1, session, clients.map(|it| sockets(20, it))),
                (3, 2, session, Some(sockets(30, &[]))),
                (4, 1, 4, Some(sockets(40, &[Some(30)]))),
            ];
            let holders =
                members.each_ref().map(|&(pid, parent, session, ref sockets)| SocketHolder {
                    pid,
                    parent,
                    session,
                    is_detached: session != 1,
                    is_needed: false,
                    lives_on: false,
                    sockets: sockets.as_ref(),
                });
            let found = decide(&holders, &HashSet::default());
            assert_eq!(
                (&sorted(found.0)[..], &sorted(found.1)[..]),
                (shared, opaque),
                "{clients:?}"
            );
        }
    }
}
