//! What the machine does to small families, and when. The founder is process 10.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::machine::{Answer, Clock, Commit, Effect, Kill, Task, Terms};
use super::outcome::Ending;
use super::permit::Permit;
use crate::family::cases::{row, unread};
use crate::family::{Reach, Table};

/// A process in a test, described by the words of `row` and a few more. One that `handles` TERM
/// ends 300 ms later, unless it takes `forever`. An `immortal` one outlasts all signals. A `shell`
/// ends 50 ms after its pane.
struct Actor {
    text: String,
    ends_at: Option<Duration>,
}

/// Runs a kill with a grace of two seconds, and lists what it does, with times in tenths of a
/// second. `options` may hold `journal`, `hurried` and `keeps`, and `partial` or `unreadable` for
/// the process tables.
fn story(rows: &str, options: &str) -> String {
    let has = |word| options.contains(word);
    let mut actors =
        Vec::from_iter(rows.split(", ").map(|it| Actor { text: it.into(), ends_at: None }));
    let terms = Terms {
        grace: Duration::from_secs(2),
        has_journal: has("journal"),
        keeps_panes: has("keeps"),
    };
    let mut kill = Kill::new(vec![Task::open(Some(unread(Reach::Family)))], terms);
    let (start, mut time, mut answer) = (Instant::now(), Duration::ZERO, Answer::Started);
    let (mut told, mut readings) = (Vec::<String>::new(), 0);
    loop {
        let effects;
        (kill, effects) =
            kill.step(answer, Clock { now: start + time, is_hurried: has("hurried") });
        answer = Answer::Started;
        for effect in effects {
            let tenths = time.as_millis() / 100;
            let mut tell = |action: String| {
                if told.iter().all(|it| !it.ends_with(&format!(" {action}"))) {
                    told.push(format!("{tenths} {action}"));
                }
            };
            match effect {
                Effect::Signal(orders) => {
                    for (process, signal) in orders.iter().map(|it| it.parts()) {
                        let actor = actors.iter_mut().find(|it| row(&it.text).process == process);
                        tell(format!("{} {}", actor.unwrap().take(signal, time), process.pid));
                    }
                }
                Effect::Store(news) => tell(format!("store {}", news[0].members.len())),
                Effect::Begin(news) => {
                    tell(format!("begin {}", news[0].members.len()));
                    answer = Answer::Begun(Vec::new());
                }
                Effect::Commit(_) => {
                    answer =
                        Answer::Committed(vec![Commit::Condemned(Permit::simulated(start + time))]);
                }
                Effect::Remove(_) => {
                    tell("remove".into());
                    for shell in actors.iter_mut().filter(|it| it.text.contains("shell")) {
                        shell.ends_at = Some(time + Duration::from_millis(50));
                    }
                    answer = Answer::Removed(vec![Ok(Ending::Killed(None))]);
                }
                Effect::Read(pause, _) => {
                    (time, readings) = (time + pause + Duration::from_micros(100), readings + 1);
                    assert!(readings < 400, "it reads tables without a pause");
                    actors.retain(|it| it.ends_at.is_none_or(|end| end > time));
                    answer = Answer::Read(match has("unreadable") {
                        true => Err(std::io::ErrorKind::Other.into()),
                        false => Ok(Table {
                            began: start + time,
                            tick: 200,
                            newest_pids: None,
                            rows: actors.iter().map(|it| row(&it.text)).collect(),
                            hidden: Vec::new(),
                            is_whole: !has("partial"),
                        }),
                    });
                }
                Effect::Finish(outcomes) => {
                    let outcome = &outcomes[0];
                    let word = outcome.reason().unwrap_or(outcome.status());
                    tell(format!("{word} {:?}", outcome.remains.survivors));
                    return told.join(", ");
                }
            }
        }
    }
}

impl Actor {
    /// Reacts to `signal`, and returns its name.
    fn take(&mut self, signal: Signal, now: Duration) -> &'static str {
        let has = |word| self.text.contains(word);
        let (name, delay) = match signal {
            Signal::TERM if has("ignores") || has("shell") || has("forever") => ("TERM", None),
            Signal::TERM => ("TERM", Some(if has("handles") { 300 } else { 0 })),
            Signal::KILL => ("KILL", Some(0)),
            _ => ("STOP", None),
        };
        if !has("immortal") {
            self.ends_at = delay.map(|it| now + Duration::from_millis(it)).or(self.ends_at);
            // tmux resumes a pane's own process.
            if name == "STOP" && !self.text.starts_with("10 ") {
                self.text += " stopped";
            }
        }
        name
    }
}

#[test]
fn each_family_gets_its_signals_in_order_and_on_time() {
    let cases = [
        ("10 2 10 100", "", "0 TERM 10, 0 remove, 0 killed []"),
        ("10 2 10 100", "keeps", "0 TERM 10, 0 killed []"),
        ("10 2 10 100", "journal", "0 begin 1, 0 TERM 10, 0 remove, 0 killed []"),
        ("10 2 10 100 shell", "", "0 TERM 10, 0 remove, 0 killed []"),
        ("10 2 10 100 ignores", "", "0 TERM 10, 20 remove, 20 STOP 10, 20 KILL 10, 20 killed []"),
        (
            "10 2 10 100 ignores",
            "hurried",
            "0 TERM 10, 0 remove, 0 STOP 10, 0 KILL 10, 0 killed []",
        ),
        ("10 2 10 100", "partial", "1 TERM 10, 1 remove, 22 unsettled []"),
        ("10 2 10 100", "unreadable", "21 remove, 43 outcome_unknown []"),
        // The leader waits for handlers in its own session, and for no others.
        ("10 2 10 100, 11 10 10 110 handles", "", "0 TERM 11, 3 TERM 10, 3 remove, 3 killed []"),
        ("10 2 10 100, 11 10 11 110 handles", "", "0 TERM 10, 0 TERM 11, 3 remove, 3 killed []"),
        (
            "10 2 10 100, 11 10 10 110 ignores",
            "",
            "0 TERM 10, 0 TERM 11, 20 remove, 20 STOP 11, 20 KILL 11, 20 killed []",
        ),
        (
            "10 2 10 100 handles, 11 10 10 110 handles forever",
            "",
            "0 TERM 11, 15 TERM 10, 20 remove, 20 STOP 11, 20 KILL 11, 20 killed []",
        ),
        (
            "10 2 10 100, 11 10 10 110 handles forever",
            "",
            "0 TERM 11, 20 remove, 20 STOP 10, 20 STOP 11, 20 KILL 10, 20 KILL 11, 20 killed []",
        ),
        // Only a daemon that listens and handles TERM is left to end its own workers.
        (
            "10 2 10 100, 11 10 11 110 handles listens, 12 11 11 120",
            "",
            "0 TERM 10, 0 TERM 11, 3 TERM 12, 3 remove, 3 killed []",
        ),
        (
            "10 2 10 100, 11 10 11 110 handles, 12 11 11 120",
            "",
            "0 TERM 10, 0 TERM 11, 0 TERM 12, 3 remove, 3 killed []",
        ),
        (
            "10 2 10 100, 11 10 11 110 listens, 12 11 11 120",
            "",
            "0 TERM 10, 0 TERM 11, 0 TERM 12, 0 remove, 0 killed []",
        ),
        (
            "10 2 10 100 handles listens, 12 10 12 120",
            "",
            "0 TERM 10, 0 TERM 12, 3 remove, 3 killed []",
        ),
        // Survivors, and a caller in the pane.
        (
            "10 2 10 100, 11 10 11 110 immortal",
            "",
            "0 TERM 10, 0 TERM 11, 20 remove, 20 STOP 11, 30 KILL 11, 40 killed [11]",
        ),
        ("10 2 10 100, 11 10 11 110 foreign", "", "0 TERM 10, 0 remove, 1 killed [11]"),
        (
            "10 2 10 100 caller, 11 10 11 110 ignores",
            "",
            "0 TERM 11, 20 STOP 11, 20 KILL 11, 20 remove, 20 killed []",
        ),
    ];
    for (rows, options, expected) in cases {
        assert_eq!(story(rows, options), expected, "{rows} with {options:?}");
    }
}
