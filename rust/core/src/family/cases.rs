//! Small histories of one family, whose founder is process 10, born at tick 100.

use std::time::Instant;

use super::table::{Observed, Search};
use super::{Family, InheritedVariables, Reach, Remains, Table};
use crate::identity::{Founder, Marker, Server};
use crate::os::{Birth, Entry, Exit, OnTerm, Process, Realm, Sockets};
use crate::tmux::PaneId;

const PANE: PaneId = PaneId(1);

fn born(ticks: u64) -> Birth {
    Birth { ticks, unique: 0 }
}

fn server() -> Server {
    Server { realm: Realm::UNKNOWN, pid: 2, started: 0, socket: 0, birth: Some(born(1)) }
}

fn founder(pid: u32, ticks: u64) -> Founder {
    Founder { pid, birth: Some(born(ticks)) }
}

/// Reads `PID PARENT SESSION BIRTH WORD…`.
pub(crate) fn row(text: &str) -> Observed {
    let has = |word| text.split(' ').any(|it| it == word);
    let numbers = Vec::from_iter(text.split(' ').filter_map(|it| it.parse::<u32>().ok()));
    let [pid, parent, session, ticks] = numbers[..] else { panic!("{text}") };
    let markers = [("marked", 10, 100), ("successor", 10, 500), ("predecessor", 9, 50)];
    let found = markers.into_iter().find(|it| has(it.0));
    let marker = found.map(|(_, pid, ticks)| Marker::new(&server(), PANE, founder(pid, ticks)));
    let entry = Entry {
        pid,
        parent,
        session,
        ticks: ticks.into(),
        ended: false,
        exit: Exit::Unknown,
        stopped: has("stopped"),
        foreground: false,
        is_tmux: false,
        has_terminal: false,
        has_exec: true,
        on_term: if has("ignores") {
            OnTerm::Ignores
        } else if has("handles") {
            OnTerm::Handles
        } else {
            OnTerm::Ends
        },
    };
    Observed {
        process: Process { pid, birth: born(entry.ticks) },
        entry,
        inherited: InheritedVariables { marker, pane: has("heir").then_some((2, PANE)) },
        has_outlasted: !has("fleeting"),
        is_caller: has("caller"),
        is_in_other_namespace: has("foreign"),
        is_idle_shell: has("shell"),
        is_pane_parent: has("parent"),
        sockets: Some(Sockets {
            open: Vec::from_iter(has("client").then_some(7)),
            listening: Vec::from_iter(has("listens").then_some(1)),
            clients: Vec::from_iter(has("serves").then_some(Some(7))),
        }),
    }
}

/// Returns a family that has read no table yet, and whose founder has this pid.
pub(crate) fn unread(pid: u32, reach: Reach) -> Family {
    Family::new(&server(), PANE, &[founder(pid, 100)], Vec::new(), reach)
}

/// Returns the family after the tables in `history`, which are separated by bars and read at ticks
/// 200, 300 and so on. A table may start with `signalled`, `partial`, or `wrapped` if the pids have
/// wrapped around. A `hidden` process has no row.
fn after(history: &str, reach: Reach) -> Family {
    updated(unread(10, reach), history)
}

fn updated(mut family: Family, history: &str) -> Family {
    for (tick, text) in (200..).step_by(100).zip(history.split(" | ")) {
        let rows = text.split(", ").filter(|it| it.starts_with(char::is_numeric));
        let (hidden, shown): (Vec<_>, Vec<_>) = rows.partition(|it| it.contains("hidden"));
        let newest = if text.contains("wrapped") { 20 } else { 50 };
        family.is_signalled |= text.contains("signalled");
        family.update(&Table {
            began: Instant::now(),
            tick,
            newest_pids: Some((newest, newest)),
            rows: shown.into_iter().map(row).collect(),
            hidden: hidden.into_iter().map(|it| row(it).process).collect(),
            is_whole: !text.contains("partial"),
        });
    }
    family
}

const CASES: &[(&str, &str)] = &[
    // The founder, and no later holder of its pid.
    ("10 2 10 100", "10 Ordinary"),
    ("10 2 10 100 shell", "10 IdleShell"),
    ("10 2 10 100 parent", "10 IdleShell"),
    ("10 2 10 150, 11 10 10 160", ""),
    ("10 2 10 100 | 10 2 10 250", ""),
    // Children.
    ("10 2 10 100, 11 10 11 150 foreign, 12 10 12 150 caller", "10 Ordinary 11 Foreign 12 Caller"),
    ("12 11 12 160, 11 10 11 150, 10 2 10 100", "10 Ordinary 11 Ordinary 12 Ordinary"),
    ("10 2 10 100, 11 10 11 250", "10 Ordinary 11 Ordinary"),
    ("10 2 10 100, 11 10 11 90", "10 Ordinary"),
    ("10 2 10 100 fleeting, 11 10 11 150", "10 Ordinary 11 Ordinary"),
    ("10 2 10 100 fleeting, 11 10 11 250", "10 Ordinary 11 Unproven"),
    ("10 2 10 100 | 11 10 11 150", "11 Ordinary"),
    ("10 2 10 100 | 11 10 11 250", "11 Unproven"),
    ("10 2 10 100 | 11 10 11 250 | 11 1 11 250, 12 11 11 260", "11 Unproven 12 Unproven"),
    ("10 2 10 100 | 11 10 11 250 caller", ""),
    ("10 2 10 100 | 10 1 10 250, 11 10 11 260", ""),
    // The session.
    ("10 2 10 100, 11 1 10 250", "10 Ordinary 11 Ordinary"),
    ("10 2 10 100 fleeting, 11 1 10 250", "10 Ordinary 11 Unproven"),
    ("11 1 10 90 marked", "11 Daemon"),
    ("11 1 10 150", "11 Unproven"),
    ("11 1 10 150, 12 1 10 160", "11 Unproven 12 Unproven"),
    ("11 1 10 150 heir", "11 Unproven"),
    ("11 1 10 150 marked", "11 Ordinary"),
    ("11 1 10 550 successor", ""),
    ("11 1 10 150 predecessor", "11 Unproven"),
    ("11 1 10 150 | 11 1 10 150, 10 2 10 250", ""),
    ("10 2 10 100 | 11 1 10 150", "11 Ordinary"),
    ("10 2 10 100 | 11 1 10 250", "11 Unproven"),
    ("10 2 10 100 | 11 1 10 250 heir", "11 Ordinary"),
    ("10 2 10 100 | nobody | 11 1 10 350 heir", "11 Ordinary"),
    ("10 2 10 100 | wrapped, 11 1 10 250 heir", "11 Unproven"),
    (
        "10 2 10 100, 12 10 12 150 | 12 1 12 150 | 12 1 12 150, 11 1 10 250",
        "11 Unproven 12 Ordinary",
    ),
    // Processes that have left both their parent and their session.
    ("11 1 11 150 marked, 12 11 11 160", "11 Daemon"),
    ("10 2 10 100 | 11 1 11 250 marked", "11 Daemon"),
    ("10 2 10 100 | 11 1 11 250 heir", ""),
    ("10 2 10 100 heir | signalled, 11 1 11 250 marked", "11 Ordinary"),
    ("10 2 10 100 | signalled, 11 1 11 250 marked caller", ""),
    ("partial, 10 2 10 100 | signalled, 11 1 11 250 marked", "11 Daemon"),
    ("10 2 10 100, 12 1 12 150 heir | signalled, 11 1 11 250 marked", "11 Daemon"),
    ("10 2 10 100, 12 1 12 150 marked | signalled, 11 1 11 250 marked", "11 Daemon"),
    ("10 2 10 100, 12 1 12 150 | signalled, 11 1 11 250 marked", "11 Ordinary"),
    ("10 2 10 100 | signalled, 11 1 11 250 heir", "11 Unproven"),
    ("10 2 10 100 | signalled, 11 1 11 250 heir, 1 0 1 1", "11 Unproven"),
    ("10 2 10 100 | signalled, 11 1 11 250", ""),
    ("10 2 10 100 | signalled, 11 1 11 250 heir predecessor", ""),
    ("12 1 12 150 heir | signalled, 12 1 12 150 heir, 11 12 11 250 heir", ""),
    ("12 1 12 150 heir | signalled, 12 1 12 150 heir, 11 1 11 250 heir", "11 Unproven"),
];

fn roles(family: &Family) -> String {
    let each = family.members().map(|it| format!("{} {:?}", it.row.process.pid, it.role));
    Vec::from_iter(each).join(" ")
}

#[test]
fn each_process_gets_the_role_that_its_evidence_supports() {
    let found =
        CASES.iter().map(|&(history, role)| (history, role, roles(&after(history, Reach::Family))));
    assert_eq!(Vec::from_iter(found.filter(|(_, expected, found)| expected != found)), []);
    assert_eq!(
        roles(&after("11 1 11 150 marked, 12 1 12 150 heir", Reach::Daemons)),
        "11 Ordinary"
    );
}

#[test]
fn a_founder_that_was_pinned_dead_has_only_the_markers_of_founders_that_have_ended() {
    for (history, expected) in [
        ("11 1 11 150 marked", "11 Daemon"),
        ("11 1 11 150 marked, 12 1 12 100", "11 Daemon"),
        ("11 1 11 150 marked, 10 2 10 500", "11 Daemon"),
        ("11 1 11 550 successor, 10 2 10 500", ""),
    ] {
        let dead = Founder { pid: 10, birth: None };
        let family = Family::new(&server(), PANE, &[dead], Vec::new(), Reach::Family);
        assert_eq!(roles(&updated(family, history)), expected, "{history}");
    }
}

#[test]
fn what_remains_is_sorted_by_whether_it_should_have_ended() {
    let history = "10 2 10 100, 13 10 10 110 | 13 1 10 110 hidden, 99 1 99 110 hidden, \
        10 2 10 100 fleeting, 11 1 11 150 marked, 12 10 12 150 caller, 14 10 14 350";
    let family = after(history, Reach::Family);
    assert_eq!(family.remains(), Remains { survivors: vec![13, 10, 14], spared: vec![11] });
    assert_eq!(Vec::from_iter(family.proven().iter().map(|it| it.pid)), [10]);
    assert_eq!(family.leader(), Some(10));
    let parent = family.parent_of(&family.members[&12]);
    assert_eq!(parent.map(|it| it.row.process.pid), Some(10));
}

#[test]
fn only_a_reach_for_daemons_has_every_process_looked_at() {
    for (reach, is_wanted) in [(Reach::Family, false), (Reach::Daemons, true)] {
        let mut scope = Search::default();
        after("10 2 10 100", reach).widen(&mut scope);
        assert_eq!((scope.wants_every_heir, scope.since), (is_wanted, Some(100)));
    }
    let reaches = [(false, false), (true, false), (true, true), (false, true)];
    let found = reaches.map(|(reap, daemons)| Reach::new(reap, daemons).ok());
    assert_eq!(found, [Some(Reach::Pane), Some(Reach::Family), Some(Reach::Daemons), None]);
}

#[test]
fn a_member_is_early_only_if_it_was_found_before_the_first_signal() {
    let family = after("10 2 10 100 | signalled, 10 2 10 100, 11 10 10 250", Reach::Family);
    assert_eq!(Vec::from_iter(family.members().map(|it| it.is_early)), [true, false]);
}
