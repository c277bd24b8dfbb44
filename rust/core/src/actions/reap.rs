//! Ending a pane's processes: its own, its descendants and the members of its POSIX session.

use std::time::Duration;

use foldhash::HashSet;

use crate::deadline::Deadline;
use crate::process::tree::{Tree, lineage};
use crate::process::{self, Birth, Entry, OnTerm, Process, Signal};
use crate::{Client, Result};

/// How long an idle shell gets after the hang-up, to save its history.
const HANG_UP: Duration = Duration::from_millis(100);
/// How long SIGKILL gets. Whatever runs after that is a survivor.
const KILL: Duration = Duration::from_secs(1);
const SHELLS: [&str; 11] =
    ["sh", "ash", "dash", "bash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Ordinary,
    /// An interactive shell. It ignores TERM and ends on the hang-up, so it is not waited for.
    IdleShell,
    /// In a pid namespace below ours: never signalled, and reported if it survives.
    Foreign,
    /// The caller or an ancestor: never signalled, and no survivor.
    Caller,
}

struct Member {
    process: Process,
    role: Role,
    on_term: OnTerm,
    in_session: bool,
    ended: bool,
}

impl Member {
    /// A process that cannot be looked at counts as running.
    fn runs(&mut self) -> bool {
        self.ended = self.ended || matches!(self.process.is_running(), Ok(false));
        !self.ended
    }

    /// A signal that fails leaves a survivor, which is how it is reported.
    fn signal(&self, signal: Signal) {
        if !self.ended && matches!(self.role, Role::Ordinary | Role::IdleShell) {
            _ = self.process.signal(signal);
        }
    }

    fn terminate(&self) {
        self.signal(Signal::TERM);
        // A stopped process would never run its handler.
        self.signal(Signal::CONT);
    }
}

/// The processes of one pane.
#[derive(Default)]
struct Family {
    /// The pid of the pane's own process, which is also its session's id.
    leader: u32,
    members: Vec<Member>,
    known: HashSet<Process>,
    /// The session's id could not have been reused up to this tick, since a member still had it.
    session_held_until: Option<u64>,
    leader_is_terminated: bool,
    /// All members had ended before a reading of the table that found no more.
    is_extinct: bool,
}

impl Family {
    fn of(leader: u32) -> Self {
        Self { leader, is_extinct: true, ..Self::default() }
    }

    fn add(&mut self, entry: Entry, birth: Birth, callers: &[Entry]) {
        let process = Process { pid: entry.pid, birth };
        if !self.known.insert(process) {
            return;
        }
        let role = if callers.iter().any(|caller| caller.pid == entry.pid) {
            Role::Caller
        } else if !process::shares_namespace(entry.pid) {
            Role::Foreign
        } else if entry.on_term != OnTerm::Ends && is_interactive_shell(entry.pid) {
            Role::IdleShell
        } else {
            Role::Ordinary
        };
        let in_session = entry.session == self.leader;
        self.members.push(Member {
            process,
            role,
            on_term: entry.on_term,
            in_session,
            ended: false,
        });
        self.is_extinct = false;
    }

    /// Notes the time while the session has members, and once more when the last has gone.
    fn tend_session(&mut self) {
        let mut in_session =
            self.members.iter_mut().filter(|member| member.in_session && !member.ended).peekable();
        if in_session.peek().is_some() {
            in_session.any(Member::runs);
            self.session_held_until = Some(process::now());
        }
    }

    /// Adds the kin that `tree` shows. Only a member that still runs vouches for its pid.
    fn gather(&mut self, tree: &Tree, callers: &[Entry]) -> Result<()> {
        self.tend_session();
        let session = tree.session(self.leader);
        let is_reused = session.iter().any(|entry| entry.pid == self.leader)
            && !self
                .members
                .iter_mut()
                .any(|member| member.process.pid == self.leader && member.runs());
        let held_until = self.session_held_until.filter(|_| !is_reused);
        let mut candidates: Vec<&Entry> = session
            .iter()
            .filter(|entry| held_until.is_some_and(|tick| entry.ticks <= tick))
            .collect();
        let mut next = 0;
        loop {
            for listed in candidates.drain(..) {
                let is_listed = |now: &Entry| {
                    now.ticks == listed.ticks
                        && (now.parent == listed.parent || now.session == listed.session)
                };
                match process::inspect(listed.pid) {
                    Ok(Some((entry, birth))) if !entry.ended && is_listed(&entry) => {
                        self.add(entry, birth, callers)
                    }
                    Err(error) if error.kind() != std::io::ErrorKind::PermissionDenied => {
                        return Err(error.into());
                    }
                    _ => {}
                }
            }
            let Some(member) = self.members.get_mut(next) else { return Ok(()) };
            let mut children =
                tree.children(member.process.pid, member.process.birth.ticks).peekable();
            if children.peek().is_some() && member.runs() {
                candidates.extend(children);
            }
            next += 1;
        }
    }

    /// One step of the grace; true once nothing is left to wait for.
    fn wind_down(&mut self, is_late: bool) -> bool {
        self.tend_session();
        let leader = self.leader;
        if !self.leader_is_terminated {
            // The leader's end hangs up on its children, so their handlers come first.
            let busy = |member: &mut Member| {
                member.process.pid != leader
                    && member.role == Role::Ordinary
                    && member.on_term != OnTerm::Ignores
                    && member.runs()
            };
            let is_busy = self.members.iter_mut().any(busy);
            let own = self.members.iter().find(|member| member.process.pid == leader);
            if is_busy && !(is_late && own.is_some_and(|own| own.on_term == OnTerm::Handles)) {
                return false;
            }
            own.iter().for_each(|own| own.terminate());
            self.leader_is_terminated = true;
        }
        !self.any_runs(&[Role::Ordinary])
    }

    fn any_runs(&mut self, roles: &[Role]) -> bool {
        self.members.iter_mut().any(|member| roles.contains(&member.role) && member.runs())
    }
}

/// A shell that was given flags alone, and so no command and no script.
fn is_interactive_shell(pid: u32) -> bool {
    let arguments = process::arguments(pid).unwrap_or_default();
    let arguments = String::from_utf8_lossy(&arguments);
    let mut words = arguments.split_terminator('\0');
    let name = words.next().and_then(|path| path.rsplit(['/', '-']).next());
    let (mut is_asked_to_be, mut has_operand) = (false, false);
    for word in words {
        match word.strip_prefix('-') {
            Some(flags) if flags.starts_with('-') => {}
            Some(flags) if flags.contains('c') => return false,
            Some(flags) => is_asked_to_be |= flags.contains('i'),
            None => has_operand = true,
        }
    }
    name.is_some_and(|name| SHELLS.contains(&name)) && (is_asked_to_be || !has_operand)
}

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

    /// Sends KILL until a reading of the table finds nobody new. Calls `found` before each round.
    pub fn kill(
        &mut self,
        grace: Duration,
        found: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.wait(self.client.deadline_after(HANG_UP.min(grace)), &[Role::IdleShell])?;
        let deadline = self.client.deadline_after(KILL);
        let targets = [Role::Ordinary, Role::IdleShell];
        loop {
            self.families
                .iter()
                .flat_map(|family| &family.members)
                .for_each(|member| member.signal(Signal::KILL));
            if !self.wait(deadline, &targets)? || !self.gather()? {
                break;
            }
            found(self)?;
            if deadline.has_passed() {
                break;
            }
        }
        self.wait(deadline.at_most(HANG_UP), &[Role::Foreign]).map(drop)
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
