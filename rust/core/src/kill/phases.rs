//! The phases of a reap, as data. Pure.

use std::time::Duration;

use rustix::process::Signal;

use crate::family::{Family, Member, Role};
use crate::os::OnTerm;

/// How long a process gets to end on tmux's hang-up. An idle shell saves its history meanwhile.
const HANG_UP: Duration = Duration::from_millis(100);
/// How long the search for a whole table may take before the first signal. Without such a table, a
/// child that escapes during the kill passes for a daemon. A busy machine needs many readings.
const FINDING: Duration = Duration::from_secs(1);
/// How long stopping may take, and then killing. Whatever runs after that is a survivor.
const KILL: Duration = Duration::from_secs(1);

/// One phase of a reap. It ends when no member needs a signal or is waited for, or at its time
/// limit.
pub(super) struct Phase {
    pub limit: fn(grace: Duration) -> Duration,
    /// The phase also waits for a table in which no process can have been missed.
    pub needs_whole_table: bool,
    pub signal: Option<(Signal, Targets)>,
    pub waits_for: fn(&Family, &Member) -> bool,
}

/// Says whether a member gets the signal now. `is_late` is set after three quarters of the phase.
type Targets = fn(&Family, &Member, is_late: bool) -> bool;

/// The panes are removed after this many phases. The last of those is the grace period.
pub(super) const BEFORE_REMOVAL: usize = 2;

pub(super) const PHASES: [Phase; 6] = [
    // Find everybody, while their parents still live.
    Phase { limit: |_| FINDING, needs_whole_table: true, signal: None, waits_for: |_, _| false },
    // Ask them to end. Processes that a TERM handler starts are left to finish their work.
    Phase {
        limit: |grace| grace,
        needs_whole_table: false,
        signal: Some((Signal::TERM, in_turn)),
        waits_for: |_, it| it.role == Role::Ordinary && it.is_early,
    },
    Phase {
        limit: |grace| HANG_UP.min(grace),
        needs_whole_table: false,
        signal: None,
        waits_for: |_, it| it.role == Role::IdleShell,
    },
    // A stopped process cannot fork, and keeps its children. tmux resumes a pane's own process.
    Phase {
        limit: |_| KILL,
        needs_whole_table: true,
        signal: Some((Signal::STOP, |_, it, _| !it.has_stop)),
        waits_for: |family, it| {
            it.role.may_be_signalled() && !it.row.entry.stopped && !family.is_leader(it)
        },
    },
    Phase {
        limit: |_| KILL,
        needs_whole_table: true,
        signal: Some((Signal::KILL, |_, _, _| true)),
        waits_for: |_, it| it.role.may_be_signalled(),
    },
    // Members that get no signal may still end by themselves, now that the rest have.
    Phase {
        limit: |_| HANG_UP,
        needs_whole_table: true,
        signal: None,
        waits_for: |_, it| matches!(it.role, Role::Foreign | Role::Opaque | Role::Unproven),
    },
];

/// Whether `member` descends from a daemon that takes connections and handles TERM.
///
/// Such a daemon shuts down its own workers. If a worker ended first, the daemon might replace it.
fn is_worker(family: &Family, member: &Member) -> bool {
    let mut above = std::iter::successors(family.parent_of(member), |it| family.parent_of(it))
        .take(family.members().count());
    above.any(|Member { row, .. }| {
        !family.has_session(row.entry.session)
            && row.entry.on_term == OnTerm::Handles
            && row.sockets.as_ref().is_some_and(|it| !it.listening.is_empty())
    })
}

/// Whether `member` gets TERM now. Each member that was found before the first signal gets at most
/// one.
///
/// The leader's exit hangs up on its session, so the leader waits for the members of that session
/// that do not ignore TERM. Late in the grace period, a leader with a handler of its own stops
/// waiting. It never waits for other members, since an agent that outlives its tool goes on
/// working.
fn in_turn(family: &Family, member: &Member, is_late: bool) -> bool {
    let is_awaited = |it: &Member| {
        !family.is_leader(it)
            && family.has_session(it.row.entry.session)
            && it.role == Role::Ordinary
            && it.is_early
            && it.row.entry.on_term != OnTerm::Ignores
    };
    let has_turn = || match family.is_leader(member) {
        true => {
            (is_late && member.row.entry.on_term == OnTerm::Handles)
                || !family.members().any(is_awaited)
        }
        false => !is_worker(family, member),
    };
    // The parent of the pane's program would pass a second TERM on to it.
    member.is_early && !member.has_term && !member.row.is_pane_parent && has_turn()
}
