//! The kill of some occupants, as a pure state machine that turns each answer into effects.
//!
//! The machine reads no clock and does no I/O, so a test can put any delay and any event between
//! two steps. Before the commit it has no effect on any pane or process. After the commit it goes
//! through `PHASES`.

use std::io;
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::job::Begun;
use super::outcome::{Ending, Outcome};
use super::permit::{Order, Permit};
use super::phases::{BEFORE_REMOVAL, PHASES};
use crate::family::{Family, Remains, Role, Search, Table, update_all};
use crate::os::Process;
use crate::proof::{Error, Result};

/// The first and the longest pause between two readings of the process table in one phase.
const PAUSES: [Duration; 2] = [Duration::from_micros(200), Duration::from_millis(20)];

/// What the driver must do. It replies to a step's last effect with an [`Answer`], unless that
/// effect is `Finish`.
pub(super) enum Effect {
    Signal(Vec<Order>),
    /// Tell the journal of more members, without waiting long.
    Store(Vec<Begun>),
    /// Pause for this long, and then read the process table.
    Read(Duration, Search),
    /// Tell the journal that these jobs are about to be committed. It may wait.
    Begin(Vec<Begun>),
    Commit(Vec<usize>),
    Remove(Vec<usize>),
    Finish(Vec<Outcome>),
}

pub(super) enum Answer {
    Started,
    Read(io::Result<Table>),
    /// The indices of the jobs that the journal has withdrawn.
    Begun(Vec<usize>),
    /// A result for each job in the effect, in order. `Removed` has the same layout.
    Committed(Vec<Commit>),
    Removed(Vec<Result<Ending>>),
}

/// The result of committing one job.
pub(super) enum Commit {
    /// The occupant has its pane, and nobody can claim it now.
    Condemned(Permit),
    /// The occupant has already left its pane, with this ending. There is a permit if the kill's
    /// other conditions hold.
    Departed(Result<Ending>, Option<Permit>),
    /// The occupant has left its pane, and another owner had claimed it. The error is the refusal
    /// to return if any of its processes still runs.
    Disowned(Result<Ending>, Error),
    /// There is nothing to reap.
    Over(Result<Ending>),
}

/// The progress of one job.
#[derive(Default)]
pub(super) struct Task {
    pub family: Option<Family>,
    /// How the job's pane ended, once that is known.
    pub ending: Option<Result<Ending>>,
    permit: Option<Permit>,
    refusal: Option<Error>,
    is_signalled: bool,
}

impl Task {
    pub fn open(family: Option<Family>) -> Self {
        Self { family, ..Self::default() }
    }

    pub fn over(ending: Result<Ending>) -> Self {
        Self { ending: Some(ending), ..Self::default() }
    }
}

/// What the caller has chosen.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub grace: Duration,
    pub has_journal: bool,
    pub keeps_panes: bool,
}

/// The time of a step, and whether an interrupt has cut the grace period short.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub now: Instant,
    pub is_hurried: bool,
}

pub(super) struct Kill {
    tasks: Vec<Task>,
    terms: Terms,
    /// The index in `PHASES`, once the commit is over.
    phase: Option<usize>,
    /// When the current phase got its first process table.
    since: Option<Instant>,
    pause: Duration,
    /// When the last table was begun, if it could be read.
    read_at: Option<Instant>,
    /// Whether the last table was whole, or why it could not be read.
    last_table: std::result::Result<bool, Error>,
    /// The members that the journal knows of.
    stored: HashSet<Process>,
}

impl Kill {
    pub fn new(tasks: Vec<Task>, terms: Terms) -> Self {
        let stored = HashSet::default();
        Self {
            tasks,
            terms,
            phase: None,
            since: None,
            pause: PAUSES[0],
            read_at: None,
            last_table: Ok(true),
            stored,
        }
    }

    pub fn step(mut self, event: Answer, clock: Clock) -> (Self, Vec<Effect>) {
        let has_families = self.families().next().is_some();
        let effects = match event {
            Answer::Started if !self.terms.has_journal => vec![Effect::Commit(self.open())],
            Answer::Started if has_families => vec![self.read(Duration::ZERO)],
            Answer::Started => vec![self.begin()],
            Answer::Read(table) => {
                self.take(table);
                match self.phase {
                    None => vec![self.begin()],
                    Some(_) => self.reap(clock),
                }
            }
            Answer::Begun(withdrawn) => {
                withdrawn
                    .into_iter()
                    .for_each(|index| self.tasks[index] = Task::over(Ok(Ending::Withdrawn)));
                vec![Effect::Commit(self.open())]
            }
            Answer::Committed(commits) => {
                self.open().into_iter().zip(commits).for_each(|(index, it)| self.commit(index, it));
                self.phase = Some(0);
                vec![if self.families().next().is_some() {
                    self.read(Duration::ZERO)
                } else {
                    self.finish()
                }]
            }
            Answer::Removed(endings) => {
                self.open()
                    .into_iter()
                    .zip(endings)
                    .for_each(|(index, it)| self.tasks[index].ending = Some(it));
                // Removing a pane hangs up on its processes. If none is left, the table need not be
                // read again.
                let is_anyone_left =
                    self.families().any(|family| !family.remains().survivors.is_empty());
                match is_anyone_left && self.phase < Some(PHASES.len()) {
                    true => vec![self.read(Duration::ZERO)],
                    false => self.reap(clock),
                }
            }
        };
        (self, effects)
    }

    /// The jobs whose panes have yet to be dealt with.
    fn open(&self) -> Vec<usize> {
        (0..self.tasks.len()).filter(|index| self.tasks[*index].ending.is_none()).collect()
    }

    fn families(&self) -> impl Iterator<Item = &Family> {
        self.tasks.iter().filter_map(|task| task.family.as_ref())
    }

    fn read(&self, pause: Duration) -> Effect {
        let mut scope = Search::default();
        self.families().for_each(|family| family.widen(&mut scope));
        Effect::Read(pause, scope)
    }

    fn take(&mut self, table: io::Result<Table>) {
        self.read_at = table.as_ref().ok().map(|table| table.began);
        self.last_table = table.map_err(Error::from).map(|table| {
            // A family that gets no signal keeps running, so it is updated apart and counts as an
            // outside client of the families that end.
            let is_committed = self.phase.is_some();
            for is_ending in [true, false] {
                let tasks = self
                    .tasks
                    .iter_mut()
                    .filter(|it| (it.permit.is_some() || !is_committed) == is_ending);
                update_all(&mut Vec::from_iter(tasks.filter_map(|it| it.family.as_mut())), &table);
            }
            table.is_whole
        });
    }

    /// Returns the members of these jobs that the journal has not been told of, and marks them as
    /// told.
    fn news(&mut self, indices: impl IntoIterator<Item = usize>) -> Vec<Begun> {
        let begun = |index: usize| {
            let mut members =
                self.tasks[index].family.as_ref().map(Family::proven).unwrap_or_default();
            members.retain(|member| !self.stored.contains(member));
            Begun { index, members }
        };
        let news: Vec<_> = indices.into_iter().map(begun).collect();
        self.stored.extend(news.iter().flat_map(|it| &it.members));
        news
    }

    fn begin(&mut self) -> Effect {
        Effect::Begin(self.news(self.open()))
    }

    fn store(&mut self) -> Option<Effect> {
        let has_permit =
            |index: &usize| self.terms.has_journal && self.tasks[*index].permit.is_some();
        let mut news = self.news(Vec::from_iter((0..self.tasks.len()).filter(has_permit)));
        news.retain(|it| !it.members.is_empty());
        (!news.is_empty()).then_some(Effect::Store(news))
    }

    fn commit(&mut self, index: usize, commit: Commit) {
        let task = &mut self.tasks[index];
        match commit {
            Commit::Condemned(permit) => task.permit = Some(permit),
            Commit::Departed(ending, permit) => (task.ending, task.permit) = (Some(ending), permit),
            Commit::Disowned(ending, refusal) => {
                (task.ending, task.refusal) = (Some(ending), Some(refusal))
            }
            Commit::Over(ending) => *task = Task::over(ending),
        }
    }

    /// Runs the phases on the latest table, until one of them has something to do.
    fn reap(&mut self, clock: Clock) -> Vec<Effect> {
        loop {
            let index = self.phase.unwrap_or(0);
            // Removing the pane would end a caller that runs in it, so in that case it comes last.
            let has_caller =
                self.families().any(|it| it.members().any(|it| it.role == Role::Caller));
            let removal = if has_caller { PHASES.len() } else { BEFORE_REMOVAL };
            if index >= removal && !self.terms.keeps_panes && !self.open().is_empty() {
                return vec![Effect::Remove(self.open())];
            }
            if index == PHASES.len() {
                return vec![self.finish()];
            }
            if let Some(effects) = self.in_phase(index, clock) {
                return effects;
            }
            (self.phase, self.since, self.pause) = (Some(index + 1), None, PAUSES[0]);
        }
    }

    /// Returns the next effects of a phase, or `None` if the phase is over. The table is read after
    /// each signal, so the last table is always newer than the last signal.
    fn in_phase(&mut self, index: usize, Clock { now, is_hurried }: Clock) -> Option<Vec<Effect>> {
        let (phase, is_first) = (&PHASES[index], self.since.is_none());
        let limit = (phase.limit)(if is_hurried { Duration::ZERO } else { self.terms.grace });
        let since = *self.since.get_or_insert(now);
        let spent = now - since;
        // On a busy machine, one reading can take longer than a phase. Its rows are as old as its start.
        if !is_first && self.read_at.unwrap_or(now) - since >= limit {
            return None;
        }
        let (is_late, mut orders) = (spent >= limit * 3 / 4, Vec::new());
        let mut is_waiting = self.last_table.is_err()
            || (phase.needs_whole_table && !matches!(self.last_table, Ok(true)));
        for Task { family, permit, is_signalled, .. } in &mut self.tasks {
            let (Some(family), Some(permit)) = (family, permit) else { continue };
            if let Some((signal, targets)) = phase.signal {
                for order in
                    permit.orders(family, signal, |family, it| targets(family, it, is_late))
                {
                    *is_signalled = true;
                    // Two jobs may have one occupant, whose handler should run once.
                    if !orders.contains(&order) {
                        orders.push(order);
                    }
                }
            }
            is_waiting |= family.members().any(|member| (phase.waits_for)(family, member));
        }
        // Storing takes time, so the first signal is based on a table that is read afterwards.
        let store = if index == 0 && !is_first { None } else { self.store() };
        if orders.is_empty() && !is_waiting && store.is_none() {
            return None;
        }
        let pause = std::mem::replace(&mut self.pause, Duration::ZERO);
        self.pause = (pause * 2).min(PAUSES[1]);
        let read = self.read(pause.min(limit.saturating_sub(spent)));
        Some([Effect::Signal(orders)].into_iter().chain(store).chain([read]).collect())
    }

    fn finish(&mut self) -> Effect {
        let unsure = "The processes were signalled, but some may have been missed, so kill again";
        let outcome = |Task { family, ending, permit, refusal, is_signalled }| {
            let mut remains = family.as_ref().map(Family::remains).unwrap_or_default();
            let ending = match (ending.unwrap_or(Ok(Ending::Killed(None))), refusal) {
                (_, Some(refusal)) if std::mem::take(&mut remains) != Remains::default() => {
                    Err(refusal)
                }
                // A new occupant in the pane is not a refusal if the old occupant's family was
                // signalled.
                (Err(error @ Error::Unproven(..)), _) if is_signalled => {
                    Ok(Ending::Killed(Some(error.code())))
                }
                (ending, _) => ending,
            };
            let result = match &self.last_table {
                _ if family.is_none() => ending,
                Err(error) if permit.is_some() => Err(error.clone().after(unsure)),
                Err(error) => ending.and(Err(error.clone())),
                Ok(false) if remains.survivors.is_empty() => ending.and(Ok(Ending::Unsettled)),
                Ok(_) => ending,
            };
            Outcome { result, remains, are_processes_hidden: false }
        };
        Effect::Finish(std::mem::take(&mut self.tasks).into_iter().map(outcome).collect())
    }
}
