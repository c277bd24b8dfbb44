//! Ending families: TERM, a grace, then STOP and KILL. Nothing here stops half way.

use std::io;
use std::time::Duration;

use super::census::Census;
use super::family::Family;
use super::member::{Member, Role};
use super::permit::Permit;
use super::sharing::spare_shared;
use crate::os::{Deadline, HeldInterrupt, Interrupt, OnTerm, Signal};

/// How long a process gets to end on tmux's hang-up. An idle shell saves its history meanwhile.
const HANG_UP: Duration = Duration::from_millis(100);
/// How long stopping may take, and then killing. Whatever runs after that is a survivor.
const KILL: Duration = Duration::from_secs(1);

/// Reaps many families at once, so that they share each census, and one grace.
pub(crate) struct Reaper<'a> {
    permits: Vec<&'a mut Permit>,
    interrupt: Interrupt,
}

impl<'a> Reaper<'a> {
    /// Interrupts are held, so no wait here fails.
    pub fn new(permits: Vec<&'a mut Permit>, interrupt: Interrupt, _: &HeldInterrupt) -> Self {
        Self { permits, interrupt }
    }

    pub fn families(&self) -> impl Iterator<Item = &Family> {
        self.permits.iter().map(|permit| &permit.family)
    }

    /// Sends TERM, descendants first, and waits at most `grace`, or until an interrupt.
    pub fn terminate(&mut self, grace: Duration) {
        self.spare();
        let (late, end) = (self.deadline(grace * 3 / 4), self.deadline(grace));
        for permit in &self.permits {
            terminate(permit, |member| Some(member.process.pid) != permit.family.leader());
        }
        let mut has_term = vec![false; self.permits.len()];
        _ = end.until(|| {
            let (is_late, mut is_over) = (late.has_passed(), true);
            for (permit, has_term) in self.permits.iter_mut().zip(&mut has_term) {
                permit.family.note_sessions();
                if !*has_term && is_leaders_turn(&mut permit.family, is_late) {
                    terminate(permit, |member| Some(member.process.pid) == permit.family.leader());
                    *has_term = true;
                }
                is_over &= *has_term && !permit.family.any_runs(|role| role == Role::Ordinary);
            }
            is_over || HeldInterrupt::has_come()
        });
    }

    /// Takes a census; true if that found anyone new.
    pub fn gather(&mut self) -> io::Result<bool> {
        let mut families: Vec<_> = self.permits.iter_mut().map(|it| &mut it.family).collect();
        families.retain_mut(|family| family.prepare_for_census());
        if families.is_empty() {
            return Ok(false);
        }
        let census = Census::take()?;
        families.iter_mut().try_fold(false, |found, family| Ok(family.gather(&census)? | found))
    }

    /// Sends KILL to all that is left. Calls `found` whenever more members appear.
    pub fn kill(&mut self, grace: Duration, found: &mut dyn FnMut(&Self)) -> io::Result<()> {
        self.wait(HANG_UP.min(grace), |role| role == Role::IdleShell);
        // A stopped process cannot fork, and keeps its children where the table shows them.
        let mut census = Ok(true);
        _ = self.deadline(KILL).until(|| {
            self.spare();
            self.permits.iter_mut().for_each(|permit| permit.stop());
            census = self.gather();
            let has_found = matches!(census, Ok(true));
            if has_found {
                found(self);
            }
            !has_found
        });
        if matches!(census, Ok(true)) {
            self.spare();
        }
        self.permits.iter().for_each(|permit| permit.signal(Signal::KILL, |_| true));
        self.wait(KILL, Role::may_be_signalled);
        self.wait(HANG_UP, |role| matches!(role, Role::Foreign | Role::Opaque | Role::Unproven));
        census.map(drop)
    }

    fn spare(&mut self) {
        spare_shared(&mut self.permits.iter_mut().map(|it| &mut it.family).collect::<Vec<_>>());
    }

    fn deadline(&self, span: Duration) -> Deadline {
        Deadline::after(span, self.interrupt)
    }

    fn wait(&mut self, span: Duration, wanted: fn(Role) -> bool) {
        _ = self.deadline(span).until(|| {
            self.permits.iter_mut().for_each(|permit| permit.family.note_sessions());
            !self.permits.iter_mut().any(|permit| permit.family.any_runs(wanted))
        });
    }
}

fn terminate(permit: &Permit, wanted: impl Fn(&Member) -> bool + Copy) {
    permit.signal(Signal::TERM, wanted);
    // A stopped process would never run its handler.
    permit.signal(Signal::CONT, wanted);
}

/// The leader's end hangs up on its children, so their handlers come first. Late in the grace, a
/// leader with a handler of its own waits no longer.
fn is_leaders_turn(family: &mut Family, is_late: bool) -> bool {
    let leader = family.leader();
    let is_leader = |member: &Member| Some(member.process.pid) == leader;
    let has_handler = |member: &Member| member.entry.on_term == OnTerm::Handles;
    (is_late && family.members.iter().any(|member| is_leader(member) && has_handler(member)))
        || !family.members.iter_mut().any(|member| {
            !is_leader(member)
                && member.role == Role::Ordinary
                && member.entry.on_term != OnTerm::Ignores
                && member.runs()
        })
}
