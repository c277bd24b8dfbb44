//! Proofs, and the rules that decide them.

use crate::fault::{Result, Unavailable, Why};
use crate::identity::{Occupant, Pane, Pin, Server};
use crate::os::Birth;
use crate::tmux::rows::{Row, State};

/// What is true of a pin now.
#[derive(Clone, Debug)]
pub enum Proof {
    /// The pinned occupant runs in its pane.
    Live(Pane),
    /// There is positive evidence that the pinned occupant no longer runs in its pane.
    Gone(Gone),
    /// The pane has another process or another owner now.
    Changed(Change, Pane),
    /// Nothing is known.
    Unavailable(Unavailable),
}

/// The evidence that an occupant is gone.
#[derive(Clone, Debug)]
pub enum Gone {
    /// The right server has no such pane.
    Absent,
    /// The process has ended, and tmux still shows its pane.
    Dead(Pane),
    /// The pinned server's process has ended.
    ServerExited,
}

/// What differs from the pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Another process occupies the pane.
    Identity,
    /// The same process has another owner.
    Owner,
}

impl Proof {
    /// `live`, `gone`, `changed` or `unavailable`.
    pub fn status(&self) -> &'static str {
        match self {
            Self::Live(_) => "live",
            Self::Gone(_) => "gone",
            Self::Changed(..) => "changed",
            Self::Unavailable(_) => "unavailable",
        }
    }

    /// Returns the stable code for why the pin is not live.
    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::Live(_) => None,
            Self::Gone(gone) => Some(gone.code()),
            Self::Changed(change, _) => Some(change.code()),
            Self::Unavailable(unavailable) => Some(unavailable.why.code()),
        }
    }

    /// The pane that has the pin's id now, if one was seen.
    pub fn pane(&self) -> Option<&Pane> {
        match self {
            Self::Live(pane) | Self::Gone(Gone::Dead(pane)) | Self::Changed(_, pane) => Some(pane),
            Self::Gone(_) | Self::Unavailable(_) => None,
        }
    }
}

impl Gone {
    /// Returns [`Gone::Dead`] if `pane` is dead. The pane must already be known to be the pin's.
    pub(crate) fn of(pane: Pane) -> Option<Self> {
        pane.is_dead().then_some(Self::Dead(pane))
    }

    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Dead(_) => "dead",
            Self::ServerExited => "server_exited",
        }
    }
}

impl Change {
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Identity => "identity_changed",
            Self::Owner => "owner_changed",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Live,
    Dead,
    Changed(Change),
    /// The row may be older than the process's end, and the pane respawned since.
    AskAgain,
    Unknown,
}

/// Judges a pane of the pin's own server. If several things have changed, the verdict is the first
/// of these: another process, another owner, an exit.
///
/// `ended_first` says that the row's process was seen to have ended before the row was requested.
fn verdict(pin: &Pin, row: &Row, occupant: Occupant, ended_first: bool) -> Verdict {
    let is_another_process = match (pin.seal, occupant) {
        (Some(seal), Occupant::Running(birth)) if seal.server.visible().is_some() => {
            !seal.birth.is_some_and(|pinned| pinned.is(birth))
        }
        _ => false,
    };
    if is_another_process || pin.pid.is_some_and(|pid| pid != i64::from(row.pid)) {
        return Verdict::Changed(Change::Identity);
    }
    if (pin.seal.is_some() || pin.owner.is_some()) && pin.owner != row.owner {
        return Verdict::Changed(Change::Owner);
    }
    match (occupant, row.state) {
        (_, State::Ended(_)) => Verdict::Dead,
        (Occupant::Running(_), _) | (Occupant::Unseen, State::Open) => Verdict::Live,
        (Occupant::Unseen, State::Closed) => Verdict::Unknown,
        (Occupant::Ended(_), _) if ended_first => Verdict::Dead,
        (Occupant::Ended(_), _) => Verdict::AskAgain,
    }
}

/// Returns the proof that follows from `server`'s answer, or `None` if it must be asked again.
pub(crate) fn judge(
    pin: &Pin,
    server: &Server,
    pane: Option<Pane>,
    ended_first: bool,
) -> Result<Option<Proof>> {
    require_server(pin, server)?;
    let Some(mut pane) = pane else { return Ok(Some(Proof::Gone(Gone::Absent))) };
    if pane.row.forgot_pid {
        // A dead pane cannot hold a process that still runs, whatever its tag says.
        if pane.is_dead() && pin.process().is_some_and(|own| own.surely_runs()) {
            (pane.row.pid, pane.row.owner, pane.row.key) = (0, None, None);
        } else if pane.row.pid == 0 {
            pane.row.pid = pin.kernel_pid().unwrap_or(0);
        }
    }
    let occupant = match pin.process() {
        Some(pinned) if pinned.pid == pane.row.pid && !pane.is_dead() && pinned.is_running()? => {
            Occupant::Running(pinned.birth)
        }
        _ => pane.occupant()?,
    };
    conclude(pin, pane, occupant, ended_first)
}

/// Judges a pane whose process is known to run, without reading the process table.
pub(crate) fn judge_running(pin: &Pin, pane: &Pane, birth: Birth) -> Result<Option<Proof>> {
    require_server(pin, &pane.origin.server)?;
    conclude(pin, pane.clone(), Occupant::Running(birth), false)
}

fn require_server(pin: &Pin, server: &Server) -> Result<()> {
    if pin.seal.is_some_and(|seal| !seal.server.is(server)) {
        return Err(Why::other_server().into());
    }
    Ok(())
}

fn conclude(
    pin: &Pin,
    mut pane: Pane,
    occupant: Occupant,
    ended_first: bool,
) -> Result<Option<Proof>> {
    let verdict = verdict(pin, &pane.row, occupant, ended_first);
    let is_decided = matches!(verdict, Verdict::Dead | Verdict::Changed(_));
    if is_decided || matches!(occupant, Occupant::Running(_)) {
        pane.learn(occupant);
    }
    Ok(Some(match verdict {
        Verdict::Live => Proof::Live(pane),
        Verdict::Dead => Proof::Gone(Gone::Dead(pane)),
        Verdict::Changed(change) => Proof::Changed(change, pane),
        Verdict::AskAgain => return Ok(None),
        Verdict::Unknown => {
            let detail = "the pane's terminal is closed, and its process cannot be seen from here";
            return Err(Why::QueryFailed.because(detail).into());
        }
    }))
}

/// Returns the proof for a query that got no answer. That is `Unavailable`, unless the pinned
/// server is proven to have ended.
pub(super) fn judge_no_answer(pin: &Pin, cause: Unavailable) -> Proof {
    match pin.seal {
        Some(seal) if seal.server.has_ended() => Proof::Gone(Gone::ServerExited),
        _ => Proof::Unavailable(cause),
    }
}

#[cfg(test)]
mod tests {
    use super::{Change::*, Occupant::*, Verdict::*, *};
    use crate::identity::Seal;
    use crate::os::{Exit, Realm};
    use crate::tmux::PaneId;

    #[test]
    fn identity_comes_before_owner_and_both_before_death() {
        let (ours, twin) = (Birth { ticks: 5, unique: 1 }, Birth { ticks: 5, unique: 2 });
        let server =
            Server { realm: Realm::here(), pid: 1, started: 1, socket: 1, birth: Some(ours) };
        let bare = Pin { pane_id: "%3".into(), ..Pin::default() };
        let owned = Pin { owner: Some("a".into()), ..bare.clone() };
        let sealed =
            |birth| Pin { pid: Some(7), seal: Some(Seal { server, birth }), ..bare.clone() };
        let (full, of_the_dead) = (sealed(Some(ours)), sealed(None));
        // A birth that was read on another host cannot be compared with one that is read here.
        let far = Server { realm: Realm::UNKNOWN, ..server };
        let from_afar = Pin { seal: Some(Seal { server: far, birth: Some(ours) }), ..full.clone() };
        let (open, closed, ended) = (State::Open, State::Closed, State::Ended(Exit::Status(7)));

        for (pin, pid, owner, state, occupant, ended_first, expected) in [
            (&full, 7, None, open, Running(ours), false, Live),
            (&full, 7, None, closed, Running(ours), false, Live),
            (&full, 7, None, open, Running(twin), false, Changed(Identity)),
            (&full, 8, Some("a"), ended, Ended(Exit::Unknown), false, Changed(Identity)),
            (&full, 7, Some("a"), ended, Ended(Exit::Unknown), false, Changed(Owner)),
            (&full, 7, None, ended, Ended(Exit::Unknown), false, Dead),
            (&full, 7, None, open, Ended(Exit::Unknown), false, AskAgain),
            (&full, 7, None, open, Ended(Exit::Unknown), true, Dead),
            (&of_the_dead, 7, None, open, Running(ours), false, Changed(Identity)),
            (&from_afar, 7, None, open, Running(twin), false, Live),
            (&bare, 8, Some("a"), open, Running(twin), false, Live),
            (&bare, 8, None, open, Unseen, false, Live),
            (&bare, 8, None, closed, Unseen, false, Unknown),
            (&owned, 8, Some("a"), open, Running(twin), false, Live),
            (&owned, 8, None, open, Running(twin), false, Changed(Owner)),
        ] {
            let owner = owner.map(String::from);
            let row = Row {
                id: PaneId(3),
                pid,
                forgot_pid: false,
                state,
                session: 0,
                window: 0,
                owner,
                key: None,
                fields: vec![],
            };
            assert_eq!(verdict(pin, &row, occupant, ended_first), expected, "{pin} {row:?}");
        }
    }
}
