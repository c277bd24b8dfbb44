//! Decides which processes belong to an occupant, as a pure function of timed process tables.
//!
//! A founder is the occupant's own process, or that of an occupant which it replaced.
//!
//! Each member has one of four proofs:
//!
//! 1. It is a founder, or was stored as a member, by its pid and birth.
//! 2. Its parent is a member, which was seen running after its birth.
//! 3. It is in a founder's session, and that session's id has not been reused. Any of these shows
//!    that: a member was seen in the session after the process's birth; the process has that
//!    founder's marker; or it has the pane's environment variables, and the kernel's pids have not
//!    come round to that id since a member was seen in the session.
//! 4. It carries a founder's marker. Either the caller asked for daemons, or it has left the family
//!    since the first signal.

use std::collections::BTreeMap;
use std::time::Instant;

use super::table::{Observed, Search, Table};
use crate::fault::Fault;
use crate::identity::{Founder, Marker, Server};
use crate::os::Process;
use crate::tmux::PaneId;

/// How much a kill ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reach {
    /// The pane alone, whose processes get tmux's hang-up.
    #[default]
    Pane,
    /// The pane and its family.
    Family,
    /// The pane, its family, and the full daemons that carry its marker. A full daemon is a process
    /// that has left both its parent and its session.
    Daemons,
}

impl Reach {
    /// Converts the API's two flags. Refuses `daemons` without `reap`.
    pub fn new(reap: bool, daemons: bool) -> Result<Self, Fault> {
        match (reap, daemons) {
            (false, false) => Ok(Self::Pane),
            (true, false) => Ok(Self::Family),
            (true, true) => Ok(Self::Daemons),
            (false, true) => Err(Fault::Invalid("daemons are ended only by a reap".into())),
        }
    }
}

/// The pids that still run after a reap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Remains {
    /// The processes that should have ended, or may be the occupant's.
    pub survivors: Vec<u32>,
    /// The processes that are left running on purpose.
    pub spared: Vec<u32>,
}

/// What a kill does with a member. Only the first two roles are ever signalled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary,
    /// An interactive shell. It ignores TERM and ends on the hang-up, so the grace period does not
    /// wait for it. The parent of a pane's program has this role too, since the program may be such
    /// a shell.
    IdleShell,
    /// Part of a daemon that serves a process outside the family. It is spared.
    Shared,
    /// A full daemon with the marker, which the caller did not ask to end. Spared.
    Daemon,
    /// A process that has left the session and hides its sockets, so it may be shared. It survives.
    Opaque,
    /// A process in a pid namespace below ours. It survives.
    Foreign,
    /// A process for which there is some evidence, but no proof. It survives.
    Unproven,
    /// The caller or one of its ancestors. It is not reported as a survivor.
    Caller,
}

impl Role {
    pub fn may_be_signalled(self) -> bool {
        matches!(self, Self::Ordinary | Self::IdleShell)
    }

    /// Whether a member with this role has one of the four proofs.
    pub fn is_proven(self) -> bool {
        !matches!(self, Self::Unproven | Self::Daemon)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    /// The member's row in the last table.
    pub row: Observed,
    pub role: Role,
    /// The latest tick at which the member is known to have been running.
    seen_at: u64,
    /// The number of consecutive tables in which the member has been shared.
    pub(super) times_shared: u32,
    /// The member was found before the first signal, and so was not started by a TERM handler.
    pub is_early: bool,
    pub has_term: bool,
    /// The member has had STOP or KILL. It can no longer be spared, since nothing may stay stopped.
    pub has_stop: bool,
}

/// How strong the evidence is that a process is a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Nothing,
    Doubt,
    Proof,
}

impl Evidence {
    fn proof_if(is_proven: bool) -> Self {
        if is_proven { Self::Proof } else { Self::Doubt }
    }
}

/// One founder's POSIX session.
struct Session {
    marker: Marker,
    /// The founder's start time. No member is older.
    born: u64,
    /// The latest tick at which a member was in the session. Its id was not reused before then.
    seen_at: Option<u64>,
    /// The kernel's newest pid at the last table, if the id cannot have been reused until then.
    unreused_until: Option<u32>,
}

impl Session {
    fn id(&self) -> u32 {
        self.marker.founder.pid
    }
}

/// The processes of one occupant, and of those that it replaced.
pub(crate) struct Family {
    /// The founders' sessions. The current occupant's comes first.
    sessions: Vec<Session>,
    pane: (u32, PaneId),
    reach: Reach,
    /// Founders and stored members, known by pid and birth, that have not been searched for yet.
    seeds: Vec<Process>,
    /// The members that were running in the last table, by pid.
    pub members: BTreeMap<u32, Member>,
    /// Members that the system will not describe.
    hidden: Vec<Process>,
    /// When the last table was begun.
    pub read_at: Option<Instant>,
    pub is_signalled: bool,
    /// The sockets that have been seen open in members that the kill will end.
    pub(super) earlier_sockets: foldhash::HashSet<u64>,
    /// Up to the first signal, every heir of the pane was in the family. So an heir that is outside
    /// it now has only just left.
    had_every_heir: bool,
    /// The processes in the last table that have the pane's environment variables but are not
    /// members.
    outsiders: Vec<Process>,
}

impl Family {
    /// Makes a family with no members yet, and reads nothing. `server` must be visible, since only
    /// then do its pids mean the same processes here.
    pub fn new(
        server: &Server,
        id: PaneId,
        founders: &[Founder],
        stored: Vec<Process>,
        reach: Reach,
    ) -> Self {
        let session = |&founder: &Founder| Session {
            marker: Marker::new(server, id, founder),
            born: founder.birth.or(server.birth).map_or(0, |birth| birth.ticks),
            seen_at: None,
            unreused_until: None,
        };
        let own = founders.iter().filter_map(|it| Some(Process { pid: it.pid, birth: it.birth? }));
        Self {
            sessions: founders.iter().map(session).collect(),
            pane: (server.pid, id),
            reach,
            seeds: own.chain(stored).collect(),
            members: BTreeMap::new(),
            hidden: Vec::new(),
            read_at: None,
            is_signalled: false,
            earlier_sockets: Default::default(),
            had_every_heir: false,
            outsiders: Vec::new(),
        }
    }

    /// Adds to `scope` the processes that the next table must describe.
    pub fn widen(&self, scope: &mut Search) {
        let members = self.members().map(|member| &member.row.process);
        scope.processes.extend(members.chain(&self.seeds).chain(&self.hidden));
        scope.sessions.extend(self.sessions.iter().map(Session::id));
        scope.panes.insert(self.pane);
        scope.since = self.sessions.iter().map(|it| it.born).chain(scope.since).min();
        scope.wants_every_heir |= self.reach == Reach::Daemons;
    }

    /// Updates the members from a newer table. Sharing is decided afterwards, for all families at
    /// once.
    pub(super) fn update(&mut self, table: &Table) {
        let (before, seeds) = (std::mem::take(&mut self.members), std::mem::take(&mut self.seeds));
        let sought = || {
            before.values().filter(|it| it.role.is_proven()).map(|it| &it.row.process).chain(&seeds)
        };
        let hidden = std::mem::take(&mut self.hidden);
        self.hidden = table
            .hidden
            .iter()
            .filter(|it| sought().chain(&hidden).any(|own| own == *it))
            .copied()
            .collect();

        for session in &mut self.sessions {
            let id = session.id();
            session.unreused_until.take_if(|newest| table.may_have_reused(id, *newest));
        }

        // Each round can only add members or prove them, so this ends.
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for row in &table.rows {
                let Process { pid, birth } = row.process;
                let present = self.members.get(&pid).map(|member| member.role);
                if present.is_some_and(Role::is_proven) {
                    continue;
                }
                let old = before.get(&pid).filter(|old| old.row.process.birth.is(birth));
                let is_seed =
                    seeds.iter().chain(&hidden).any(|it| it.pid == pid && it.birth.is(birth));
                let role = match old.map(|old| old.role) {
                    role if is_seed || role.is_some_and(Role::is_proven) => Some(first_role(row)),
                    role => self.judge(row, table, &before, role),
                };
                let Some(role) = role.filter(|role| present.is_none() || role.is_proven()) else {
                    continue;
                };
                let (times_shared, has_term, has_stop) =
                    old.map_or((0, false, false), |it| (it.times_shared, it.has_term, it.has_stop));
                let is_early = old.map_or(!self.is_signalled, |it| it.is_early);
                let member = Member {
                    is_early,
                    row: row.clone(),
                    role,
                    seen_at: table.tick,
                    times_shared,
                    has_term,
                    has_stop,
                };
                self.members.insert(pid, member);
                has_grown = true;
            }
        }
        self.note(table);
    }

    fn note(&mut self, table: &Table) {
        for session in &mut self.sessions {
            let is_in = |it: &Member| {
                it.role.is_proven() && it.row.entry.session == session.marker.founder.pid
            };
            let is_held = self.members.values().any(is_in);
            if is_held {
                session.seen_at = Some(table.tick);
            }
            if is_held || session.unreused_until.is_some() {
                session.unreused_until = table.newest_pids.map(|(first, _)| first);
            }
        }
        let heirs = table.rows.iter().filter(|row| row.inherited.pane == Some(self.pane));
        self.outsiders =
            heirs.map(|row| row.process).filter(|it| !self.members.contains_key(&it.pid)).collect();
        if !self.is_signalled {
            let is_outside = |row: &&Observed| {
                !self.members.get(&row.process.pid).is_some_and(|it| it.role.is_proven())
            };
            let is_heir = |row: &Observed| {
                row.inherited.pane == Some(self.pane) || self.is_marked(row, table)
            };
            self.had_every_heir =
                table.is_whole && !table.rows.iter().filter(is_outside).any(is_heir);
        }
        self.read_at = Some(table.began);
    }

    /// Returns the role of a process that is not yet a proven member, or `None` if there is no
    /// evidence for it.
    fn judge(
        &self,
        row: &Observed,
        table: &Table,
        before: &BTreeMap<u32, Member>,
        was: Option<Role>,
    ) -> Option<Role> {
        let is_marked = self.is_marked(row, table);
        // A process that a spared daemon has started did not escape from the family.
        let has_left = self.is_signalled
            && self.had_every_heir
            && before.values().all(|it| it.times_shared == 0);
        let by_inheritance = if row.is_caller {
            Evidence::Nothing
        } else if is_marked && (has_left || self.reach == Reach::Daemons) {
            Evidence::Proof
        } else if !is_marked && self.may_have_left(row, table) {
            Evidence::Doubt
        } else {
            Evidence::Nothing
        };
        let by_sessions = self.sessions.iter().map(|it| self.by_session(it, row, table));
        let others = by_inheritance.max(self.by_parent(row, table, before));
        // The strongest evidence decides, so a doubt never outweighs a proof.
        match by_sessions.fold(others, Evidence::max) {
            Evidence::Proof => Some(first_role(row)),
            _ if row.is_caller => None,
            Evidence::Doubt => Some(Role::Unproven),
            _ if was == Some(Role::Unproven) && !self.has_session(row.entry.session) => was,
            Evidence::Nothing => is_marked.then_some(Role::Daemon),
        }
    }

    /// Whether the process may have escaped from the family since the first signal. It has appeared
    /// since then with the pane's environment variables, which all of a pane's occupants hand down,
    /// and neither a parent nor a marker tells which occupant it came from.
    fn may_have_left(&self, row: &Observed, table: &Table) -> bool {
        let is_heir = |row: &Observed| row.inherited.pane == Some(self.pane);
        let is_of_this_pane = |found| self.sessions.iter().any(|it| it.marker.shares_pane(found));
        self.is_signalled
            && is_heir(row)
            && !self.outsiders.contains(&row.process)
            && !row.inherited.marker.as_ref().is_some_and(is_of_this_pane)
            && !table.rows.iter().any(|it| it.process.pid == row.entry.parent && is_heir(it))
    }

    fn by_parent(&self, row: &Observed, table: &Table, before: &BTreeMap<u32, Member>) -> Evidence {
        let pid = row.entry.parent;
        let has_ended = |_: &&Member| table.rows.iter().all(|other| other.process.pid != pid);
        let now = self.members.get(&pid);
        let Some(parent) = now.or_else(|| before.get(&pid).filter(has_ended)) else {
            return Evidence::Nothing;
        };
        let is_older = row.entry.surely_started_before(parent.row.process.birth.ticks);
        let has_run_since = (now.is_some() && parent.row.has_outlasted)
            || row.entry.surely_started_before(parent.seen_at);
        if is_older || parent.role == Role::Daemon {
            return Evidence::Nothing;
        }
        Evidence::proof_if(has_run_since && parent.role.is_proven())
    }

    fn by_session(&self, session: &Session, row: &Observed, table: &Table) -> Evidence {
        let id = session.id();
        if row.entry.session != id || row.entry.surely_started_before(session.born) {
            return Evidence::Nothing;
        }
        let is_member = |pid| self.members.get(&pid).is_some_and(|it| it.role.is_proven());
        if table.rows.iter().any(|leader| leader.process.pid == id && !is_member(id)) {
            return Evidence::Nothing;
        }
        let is_there =
            |it: &Member| it.role.is_proven() && it.row.entry.session == id && it.row.has_outlasted;
        if self.members().any(is_there)
            || session.seen_at.is_some_and(|at| row.entry.surely_started_before(at))
        {
            return Evidence::Proof;
        }
        match &row.inherited.marker {
            Some(found) if names(&session.marker, found, table) => Evidence::Proof,
            // A later occupant got the founder's pid.
            Some(found) if found.founder.pid == id => Evidence::Nothing,
            _ => Evidence::proof_if(
                session.unreused_until.is_some() && row.inherited.pane == Some(self.pane),
            ),
        }
    }

    fn is_marked(&self, row: &Observed, table: &Table) -> bool {
        let found = row.inherited.marker.as_ref();
        found.is_some_and(|found| self.sessions.iter().any(|it| names(&it.marker, found, table)))
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.values()
    }

    pub fn parent_of(&self, member: &Member) -> Option<&Member> {
        self.members.get(&member.row.entry.parent)
    }

    /// The pid of the pane's own process.
    pub fn leader(&self) -> Option<u32> {
        self.sessions.first().map(Session::id)
    }

    /// Whether `member` is the pane's own process, or the program that a pane's parent waits for.
    pub fn is_leader(&self, member: &Member) -> bool {
        let own = self.parent_of(member).filter(|it| it.row.is_pane_parent).unwrap_or(member);
        self.leader() == Some(own.row.process.pid)
    }

    pub fn has_session(&self, id: u32) -> bool {
        self.sessions.iter().any(|session| session.id() == id)
    }

    /// The members that a later reap may start from.
    pub fn proven(&self) -> Vec<Process> {
        let kept = self.members().filter(|it| it.role.is_proven() && it.role != Role::Caller);
        kept.map(|member| member.row.process).collect()
    }

    /// Returns the pids that were running in the last table, oldest first.
    pub fn remains(&self) -> Remains {
        let mut remains = Remains {
            survivors: self.hidden.iter().map(|it| it.pid).collect(),
            spared: Vec::new(),
        };
        let mut members: Vec<_> = self.members().collect();
        members.sort_by_key(|it| (it.row.process.birth.ticks, it.row.process.birth.unique));
        for Member { row, role, .. } in members {
            match role {
                Role::Caller => {}
                Role::Shared | Role::Daemon => remains.spared.push(row.process.pid),
                _ => remains.survivors.push(row.process.pid),
            }
        }
        remains
    }
}

/// Whether `found` is the marker `own`.
fn names(own: &Marker, found: &Marker, table: &Table) -> bool {
    own.matches(found, |pid, birth| {
        !table.rows.iter().any(|row| row.process.pid == pid && row.process.birth.is(birth))
    })
}

/// Returns the role of a proven member, before its sockets are taken into account.
fn first_role(row: &Observed) -> Role {
    match row {
        Observed { is_caller: true, .. } => Role::Caller,
        Observed { is_in_other_namespace: true, .. } => Role::Foreign,
        Observed { is_idle_shell: true, .. } | Observed { is_pane_parent: true, .. } => {
            Role::IdleShell
        }
        _ => Role::Ordinary,
    }
}
