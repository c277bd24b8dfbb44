//! What the machine does to small families, and when. The founder is process 10.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::machine::{Answer, Clock, Commit, Effect, Kill, Task, Terms};
use super::outcome::Ending;
use super::permit::Permit;
use crate::family::cases::{row, unread};
use crate::family::{Reach, Table};
use crate::proof::{Error, Gone, Proof, Refusal};

/// A process in a test, described by the words of `row` and a few more. One that `handles` TERM
/// ends 300 ms later, unless it takes `forever`. An `immortal` one outlasts all signals, and a `sluggish` one outlasts KILL by 100 ms. A `shell`
/// ends 50 ms after its pane. A `newborn` starts after the first reading, and a `late` one after
/// 100 ms.
struct Actor {
    text: String,
    ends_at: Option<Duration>,
}

/// Runs a kill with a grace of two seconds, and lists what it does, with times in tenths of a
/// second. `options` may hold these words:
///
/// - `journal`, `hurried` and `keeps` are the caller's terms, and `bare` is a kill without a reap.
/// - `withdrawn` is the journal's answer, and [`commit`] has the words for tmux's.
/// - `partial`, `unreadable` and `slow` describe the process tables, and `counted` tells of each reading.
/// - `neighbour` adds a second job for founder 20, and `barred` denies that job its permit.
fn story(rows: &str, options: &str) -> String {
    let has = |word| options.contains(word);
    let mut actors =
        Vec::from_iter(rows.split(", ").map(|it| Actor { text: it.into(), ends_at: None }));
    let terms = Terms {
        grace: Duration::from_secs(2),
        has_journal: has("journal"),
        keeps_panes: has("keeps"),
    };
    let founders = [10].into_iter().chain(has("neighbour").then_some(20));
    let task = |pid| Task::open((!has("bare")).then(|| unread(pid, Reach::Family)));
    let mut kill = Kill::new(founders.map(task).collect(), terms);
    let (start, mut time, mut answer) = (Instant::now(), Duration::ZERO, Answer::Started);
    let (mut told, mut readings) = (Vec::<String>::new(), 0);
    for _ in 0..1000 {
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
                    answer = Answer::Begun(Vec::from_iter(has("withdrawn").then_some(0)));
                }
                Effect::Commit(open) => {
                    let second = if has("barred") { "unpermitted" } else { "" };
                    let each = open.iter().map(|&job| commit([options, second][job], start + time));
                    answer = Answer::Committed(each.collect());
                }
                Effect::Remove(open) => {
                    tell("remove".into());
                    for shell in actors.iter_mut().filter(|it| it.text.contains("shell")) {
                        shell.ends_at = Some(time + Duration::from_millis(50));
                    }
                    answer = Answer::Removed(vec![Ok(Ending::Killed(None)); open.len()]);
                }
                Effect::Read(pause, _) => {
                    (time, readings) = (time + pause + Duration::from_micros(100), readings + 1);
                    assert!(readings < 400, "it reads tables without a pause");
                    if has("counted") {
                        tell(format!("reading {readings}"));
                    }
                    let has_started = |Actor { text, .. }: &&Actor| {
                        (!text.contains("late") || tenths >= 1)
                            && (!text.contains("newborn") || readings > 1)
                    };
                    actors.retain(|it| it.ends_at.is_none_or(|end| end > time));
                    answer = Answer::Read(match has("unreadable") {
                        true => Err(std::io::ErrorKind::Other.into()),
                        false => Ok(Table {
                            began: start + time,
                            tick: 200,
                            newest_pids: None,
                            rows: actors
                                .iter()
                                .filter(has_started)
                                .map(|it| row(&it.text))
                                .collect(),
                            hidden: Vec::new(),
                            is_whole: !has("partial"),
                        }),
                    });
                    time += Duration::from_secs(if has("slow") { 2 } else { 0 });
                }
                Effect::Finish(outcomes) => {
                    let outcome = &outcomes[0];
                    let words = [outcome.status()].into_iter().chain(outcome.reason());
                    let words = Vec::from_iter(words).join(" ");
                    tell(format!("{words} {:?}", outcome.remains.survivors));
                    return told.join(", ");
                }
            }
        }
    }
    panic!("the kill never finishes: {told:?}");
}

/// Returns tmux's answer to a commit. The occupant is condemned unless `options` has another word.
fn commit(options: &str, now: Instant) -> Commit {
    let (permit, absent) = (Permit::simulated(now), Ok(Ending::AlreadyGone("absent")));
    let refusal = Error::Refused(Refusal::OwnerChanged, String::new(), None);
    let unproven = Error::Unproven(String::new(), Box::new(Proof::Gone(Gone::Absent)));
    match options.split(' ').next() {
        Some("departed") => Commit::Departed(absent, Some(permit)),
        Some("unproven") => Commit::Departed(Err(unproven), Some(permit)),
        Some("unpermitted") => Commit::Departed(absent, None),
        Some("disowned") => Commit::Disowned(absent, refusal),
        Some("refused") => Commit::Over(Err(refusal)),
        _ => Commit::Condemned(permit),
    }
}

fn check(cases: &[(&str, &str, &str)]) {
    let told =
        cases.iter().map(|&(rows, options, right)| (rows, options, right, story(rows, options)));
    assert_eq!(Vec::from_iter(told.filter(|(.., right, told)| right != told)), []);
}

impl Actor {
    /// Reacts to `signal`, and returns its name.
    fn take(&mut self, signal: Signal, now: Duration) -> &'static str {
        let has = |word| self.text.contains(word);
        let (name, delay) = match signal {
            Signal::TERM if has("ignores") || has("shell") || has("forever") => ("TERM", None),
            Signal::TERM => ("TERM", Some(if has("handles") { 300 } else { 0 })),
            Signal::KILL => ("KILL", Some(if has("sluggish") { 100 } else { 0 })),
            _ => ("STOP", None),
        };
        if !has("immortal") {
            let end = delay.map(|it| now + Duration::from_millis(it));
            self.ends_at = end.into_iter().chain(self.ends_at).min();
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
    check(&[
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
        ("10 2 10 100", "partial", "10 TERM 10, 10 remove, 31 unknown unsettled []"),
        ("10 2 10 100", "unreadable", "30 remove, 52 unknown outcome_unknown []"),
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
        // A reading that began before a time limit says nothing of what has outlasted the limit.
        (
            "10 2 10 100 ignores sluggish",
            "slow",
            "20 TERM 10, 60 remove, 80 STOP 10, 100 KILL 10, 140 killed []",
        ),
        ("10 2 10 100, 11 10 11 110 foreign", "", "0 TERM 10, 0 remove, 1 killed [11]"),
        (
            "10 2 10 100 caller, 11 10 11 110 ignores",
            "",
            "0 TERM 11, 20 STOP 11, 20 KILL 11, 20 remove, 20 killed []",
        ),
    ]);
}

#[test]
fn the_commit_decides_what_is_signalled_and_what_is_reported() {
    let (orphan, stranger) = ("11 1 10 150 marked", "99 1 99 150");
    check(&[
        (orphan, "departed", "0 TERM 11, 0 already_gone absent []"),
        (orphan, "unpermitted", "0 already_gone absent [11]"),
        (orphan, "refused", "0 refused owner_changed []"),
        (orphan, "disowned", "0 refused owner_changed []"),
        (stranger, "disowned", "0 already_gone absent []"),
        // The error of a commit stands only if no signal was sent.
        (orphan, "unproven", "0 TERM 11, 0 killed not_live []"),
        (stranger, "unproven", "0 unknown absent []"),
        // A table that cannot be read is an unknown outcome only if signals may have been sent.
        (orphan, "departed unreadable", "52 unknown outcome_unknown []"),
        (orphan, "unpermitted unreadable", "52 unknown query_failed []"),
        (orphan, "unpermitted partial", "31 already_gone absent [11]"),
        (orphan, "refused unreadable", "0 refused owner_changed []"),
    ]);
}

#[test]
fn the_journal_hears_of_each_member_and_can_withdraw_a_job() {
    let grows = "10 2 10 100 handles, 11 10 11 150 late";
    check(&[
        ("10 2 10 100", "journal withdrawn", "0 begin 1, 0 refused withdrawn []"),
        // A table that another job could not read says nothing of a withdrawn one.
        (
            "10 2 10 100",
            "journal withdrawn neighbour unreadable",
            "0 begin 0, 30 remove, 52 refused withdrawn []",
        ),
        // A member is stored before the first signal, and a later one as soon as it is found.
        (
            "10 2 10 100, 11 10 11 150 newborn",
            "journal",
            "0 begin 1, 0 store 1, 0 TERM 10, 0 TERM 11, 0 remove, 0 killed []",
        ),
        (
            grows,
            "journal",
            "0 begin 1, 0 TERM 10, 1 store 1, 3 remove, 3 STOP 11, 3 KILL 11, 3 killed []",
        ),
        (grows, "", "0 TERM 10, 3 remove, 3 STOP 11, 3 KILL 11, 3 killed []"),
    ]);
}

#[test]
fn the_table_is_read_only_when_it_may_have_news() {
    check(&[
        ("10 2 10 100", "counted bare journal", "0 begin 0, 0 killed []"),
        ("10 2 10 100", "counted", "0 reading 1, 0 TERM 10, 0 reading 2, 0 remove, 0 killed []"),
        // The hang-up may have ended a process, so a signal never rests on an earlier table.
        (
            "10 2 10 100 ignores",
            "counted hurried",
            "0 reading 1, 0 TERM 10, 0 reading 2, 0 remove, 0 reading 3, 0 STOP 10, \
             0 reading 4, 0 KILL 10, 0 reading 5, 0 killed []",
        ),
    ]);
    // The caller's own pane is removed last, and the hang-up may leave it no time to read.
    let told = story("10 2 10 100 caller, 11 10 11 110 foreign", "counted");
    assert!(told.ends_with("1 remove, 1 killed [11]"), "{told}");
}

#[test]
fn a_daemon_is_spared_for_a_client_only_if_the_client_lives_on() {
    let rows = "10 2 10 100, 11 10 11 110 serves, 20 2 20 100 client";
    check(&[
        (rows, "neighbour", "0 TERM 10, 0 TERM 11, 0 TERM 20, 0 remove, 0 killed []"),
        (rows, "neighbour barred", "0 TERM 10, 0 remove, 0 killed []"),
        (rows, "journal neighbour barred", "0 begin 2, 0 TERM 10, 0 remove, 0 killed []"),
    ]);
}
