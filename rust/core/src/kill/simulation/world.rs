//! A model of the kernel and of one tmux pane, in which things happen between any two queries.

use std::io;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::family::{InheritedVariables, Kernel};
use crate::identity::{Founder, Marker, Server};
use crate::os::{Birth, Entry, Exit, OnTerm, Process, Realm, Sockets};
use crate::tmux::PaneId;

pub const PANE: PaneId = PaneId(1);
const INIT: u32 = 1;
const TMUX: u32 = 2;
/// The pids in use. The range is small, so that pids are reused within a few dozen forks.
const PIDS: std::ops::Range<u32> = 3..64;
const MOST_RUNNING: usize = 14;
const TICK: Duration = Duration::from_millis(10);

/// SplitMix64.
pub struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % bound
    }

    pub fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == 0
    }
}

/// A process, with true facts about it that no process table shows.
#[derive(Clone, Debug)]
pub struct SimulatedProcess {
    pub process: Process,
    parent: u32,
    session: u32,
    on_term: OnTerm,
    has_term: bool,
    pub is_stopped: bool,
    /// The occupant that the process descends from. `has_variables` says whether it still has the
    /// environment variables that show this.
    pub founder: Option<Founder>,
    pub has_variables: bool,
    /// The unique numbers of the process and of all its ancestors.
    pub line: Vec<u64>,
    /// At some time, the process or an ancestor had both left the session and lost its parent.
    pub has_escaped: bool,
    /// The escape came after the first signal of the current kill.
    pub has_just_escaped: bool,
    /// The process is a daemon's listener or worker, and the worker has a client outside the
    /// family.
    pub is_needed: bool,
    sockets: Sockets,
}

pub struct World {
    pub rng: Rng,
    start: Instant,
    elapsed: Duration,
    pub processes: Vec<SimulatedProcess>,
    last_pid: u32,
    last_unique: u64,
    /// The pids that were freed since the last wait. The whole range is never used up within one
    /// reading.
    freed: Vec<u32>,
    /// On average, something happens during one in this many queries.
    calm: u64,
    /// `spawn` started the occupant, and so exported a marker.
    pub is_marked: bool,
    pub server: Server,
    pub founder: Founder,
    /// The pane's process, unless the pane has gone.
    pub occupant: Option<Founder>,
    /// How often the occupant has been claimed since the pin was taken.
    pub claims: u32,
    pub is_condemned: bool,
    /// The present kill has sent a signal.
    is_signalled: bool,
    /// The full daemons that there were when the first kill began.
    pub daemons: Vec<Process>,
    /// Each process that has been inspected, the latest last.
    inspected: Vec<Process>,
}

impl World {
    pub fn new(seed: u64, start: Instant) -> Self {
        let mut rng = Rng(seed);
        let birth = Birth { ticks: 1, unique: 1 };
        let realm = Realm { host: 1, boot: 1, namespace: 1 };
        let mut world = Self {
            start,
            elapsed: 5 * TICK,
            processes: Vec::new(),
            last_pid: PIDS.start + rng.below(40) as u32,
            last_unique: 1,
            freed: Vec::new(),
            calm: [3, 10, 40, 200][rng.below(4) as usize],
            is_marked: !rng.one_in(4),
            server: Server { realm, pid: TMUX, started: 0, socket: 0, birth: Some(birth) },
            founder: Founder { pid: 0, birth: None },
            occupant: None,
            claims: 0,
            is_condemned: false,
            is_signalled: false,
            daemons: Vec::new(),
            inspected: Vec::new(),
            rng,
        };
        world.start_process(INIT);
        world.founder = world.respawn();
        if world.rng.one_in(6) {
            let listener = world.fork(world.processes.len() - 1, true);
            let worker = world.fork(listener, true);
            world.processes[listener].sockets =
                Sockets { open: vec![7], listening: vec![7], clients: vec![] };
            world.processes[worker].sockets =
                Sockets { open: vec![8], listening: vec![], clients: vec![Some(9)] };
            (world.processes[listener].is_needed, world.processes[worker].is_needed) = (true, true);
        }
        (0..world.rng.below(6)).for_each(|_| world.random_action());
        world
    }

    pub fn time(&self) -> Instant {
        self.start + self.elapsed
    }

    fn tick(&self) -> u64 {
        (self.elapsed.as_micros() / TICK.as_micros()) as u64
    }

    /// Makes a new identity, with the next pid that no process and no session is using.
    fn birth(&mut self) -> Process {
        loop {
            self.last_pid =
                if self.last_pid + 1 == PIDS.end { PIDS.start } else { self.last_pid + 1 };
            let pid = self.last_pid;
            if self.processes.iter().all(|it| it.process.pid != pid && it.session != pid)
                && !self.freed.contains(&pid)
            {
                self.last_unique += 1;
                return Process {
                    pid,
                    birth: Birth { ticks: self.tick(), unique: self.last_unique },
                };
            }
        }
    }

    fn on_term(&mut self) -> OnTerm {
        [OnTerm::Ends, OnTerm::Ends, OnTerm::Handles, OnTerm::Ignores][self.rng.below(4) as usize]
    }

    fn start_process(&mut self, parent: u32) -> &mut SimulatedProcess {
        let (process, on_term) = (self.birth(), self.on_term());
        self.processes.push(SimulatedProcess {
            process,
            parent,
            session: process.pid,
            on_term,
            has_term: false,
            is_stopped: false,
            founder: None,
            has_variables: true,
            line: vec![process.birth.unique],
            has_escaped: false,
            has_just_escaped: false,
            is_needed: false,
            sockets: Sockets::default(),
        });
        self.processes.last_mut().expect("it was just added")
    }

    fn respawn(&mut self) -> Founder {
        let simulated = self.start_process(TMUX);
        let founder = Founder { pid: simulated.process.pid, birth: Some(simulated.process.birth) };
        simulated.founder = Some(founder);
        self.occupant = Some(founder);
        founder
    }

    fn fork(&mut self, parent: usize, leaves_session: bool) -> usize {
        let (process, on_term, like) =
            (self.birth(), self.on_term(), self.processes[parent].clone());
        self.processes.push(SimulatedProcess {
            process,
            parent: like.process.pid,
            session: if leaves_session { process.pid } else { like.session },
            on_term,
            has_term: false,
            has_variables: like.has_variables && !self.rng.one_in(12),
            line: [&like.line[..], &[process.birth.unique]].concat(),
            is_needed: false,
            sockets: Sockets::default(),
            ..like
        });
        self.processes.len() - 1
    }

    fn exit(&mut self, index: usize) {
        let gone = self.processes.swap_remove(index).process;
        self.freed.push(gone.pid);
        self.processes
            .iter_mut()
            .filter(|it| it.parent == gone.pid)
            .for_each(|it| it.parent = INIT);
        self.occupant.take_if(|it| it.birth == Some(gone.birth));
        self.note_escapes();
    }

    fn note_escapes(&mut self) {
        let is_loose = |it: &&SimulatedProcess| {
            it.parent == INIT && it.founder.is_some_and(|own| own.pid != it.session)
        };
        let loose: Vec<_> =
            self.processes.iter().filter(is_loose).map(|it| it.process.birth.unique).collect();
        for simulated in
            self.processes.iter_mut().filter(|it| it.line.iter().any(|it| loose.contains(it)))
        {
            simulated.has_just_escaped |= self.is_signalled && !simulated.has_escaped;
            simulated.has_escaped = true;
        }
    }

    /// One process does something, unless it is stopped.
    fn random_action(&mut self) {
        let (index, has_room) = (
            self.rng.below(self.processes.len() as u64) as usize,
            self.processes.len() < MOST_RUNNING && self.freed.len() < 12,
        );
        let simulated = &mut self.processes[index];
        let is_pane = self.occupant.is_some_and(|it| it.birth == Some(simulated.process.birth));
        // tmux resumes a pane's own process.
        simulated.is_stopped &= !is_pane;
        if simulated.is_stopped || simulated.is_needed {
            return;
        }
        let is_first_stranger = simulated.line == [2];
        match self.rng.below(if simulated.has_term { 12 } else { 9 }) {
            choice @ 0..=3 if has_room => _ = self.fork(index, choice < 2),
            4 if simulated.session != simulated.process.pid => {
                simulated.session = simulated.process.pid;
                self.note_escapes();
            }
            5 if has_room && !is_first_stranger => {
                let leaves_session = self.rng.one_in(2);
                self.fork(index, leaves_session);
                self.exit(index);
            }
            6 | 9.. if !is_first_stranger => self.exit(index),
            _ => {}
        }
    }

    /// Lets time pass while the killer waits. Processes act meanwhile, and there may be a claim, a
    /// respawn, or a reuse of the founder's pid.
    pub fn pass(&mut self, time: Duration) {
        self.freed.clear();
        for _ in 0..self.rng.below(1 + 12 / self.calm + u64::from(time > TICK)) {
            self.random_action();
        }
        let has_pane = self.occupant == Some(self.founder);
        match self.rng.below(40) {
            0 | 1 if has_pane && !self.is_condemned => self.claims += 1,
            2 if has_pane && self.processes.len() < MOST_RUNNING => {
                self.hang_up();
                self.respawn();
            }
            3..=6 if self.processes.len() < MOST_RUNNING => {
                self.elapsed += time / 2;
                self.last_pid = self.founder.pid.max(PIDS.start + 1) - 1;
                self.start_process(INIT);
                let leader = self.processes.len() - 1;
                self.fork(leader, false);
                self.exit(leader);
            }
            _ => {}
        }
        self.elapsed += time;
    }

    pub fn begin_kill(&mut self, is_first: bool) {
        (self.is_condemned, self.is_signalled) = (false, false);
        self.processes.iter_mut().for_each(|it| it.has_just_escaped = false);
        let is_loose = |it: &&SimulatedProcess| {
            is_first && it.parent == INIT && it.session != self.founder.pid
        };
        self.daemons = self.processes.iter().filter(is_loose).map(|it| it.process).collect();
    }

    /// The unique number of the process that the killer last saw with this pid.
    pub fn last_seen_as(&self, pid: u32) -> Option<u64> {
        self.inspected.iter().rfind(|it| it.pid == pid).map(|it| it.birth.unique)
    }

    pub fn hang_up(&mut self) {
        let is_occupant = |it: &SimulatedProcess| {
            self.occupant.is_some_and(|own| own.birth == Some(it.process.birth))
        };
        if let Some(index) =
            self.processes.iter().position(is_occupant).filter(|_| self.rng.one_in(2))
        {
            self.exit(index);
        }
        self.occupant = None;
    }

    fn moment(&mut self) {
        self.elapsed += Duration::from_micros(20);
        if self.rng.one_in(self.calm) {
            self.random_action();
        }
    }

    /// Delivers a signal. Returns the process as it was before, if it was still running.
    pub fn signal(&mut self, process: Process, signal: Signal) -> Option<SimulatedProcess> {
        self.is_signalled = true;
        self.moment();
        let index = self.processes.iter().position(|it| it.process == process)?;
        let simulated = &mut self.processes[index];
        let before = simulated.clone();
        simulated.is_stopped = signal == Signal::STOP;
        simulated.has_term |= signal == Signal::TERM && simulated.on_term == OnTerm::Handles;
        if signal == Signal::KILL || (signal == Signal::TERM && simulated.on_term == OnTerm::Ends) {
            self.exit(index);
        }
        Some(before)
    }

    fn find(&mut self, pid: u32) -> Option<&SimulatedProcess> {
        self.moment();
        self.processes.iter().find(|it| it.process.pid == pid)
    }
}

impl Kernel for World {
    fn now(&mut self) -> (Instant, u64) {
        (self.time(), self.tick())
    }

    fn newest_pid(&mut self) -> Option<u32> {
        Some(self.last_pid)
    }

    /// Lists the pids in rising order, while processes go on acting.
    fn list(&mut self) -> io::Result<Vec<(u32, u64)>> {
        let mut listed: Vec<(u32, u64)> = Vec::new();
        loop {
            let after = listed.last().map_or(0, |it| it.0);
            let later = self.processes.iter().map(|it| (it.process.pid, it.process.birth.unique));
            let Some(next) = later.filter(|it| it.0 > after).min() else { return Ok(listed) };
            listed.push(next);
            if self.rng.one_in(4) {
                self.moment();
            }
        }
    }

    fn has_session(&mut self, _: u32) -> bool {
        true
    }

    fn entry(&mut self, pid: u32) -> io::Result<Option<Entry>> {
        Ok(self.inspect(pid)?.map(|(entry, _)| entry))
    }

    fn inspect(&mut self, pid: u32) -> io::Result<Option<(Entry, Birth)>> {
        let describe = |it: &SimulatedProcess| {
            let entry = Entry {
                pid,
                parent: it.parent,
                session: it.session,
                ticks: it.process.birth.ticks,
                ended: false,
                exit: Exit::Unknown,
                stopped: it.is_stopped,
                foreground: false,
                is_tmux: false,
                has_terminal: false,
                has_exec: true,
                on_term: it.on_term,
            };
            (entry, it.process.birth)
        };
        let found = self.find(pid).map(describe);
        self.inspected.extend(found.map(|(_, birth)| Process { pid, birth }));
        Ok(found)
    }

    fn inherited(&mut self, pid: u32) -> Option<InheritedVariables> {
        let (server, is_marked) = (self.server, self.is_marked);
        let founder = self.find(pid).map(|it| it.founder.filter(|_| it.has_variables))?;
        let marker = founder.filter(|_| is_marked).map(|it| Marker::new(&server, PANE, it));
        Some(InheritedVariables { marker, pane: founder.map(|_| (TMUX, PANE)) })
    }

    fn sockets(&mut self, pid: u32) -> Option<Sockets> {
        Some(self.find(pid).map(|it| it.sockets.clone()).unwrap_or_default())
    }

    fn is_in_other_namespace(&mut self, _: u32) -> bool {
        false
    }

    fn is_interactive_shell(&mut self, _: u32) -> bool {
        false
    }

    fn runs_in(&mut self, process: Process, session: u32) -> bool {
        self.find(process.pid).is_some_and(|it| it.process == process && it.session == session)
    }

    fn callers(&mut self) -> io::Result<Vec<u32>> {
        Ok(Vec::new())
    }
}
