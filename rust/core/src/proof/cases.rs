//! What a pin and a row prove. This process stands for the server, and its children for occupants.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::verdict::{Gone, Proof, judge, judge_no_answer, judge_running};
use crate::fault::{Result, Why};
use crate::identity::{Origin, Pane, Pin, Seal, Server};
use crate::os::{Exit, Process, Realm};
use crate::tmux::PaneId;
use crate::tmux::rows::{Row, State};

const DEAD: State = State::Ended(Exit::Status(7));

/// Calls `check` with two children that run and one that has ended.
fn with_children(check: impl FnOnce([Process; 3])) {
    let mut children = [(); 3].map(|()| Command::new("cat").stdin(Stdio::piped()).spawn().unwrap());
    let processes = children.each_ref().map(|it| Process::at(it.id()).unwrap().unwrap());
    // Waiting closes a child's input, which ends it.
    children[2].wait().unwrap();
    check(processes);
    children.iter_mut().for_each(|it| _ = it.wait());
}

fn server_in(Process { pid, birth }: Process) -> Server {
    Server { realm: Realm::here(), pid, started: 1, socket: 1, birth: Some(birth) }
}

fn server() -> Server {
    server_in(Process::current().unwrap())
}

fn pin(server: Server, Process { pid, birth }: Process) -> Pin {
    let seal = Some(Seal { server, birth: Some(birth) });
    Pin { pane_id: "%3".into(), pid: Some(pid.into()), seal, ..Pin::default() }
}

fn pane(pid: u32, state: State, forgot_pid: bool) -> Pane {
    let (id, fields) = (PaneId(3), Vec::new());
    let row =
        Row { id, pid, forgot_pid, state, session: 0, window: 0, owner: None, key: None, fields };
    let origin = Origin {
        server: server(),
        socket: Path::new("socket").into(),
        taken: u64::MAX,
        birth: None,
        gave_no_key: Default::default(),
    };
    Pane { row, origin: Arc::new(origin) }
}

fn words(judged: &Result<Option<Proof>>) -> String {
    match judged {
        Ok(Some(proof)) => format!("{} {}", proof.status(), proof.reason().unwrap_or("-")),
        Ok(None) => "ask again".into(),
        Err(_) => "no proof".into(),
    }
}

#[test]
fn a_proof_and_its_pane_tell_of_the_process_in_the_row() {
    with_children(|[ours, other, ended]| {
        // The last column is the running process that the proof's pane must stand for.
        for (pinned, shown, state, ended_first, expected, occupant) in [
            (ours, ours, State::Open, false, "live -", Some(ours)),
            (ours, ours, State::Closed, false, "live -", Some(ours)),
            (ours, ours, DEAD, false, "gone dead", None),
            (ours, other, State::Open, false, "changed identity_changed", Some(other)),
            (ours, ended, State::Open, false, "changed identity_changed", None),
            (ended, ended, State::Open, true, "gone dead", None),
            (ended, ended, State::Open, false, "ask again", None),
        ] {
            let row = pane(shown.pid, state, false);
            let judged = judge(&pin(server(), pinned), &server(), Some(row), ended_first);
            assert_eq!(words(&judged), expected, "{pinned:?} {shown:?} {state:?}");
            if let Ok(Some(proof)) = judged {
                let pane = proof.pane().unwrap();
                assert_eq!(pane.origin.birth, occupant.map(|it| it.birth), "{proof:?}");
                assert_eq!(Gone::of(pane.clone()).is_some(), occupant.is_none(), "{proof:?}");
            }
        }
    });
}

/// tmux 3.8 gives no pid for a closed terminal, so the row has that of the owner's tag, or 0.
#[test]
fn a_pane_without_a_pid_is_the_pins_unless_something_shows_otherwise() {
    with_children(|[ours, other, ended]| {
        for (pinned, tagged, state, expected) in [
            (ours, 0, State::Closed, "live -"),
            (ended, 0, DEAD, "gone dead"),
            (ended, ended.pid, DEAD, "gone dead"),
            (ended, other.pid, DEAD, "changed identity_changed"),
            (ours, 0, DEAD, "changed identity_changed"),
            (ours, ours.pid, DEAD, "changed identity_changed"),
        ] {
            let row = pane(tagged, state, true);
            let judged = judge(&pin(server(), pinned), &server(), Some(row), false);
            assert_eq!(words(&judged), expected, "{pinned:?} {tagged} {state:?}");
        }
    });
}

#[test]
fn only_the_pinned_server_or_its_end_proves_anything() {
    with_children(|[ours, other, ended]| {
        for (pinned_server, expected) in [
            (server(), ["gone absent", "live -", "unavailable timeout"]),
            (server_in(other), ["no proof", "no proof", "unavailable timeout"]),
            (server_in(ended), ["no proof", "no proof", "gone server_exited"]),
        ] {
            let pin = pin(pinned_server, ours);
            let judged = [
                judge(&pin, &server(), None, false),
                judge_running(&pin, &pane(ours.pid, State::Open, false), ours.birth),
                Ok(Some(judge_no_answer(&pin, Why::Timeout.because("")))),
            ];
            assert_eq!(judged.each_ref().map(words), expected, "{pinned_server:?}");
        }
    });
}
