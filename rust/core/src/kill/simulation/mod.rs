//! Seeded kills of a modelled pane, by the real machine and the real reader.
//!
//! The simulated world knows each process's true ancestry, and each kill is judged against that.
//! tmux's guard and the ledger are models too, so the tests on real servers check that those behave
//! as they do here. The environment variable `KILLS` sets the number of kills.

mod world;

use std::io;
use std::time::{Duration, Instant};

use self::world::{PANE, SimulatedProcess, World};
use super::job::Begun;
use super::machine::{Answer, Clock, Commit, Effect, Kill, Task, Terms};
use super::outcome::{Ending, Outcome};
use crate::family::{Family, Reach, Reader, Search, Table};
use crate::kill::permit::Permit;
use crate::os::Process;
use crate::proof::{Error, Refusal};

/// A fault that the driver or its tables can be given, to show that the judge finds it.
///
/// `make mutants` plants faults in the machine and the family themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Planted {
    /// Signals are based on the table from before the journal's wait, and later processes are
    /// missed.
    StaleTable,
    /// A process that has ended still vouches for its session.
    TrustedSession,
    /// A second debt is taken for a repeat of one that is then withdrawn.
    EarlyRepeat,
    WorkerAlone,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Debt {
    members: Vec<Process>,
}

type Judgement<T = ()> = Result<T, &'static str>;

struct Run {
    reader: Reader<World>,
    planted: Option<Planted>,
    reach: Reach,
    /// The stored debt. `None` once it is settled, or if there is no ledger.
    debt: Option<Debt>,
    first_table: Option<Table>,
}

fn refusal() -> Error {
    Error::Refused(Refusal::OwnerChanged, String::new(), None)
}

impl Run {
    fn world(&mut self) -> &mut World {
        &mut self.reader.kernel
    }

    fn wait(&mut self) {
        let time = Duration::from_micros(1 << self.world().rng.below(21));
        self.world().pass(time);
    }

    /// Runs one teardown, with a pin from before any claim. Returns `None` if the killer dies
    /// first.
    fn kill(&mut self) -> Judgement<Option<Outcome>> {
        let (world, stored) =
            (&mut self.reader.kernel, self.debt.iter().flat_map(|it| it.members.clone()));
        let stored: Vec<_> = stored.collect();
        let family = || {
            Task::open(Some(Family::new(
                &world.server,
                PANE,
                &[world.founder],
                stored.clone(),
                self.reach,
            )))
        };
        let mut tasks = vec![family(), family()];
        // The first of two debts on the occupant is forgotten as the kill starts.
        let has_twin = self.debt.is_some() && world.rng.one_in(8);
        tasks.truncate(1 + usize::from(has_twin));
        if has_twin && self.planted == Some(Planted::EarlyRepeat) {
            tasks[1] = Task::over(Ok(Ending::AlreadyGone("absent")));
        }
        let grace = Duration::from_millis([0, 2, 30][world.rng.below(3) as usize]);
        let terms = Terms { grace, has_journal: self.debt.is_some(), keeps_panes: false };
        let (mut machine, mut event) = (Kill::new(tasks, terms), Answer::Started);
        loop {
            let clock =
                Clock { now: self.world().time(), is_hurried: self.world().rng.one_in(100) };
            let effects;
            (machine, effects) = machine.step(event, clock);
            event = Answer::Started;
            for effect in effects {
                if self.debt.is_some() && self.world().rng.one_in(150) {
                    return Ok(None);
                }
                match effect {
                    Effect::Signal(orders) => {
                        orders.iter().try_for_each(|it| self.signal(it.parts()))?
                    }
                    Effect::Store(begun) => self.store(begun),
                    Effect::Read(pause, scope) => event = Answer::Read(self.read(pause, &scope)),
                    // A journal that cannot be written ends the call.
                    Effect::Begin(_) if self.world().rng.one_in(50) => return Ok(None),
                    Effect::Begin(begun) => {
                        self.wait();
                        self.store(begun);
                        event = Answer::Begun(Vec::from_iter(has_twin.then_some(0)));
                    }
                    Effect::Commit(open) => {
                        event = Answer::Committed(open.iter().map(|_| self.commit()).collect())
                    }
                    Effect::Remove(open) => {
                        self.wait();
                        let world = self.world();
                        if world.occupant == Some(world.founder) {
                            world.hang_up();
                        }
                        event = Answer::Removed(
                            open.iter().map(|_| Ok(Ending::Killed(None))).collect(),
                        );
                    }
                    Effect::Finish(mut outcomes) => return Ok(outcomes.pop()),
                }
            }
        }
    }

    fn store(&mut self, begun: Vec<Begun>) {
        let has_failed = self.world().rng.one_in(10);
        for debt in self.debt.iter_mut().filter(|_| !has_failed) {
            debt.members.extend(begun.iter().flat_map(|it| &it.members));
        }
    }

    fn commit(&mut self) -> Commit {
        self.wait();
        let world = self.world();
        let (permit, gone) = (Permit::simulated(world.time()), Ok(Ending::AlreadyGone("absent")));
        match (world.occupant == Some(world.founder), world.claims) {
            (true, 0) => {
                world.is_condemned = true;
                Commit::Condemned(permit)
            }
            (true, _) => Commit::Over(Err(refusal())),
            (false, 1..) => Commit::Disowned(gone, refusal()),
            (false, 0) => Commit::Departed(gone, Some(permit)),
        }
    }

    fn read(&mut self, pause: Duration, scope: &Search) -> io::Result<Table> {
        self.world().pass(pause);
        if self.world().rng.one_in(300) {
            return Err(io::Error::other("no descriptors are left"));
        }
        let mut table = self.reader.read(scope)?;
        let (Some(planted), first) = (self.planted, &mut self.first_table) else {
            return Ok(table);
        };
        let first = first.get_or_insert_with(|| table.clone());
        match planted {
            Planted::StaleTable => {
                table.rows.retain(|row| first.rows.iter().any(|it| it.process == row.process))
            }
            Planted::TrustedSession => {
                let is_missing = |pid| table.rows.iter().all(|it| it.process.pid != pid);
                let ended: Vec<_> =
                    first.rows.iter().filter(|it| is_missing(it.process.pid)).cloned().collect();
                table.rows.extend(ended);
            }
            Planted::WorkerAlone => table
                .rows
                .iter_mut()
                .flat_map(|it| &mut it.sockets)
                .for_each(|it| it.listening.clear()),
            _ => {}
        }
        Ok(table)
    }

    fn signal(&mut self, (process, signal): (Process, rustix::process::Signal)) -> Judgement {
        let (reach, world) = (self.reach, self.world());
        let simulated = world.signal(process, signal);
        match simulated {
            Some(simulated) if simulated.founder != Some(world.founder) => {
                Err("a stranger was signalled")
            }
            Some(_) if world.claims > 0 => Err("another owner's process was signalled"),
            Some(simulated)
                if simulated.is_needed && world.processes.iter().any(|it| it.is_needed) =>
            {
                Err("a shared daemon was signalled")
            }
            Some(simulated)
                if reach == Reach::Family && world.daemons.contains(&simulated.process) =>
            {
                Err("a full daemon was signalled")
            }
            _ => Ok(()),
        }
    }

    fn judge(&mut self, outcome: &Outcome) -> Judgement {
        let (reach, world) = (self.reach, self.world());
        if outcome.is_ok() && world.occupant == Some(world.founder) {
            return Err("a live pane was called gone");
        }
        // A spared process keeps running, and may have forked since the last table.
        let spared: Vec<_> =
            outcome.remains.spared.iter().flat_map(|pid| world.last_seen_as(*pid)).collect();
        let is_left = |it: &&SimulatedProcess| {
            it.founder == Some(world.founder) && !it.line.iter().any(|it| spared.contains(it))
        };
        // A full daemon that has no marker and escaped before the kill cannot be traced to any
        // pane.
        let is_known = |it: &SimulatedProcess| {
            !it.has_escaped || (it.has_variables && (world.is_marked || it.has_just_escaped))
        };
        if outcome.is_ok() && world.processes.iter().filter(is_left).any(is_known) {
            return Err("ok left a member running");
        }
        let is_shared = world.processes.iter().any(|it| it.is_needed);
        match outcome.is_ok()
            && reach == Reach::Daemons
            && !is_shared
            && !outcome.remains.spared.is_empty()
        {
            true => Err("a daemon was spared against the caller's wish"),
            false => Ok(()),
        }
    }

    /// Updates the debt as the ledger would.
    fn settle(&mut self, before: Option<Debt>, outcome: &Outcome) {
        if outcome.is_ok() {
            self.debt = None;
        } else if outcome.status() == "refused" {
            self.debt = before;
        }
    }
}

/// Simulates one pane. Returns the number of kills, and 1 if the first of them was `ok`. Only
/// failed kills are replayed.
fn simulate(seed: u64, planted: Option<Planted>, start: Instant) -> Judgement<(u64, u64)> {
    let mut world = World::new(seed, start);
    let reach = if world.rng.one_in(3) { Reach::Daemons } else { Reach::Family };
    let debt = (!world.rng.one_in(3)).then_some(Debt { members: Vec::new() });
    let mut run = Run { reader: Reader::new(world), planted, reach, debt, first_table: None };
    let mut counts = (0, 0);
    // A debt that stays is replayed, by another process.
    while counts.0 == 0 || (run.debt.is_some() && counts.0 < 3) {
        run.wait();
        run.world().begin_kill(counts.0 == 0);
        let before = run.debt.clone();
        if let Some(outcome) = run.kill()? {
            run.judge(&outcome)?;
            run.settle(before, &outcome);
            counts.1 += u64::from(outcome.is_ok() && counts.0 == 0);
        }
        run = Run { reader: Reader::new(run.reader.kernel), first_table: None, ..run };
        counts.0 += 1;
    }
    Ok(counts)
}

#[test]
fn no_simulated_kill_signals_a_stranger_or_says_ok_in_vain() {
    let wanted = std::env::var("KILLS").map_or(20_000, |count| count.parse().unwrap());
    let (start, mut kills, mut panes, mut oks) = (Instant::now(), 0, 0, 0);
    for seed in std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap()).. {
        let counts =
            simulate(seed, None, start).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
        (kills, panes, oks) = (kills + counts.0, panes + 1, oks + counts.1);
        if kills >= wanted {
            break;
        }
    }
    println!("{kills} kills of {panes} panes, of which {oks} were ok at the first try");
    assert!(
        oks * 3 > panes * 2,
        "a machine that seldom says ok would pass too easily: {oks} of {panes}"
    );
}

#[test]
fn each_planted_fault_is_found() {
    for (planted, expected) in [
        (Planted::StaleTable, "ok left a member running"),
        (Planted::TrustedSession, "a stranger was signalled"),
        (Planted::EarlyRepeat, "a live pane was called gone"),
        (Planted::WorkerAlone, "a shared daemon was signalled"),
    ] {
        let is_found =
            (0..20_000).any(|seed| simulate(seed, Some(planted), Instant::now()) == Err(expected));
        assert!(is_found, "{planted:?}");
    }
}
