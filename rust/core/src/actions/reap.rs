//! Ending panes' processes: TERM, a grace, then KILL.

use std::time::Duration;

use super::family::{Family, Member, Role};
use crate::deadline::Deadline;
use crate::process::tree::{Tree, lineage};
use crate::process::{self, Entry, Process, Signal};
use crate::{Client, Result};

/// How long an idle shell gets after the hang-up, to save its history.
const HANG_UP: Duration = Duration::from_millis(100);
/// How long stopping may take, and then killing. Whatever runs after that is a survivor.
const KILL: Duration = Duration::from_secs(1);

/// Reaps many panes at once, so that they share each reading of the table, and one grace.
pub(super) struct Reaper<'a> {
    client: &'a Client,
    families: Vec<Family>,
    callers: Vec<Entry>,
}

impl<'a> Reaper<'a> {
    /// One family for each pair of a leader's pid and proven processes. Signals nothing yet.
    pub fn new(
        client: &'a Client,
        seeds: impl Iterator<Item = (u32, Vec<Process>)>,
    ) -> Result<Self> {
        let mut reaper = Self { client, families: Vec::new(), callers: Vec::new() };
        for (leader, processes) in seeds {
            let mut family = Family::of(leader);
            for process in processes {
                if reaper.callers.is_empty() {
                    reaper.callers = lineage(0)?;
                }
                match process::inspect(process.pid)? {
                    Some((entry, birth)) if !entry.ended && birth.is(process.birth) => {
                        family.add(entry, birth, &reaper.callers)
                    }
                    _ => {}
                }
            }
            reaper.families.push(family);
        }
        reaper.gather()?;
        Ok(reaper)
    }

    /// Reads the table once; true if that found anyone new.
    fn gather(&mut self) -> Result<bool> {
        let mut families: Vec<_> =
            self.families.iter_mut().filter(|family| !family.is_extinct).collect();
        if families.is_empty() {
            return Ok(false);
        }
        for family in &mut families {
            family.tend_session();
            family.is_extinct = !family.members.iter_mut().any(Member::runs);
        }
        let (tree, mut found) = (Tree::read()?, false);
        for family in families {
            let before = family.members.len();
            family.gather(&tree, &self.callers)?;
            found |= family.members.len() > before;
        }
        Ok(found)
    }

    /// The processes that family `index` is to lose.
    pub fn members(&self, index: usize) -> Vec<Process> {
        let members = self.families[index].members.iter();
        members.filter(|member| member.role != Role::Caller).map(|member| member.process).collect()
    }

    pub fn spare(&mut self, index: usize) {
        self.families[index] = Family::of(0);
    }

    /// Sends TERM, descendants first, and waits at most `grace`. True if new members appeared.
    pub fn terminate(&mut self, grace: Duration) -> Result<bool> {
        let (late, end) =
            (self.client.deadline_after(grace * 3 / 4), self.client.deadline_after(grace));
        for family in &self.families {
            family
                .members
                .iter()
                .filter(|member| member.process.pid != family.leader)
                .for_each(Member::terminate);
        }
        end.until(|| {
            let is_late = late.has_passed();
            Ok(self.families.iter_mut().fold(true, |done, family| family.wind_down(is_late) & done))
        })?;
        // Children in sessions of their own can be found only while their parents live.
        self.gather()
    }

    /// Sends KILL to all that is left. Calls `found` whenever more members appear.
    pub fn kill(
        &mut self,
        grace: Duration,
        found: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.wait(self.client.deadline_after(HANG_UP.min(grace)), &[Role::IdleShell])?;
        // A stopped process cannot fork, and keeps its children where the table shows them.
        let stopped = self.client.deadline_after(KILL).until(|| {
            self.signal_all(Signal::STOP);
            if self.gather()? { found(self).map(|()| false) } else { Ok(true) }
        });
        // Whatever went wrong, nothing is left stopped.
        self.signal_all(Signal::KILL);
        stopped?;
        self.wait(self.client.deadline_after(KILL), &[Role::Ordinary, Role::IdleShell])?;
        self.wait(self.client.deadline_after(HANG_UP), &[Role::Foreign]).map(drop)
    }

    fn signal_all(&self, signal: Signal) {
        self.families
            .iter()
            .flat_map(|family| &family.members)
            .for_each(|member| member.signal(signal));
    }

    fn wait(&mut self, deadline: Deadline, roles: &[Role]) -> Result<bool> {
        deadline.until(|| {
            self.families.iter_mut().for_each(Family::tend_session);
            Ok(!self.families.iter_mut().any(|family| family.any_runs(roles)))
        })
    }

    pub fn survivors(&mut self, index: usize) -> Vec<u32> {
        let members =
            self.families[index].members.iter_mut().filter(|member| member.role != Role::Caller);
        members.filter_map(|member| member.runs().then_some(member.process.pid)).collect()
    }
}
