//! The permit: the only way to signal a process.
//!
//! The system calls are private to this module. They take an [`Order`], which only a [`Permit`] can
//! make. A permit in turn needs evidence from tmux: a confirmation, or a proof that the occupant
//! has left its pane.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;

use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};

use crate::family::{Family, Member};
use crate::os::Process;
use crate::proof::{Change, Confirmation, Error, Proof};

/// Evidence that an occupant has no pane any more, and so can never be claimed.
pub(crate) struct Departure(());

impl Departure {
    /// Returns the evidence, if the error from binding a pin shows that the occupant has left.
    pub fn shown_by(error: &Error) -> Option<Self> {
        let Error::Unproven(_, proof) = error else { return None };
        matches!(**proof, Proof::Gone(_) | Proof::Changed(Change::Identity, _)).then_some(Self(()))
    }
}

/// The right to signal one family, whose kill is committed.
pub(crate) struct Permit {
    issued: Instant,
}

impl Permit {
    /// Issues a permit because tmux has checked the occupant, its owner and its witnesses. A kill
    /// has also condemned the occupant in the same step.
    pub fn for_confirmed(_: Confirmation) -> Self {
        Self { issued: Instant::now() }
    }

    /// Issues a permit for an occupant that has no pane to condemn. The caller must just have
    /// checked the kill's other conditions.
    pub fn for_departed(_: Departure) -> Self {
        Self { issued: Instant::now() }
    }

    #[cfg(test)]
    pub fn simulated(issued: Instant) -> Self {
        Self { issued }
    }

    /// Returns orders for the members that are `wanted` and may be signalled. There are none unless
    /// the family's last table was begun after the commit.
    pub fn orders(
        &self,
        family: &mut Family,
        signal: Signal,
        wanted: impl Fn(&Family, &Member) -> bool,
    ) -> Vec<Order> {
        let is_fresh = family.read_at.is_some_and(|at| at >= self.issued);
        let chosen = family
            .members()
            .filter(|it| is_fresh && it.role.may_be_signalled() && wanted(family, it));
        let orders: Vec<_> = chosen.map(|it| Order { process: it.row.process, signal }).collect();
        for order in &orders {
            family.members.entry(order.process.pid).and_modify(|member| {
                member.has_term |= signal == Signal::TERM;
                member.has_stop |= signal == Signal::STOP || signal == Signal::KILL;
            });
        }
        family.is_signalled |= !orders.is_empty();
        orders
    }
}

/// One signal for one process. It cannot reach a later process with the same pid.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Order {
    process: Process,
    signal: Signal,
}

impl Order {
    #[cfg(test)]
    pub fn parts(&self) -> (Process, Signal) {
        (self.process, self.signal)
    }

    pub fn is_stop(&self) -> bool {
        self.signal == Signal::STOP
    }

    /// Sends the signal. A failure is not returned, since the process is then reported as a
    /// survivor.
    pub fn send(self) {
        let send = |signal| {
            // If the system has no process handles, check the identity just before a plain `kill`.
            if matches!(platform::send(self.process, signal), Ok(false))
                && self.process.surely_runs()
            {
                _ = Pid::from_raw(self.process.pid.cast_signed())
                    .map(|pid| kill_process(pid, signal));
            }
        };
        send(self.signal);
        // A stopped process would never run its handler.
        if self.signal == Signal::TERM {
            send(Signal::CONT);
        }
    }
}
