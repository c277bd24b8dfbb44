//! Which processes are one pane's: its own, its descendants and the members of its POSIX session.

use foldhash::HashSet;

use crate::Result;
use crate::process::tree::Tree;
use crate::process::{self, Birth, Entry, OnTerm, Process, Signal};

const SHELLS: [&str; 11] =
    ["sh", "ash", "dash", "bash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Ordinary,
    /// An interactive shell. It ignores TERM and ends on the hang-up, so it is not waited for.
    IdleShell,
    /// In a pid namespace below ours: never signalled, and reported if it survives.
    Foreign,
    /// The caller or an ancestor: never signalled, and no survivor.
    Caller,
}

pub(super) struct Member {
    pub process: Process,
    pub role: Role,
    on_term: OnTerm,
    in_session: bool,
    ended: bool,
}

impl Member {
    /// A process that cannot be looked at counts as running.
    pub fn runs(&mut self) -> bool {
        self.ended = self.ended || self.process.has_ended();
        !self.ended
    }

    /// A signal that fails leaves a survivor, which is how it is reported.
    pub fn signal(&self, signal: Signal) {
        if !self.ended && matches!(self.role, Role::Ordinary | Role::IdleShell) {
            _ = self.process.signal(signal);
        }
    }

    pub fn terminate(&self) {
        self.signal(Signal::TERM);
        // A stopped process would never run its handler.
        self.signal(Signal::CONT);
    }
}

/// The processes of one pane.
#[derive(Default)]
pub(super) struct Family {
    /// The pid of the pane's own process, which is also its session's id.
    pub leader: u32,
    pub members: Vec<Member>,
    known: HashSet<Process>,
    /// The session's id could not have been reused up to this tick, since a member still had it.
    session_held_until: Option<u64>,
    session_has_members: bool,
    leader_is_terminated: bool,
    /// All members had ended before a reading of the table that found no more.
    pub is_extinct: bool,
}

impl Family {
    pub fn of(leader: u32) -> Self {
        Self { leader, is_extinct: true, ..Self::default() }
    }

    pub fn add(&mut self, entry: Entry, birth: Birth, callers: &[Entry]) {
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
        self.session_has_members |= in_session;
        self.is_extinct = false;
    }

    /// Notes the time while the session has members, and once more when the last has gone.
    pub fn tend_session(&mut self) {
        if self.session_has_members {
            self.session_has_members =
                self.members.iter_mut().any(|member| member.in_session && member.runs());
            self.session_held_until = Some(process::now());
        }
    }

    /// Adds the kin that `tree` shows. Only a member that still runs vouches for its pid.
    pub fn gather(&mut self, tree: &Tree, callers: &[Entry]) -> Result<()> {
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
    pub fn wind_down(&mut self, is_late: bool) -> bool {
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

    pub fn any_runs(&mut self, roles: &[Role]) -> bool {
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
