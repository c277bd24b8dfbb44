//! Which processes are an occupant's. Each member has one of five proofs:
//!
//! 1. It is a founder, or was stored as a member, by its pid and birth.
//! 2. Its parent is a member that still ran after the table was read.
//! 3. It was in a founder's session while a member was, since an id is not reused while it is held.
//! 4. It is in a founder's session, and carries that founder's marker.
//! 5. It carries a founder's marker, and the caller asked for daemons.

use std::io;

use foldhash::HashSet;

use super::census::{Census, identify, marker_of};
use super::kin::descendants;
use super::member::{Member, Role};
use crate::fault::Fault;
use crate::identity::{Founder, Marker, Server, Visible};
use crate::os::{self, Entry, Process};
use crate::tmux::PaneId;

/// How much a kill ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reach {
    /// The pane alone, whose processes get tmux's hang-up.
    #[default]
    Pane,
    /// Its family too.
    Family,
    /// Also the full daemons that carry its marker.
    Daemons,
}

impl Reach {
    /// From the API's two flags. Refuses daemons without a reap.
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
    /// These should have ended, or may be the occupant's.
    pub survivors: Vec<u32>,
    /// Others need these.
    pub spared: Vec<u32>,
}

/// One founder's session.
struct Line {
    marker: Marker,
    /// No member is older.
    born: u64,
    /// A member was in the session when it was last looked at.
    is_held: bool,
    /// The last tick at which the id cannot have been anyone else's.
    held_until: Option<u64>,
}

impl Line {
    fn session(&self) -> u32 {
        self.marker.founder.pid
    }

    fn is_marked_by(&self, found: &Marker) -> bool {
        self.marker.matches(found, |pid, birth| Process { pid, birth }.has_ended())
    }
}

/// The processes of one occupant, and of those that it replaced.
pub(crate) struct Family {
    /// The occupant's own comes first.
    lines: Vec<Line>,
    reach: Reach,
    /// Known by pid and birth, and not yet looked for.
    seeds: Vec<Process>,
    pub members: Vec<Member>,
    known: HashSet<Process>,
    /// Every member had ended before a reading of the table that found no more.
    is_complete: bool,
    had_ended: bool,
}

impl Family {
    /// Only a visible server's panes have families. Looks at nothing yet.
    pub fn new(
        (server, visible): (&Server, Visible),
        id: PaneId,
        founders: &[Founder],
        stored: impl Iterator<Item = Process>,
        reach: Reach,
    ) -> Self {
        let line = |&founder: &Founder| Line {
            marker: Marker::new(server, id, founder),
            born: founder.birth.unwrap_or(visible.own.birth).ticks,
            is_held: false,
            held_until: None,
        };
        let own = founders.iter().filter_map(|it| Some(visible.child(it.pid, it.birth?)));
        Self {
            lines: founders.iter().map(line).collect(),
            reach,
            seeds: own.chain(stored).collect(),
            members: Vec::new(),
            known: HashSet::default(),
            is_complete: false,
            had_ended: false,
        }
    }

    /// The pid of the pane's own process.
    pub fn leader(&self) -> Option<u32> {
        self.lines.first().map(Line::session)
    }

    pub(super) fn has_session(&self, id: u32) -> bool {
        self.lines.iter().any(|line| line.session() == id)
    }

    /// Call this just before a census. False if that could find nobody new.
    pub fn prepare_for_census(&mut self) -> bool {
        self.note_sessions();
        self.had_ended = self.seeds.is_empty() && !self.any_runs(|role| role != Role::Shared);
        !self.is_complete
    }

    /// Adds the members that `census` shows; true if there were any.
    pub fn gather(&mut self, census: &Census) -> io::Result<bool> {
        self.members.retain(|member| member.role != Role::Unproven);
        let before = self.members.len();
        for seed in std::mem::take(&mut self.seeds) {
            let found =
                os::inspect(seed.pid)?.filter(|(it, born)| !it.ended && born.is(seed.birth));
            if let Some((entry, birth)) = found {
                self.add(entry, Process { birth, ..seed }, census);
            }
        }
        let mut doubtful = Vec::new();
        for index in 0..self.lines.len() {
            doubtful.extend(self.gather_session(index, census)?);
        }
        if self.reach == Reach::Daemons {
            for (entry, marker) in census.marked() {
                if self.lines.iter().any(|line| line.is_marked_by(marker)) {
                    self.admit(entry, census)?;
                }
            }
        }
        self.gather_descendants(census)?;

        let has_found = self.members.len() > before;
        for listed in doubtful.iter().filter(|entry| !census.is_caller(entry.pid)) {
            let found = identify(listed)?.filter(|(_, process)| !self.known.contains(process));
            self.members.extend(found.map(|(entry, it)| Member::new(entry, it, Role::Unproven)));
        }
        self.is_complete = self.had_ended && self.members.len() == before;
        Ok(has_found)
    }

    /// Admits what is proven to be in one founder's session, and returns the rest of it.
    fn gather_session(&mut self, index: usize, census: &Census) -> io::Result<Vec<Entry>> {
        let (id, born) = (self.lines[index].session(), self.lines[index].born);
        let session = census.tree.session(id);
        // The id is a stranger's if the stranger that leads the session is there. A leader that has
        // ended since the census may have been ours.
        let leader = session.iter().find(|entry| entry.pid == id).map(identify).transpose()?;
        if leader.flatten().is_some_and(|(_, leader)| !self.known.contains(&leader)) {
            return Ok(Vec::new());
        }
        self.note_sessions();
        let mut doubtful = Vec::new();
        for entry in session.iter().filter(|entry| !entry.surely_started_before(born)) {
            if !self.was_held(index, entry) {
                match marker_of(entry) {
                    Some(found) if self.lines[index].is_marked_by(&found) => {
                        self.admit(entry, census)?;
                        self.note_sessions();
                    }
                    Some(found) if found.founder.pid == id => continue,
                    _ => {}
                }
            }
            doubtful.push(*entry);
        }
        let (proven, doubtful): (Vec<_>, _) =
            doubtful.into_iter().partition(|entry| self.was_held(index, entry));
        proven.iter().try_for_each(|entry| self.admit(entry, census).map(drop))?;
        Ok(doubtful)
    }

    fn was_held(&self, line: usize, entry: &Entry) -> bool {
        self.lines[line].held_until.is_some_and(|tick| entry.surely_started_before(tick + 1))
    }

    fn gather_descendants(&mut self, census: &Census) -> io::Result<()> {
        let mut roots = Vec::new();
        for member in self.members.iter_mut().filter(|member| member.role != Role::Shared) {
            let Process { pid, birth } = member.process;
            if census.tree.children(pid, birth.ticks).next().is_some() && member.runs() {
                roots.push((pid, birth.ticks));
            }
        }
        let mut parents: HashSet<u32> = roots.iter().map(|root| root.0).collect();
        for child in descendants(&census.tree, &roots) {
            if parents.contains(&child.parent) && self.admit(&child, census)? {
                parents.insert(child.pid);
            }
        }
        Ok(())
    }

    /// False if it has ended since it was listed.
    fn admit(&mut self, listed: &Entry, census: &Census) -> io::Result<bool> {
        Ok(identify(listed)?.map(|(entry, process)| self.add(entry, process, census)).is_some())
    }

    fn add(&mut self, entry: Entry, process: Process, census: &Census) {
        if self.known.insert(process) {
            let is_caller = census.is_caller(entry.pid);
            let role = if is_caller { Role::Caller } else { Member::first_role(&entry) };
            self.members.push(Member::new(entry, process, role));
        }
    }

    /// Notes the time while a member is in a session, and once more when the last has left it.
    pub(super) fn note_sessions(&mut self) {
        for line in &mut self.lines {
            let id = line.session();
            let is_held = self.members.iter_mut().any(|member| {
                member.role != Role::Unproven
                    && member.ran()
                    && os::session(member.process.pid).is_none_or(|session| session == id)
                    && member.runs()
                    && member.entry.session == id
            });
            if std::mem::replace(&mut line.is_held, is_held) || is_held {
                line.held_until = Some(os::now());
            }
        }
    }

    pub fn any_runs(&mut self, wanted: impl Fn(Role) -> bool) -> bool {
        self.members.iter_mut().any(|member| wanted(member.role) && member.runs())
    }

    /// The members that a later reap may start from.
    pub fn proven(&self) -> Vec<Process> {
        let is_kept = |role| !matches!(role, Role::Unproven | Role::Caller);
        self.members.iter().filter(|it| is_kept(it.role)).map(|it| it.process).collect()
    }

    pub fn remains(&mut self) -> Remains {
        let mut remains = Remains::default();
        for member in self.members.iter_mut().filter(|member| member.role != Role::Caller) {
            let is_spared = member.role == Role::Shared;
            let list = if is_spared { &mut remains.spared } else { &mut remains.survivors };
            list.extend(member.runs().then_some(member.process.pid));
        }
        remains
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use super::*;
    use crate::os::Realm;

    #[test]
    #[allow(unsafe_code, reason = "the standard library cannot start a session")]
    fn a_leader_that_ends_after_the_census_is_not_taken_for_a_stranger() {
        let mut command = Command::new("sh");
        command.args(["-c", "exec 3<&0; read line <&3 & echo $!; wait"]);
        // SAFETY: setsid is safe after a fork.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        let mut leader = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (_input, output) = (leader.stdin.take(), leader.stdout.take().unwrap());
        let helper: u32 = BufReader::new(output).lines().next().unwrap().unwrap().parse().unwrap();

        let (own, birth) = (Process::current().unwrap(), Process::at(leader.id()).unwrap());
        let server = Server {
            realm: Realm::here(),
            pid: own.pid,
            started: 0,
            socket: 0,
            birth: Some(own.birth),
        };
        let founders = [Founder { pid: leader.id(), birth: birth.map(|it| it.birth) }];
        let stored = std::iter::empty();
        let mut family =
            Family::new((&server, Visible { own }), PaneId(1), &founders, stored, Reach::Family);
        let census = Census::take().unwrap();
        leader.kill().and_then(|()| leader.wait()).unwrap();
        family.gather(&census).unwrap();
        assert_eq!(family.remains().survivors, [helper]);
    }
}
