//! Finds out which of a watcher's panes have had output.
//!
//! The kernel reports writes where it can. Each listing also has every pane's [`Pulse`]: a few
//! facts, such as the cursor's position, that change when the pane is written to.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use crate::identity::{Pane, Snapshot};
use crate::os::{Notice, Poller, WatchId, Writes};
use crate::output::pulse::Pulse;
use crate::tmux::PaneId;

/// The pause before the next listing when a pane floods, or when tmux may not have read a write
/// yet.
pub(super) const PAUSE: Duration = Duration::from_millis(25);
/// If a pane's history grows by more rows than this at once, tmux may still be reading the burst.
const BURST: u32 = 64;

/// When a watcher reports which panes have had output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Output is not reported.
    Never,
    /// Output is reported when the panes are listed for some other reason.
    AtRefresh,
    /// Output is reported as soon as the kernel notices it.
    AtOnce,
}

struct Watched {
    pid: u32,
    pulse: Pulse,
    watch: Option<WatchId>,
}

#[derive(Default)]
pub(super) struct Activity {
    writes: Option<Writes>,
    is_listening: bool,
    panes: HashMap<PaneId, Watched>,
    /// The panes whose writes the kernel has reported, and that tmux has not been asked about
    /// since.
    noticed: Vec<PaneId>,
    last_output: Option<Instant>,
    /// Whether to ignore the kernel's notices for [`PAUSE`], and then make a listing.
    needs_pause: bool,
}

impl Activity {
    pub fn new(output: Output) -> Option<Self> {
        let writes = (output == Output::AtOnce).then(Writes::new).and_then(Result::ok);
        (output != Output::Never).then(|| Self { writes, ..Self::default() })
    }

    /// Lets writes wake `poller` if `is_wanted` and no pause is needed, and otherwise stops them.
    ///
    /// Returns whether a request is due for a write that was reported earlier.
    pub fn listen(&mut self, poller: &Poller, is_wanted: bool) -> bool {
        let Some(writes) = &self.writes else { return false };
        match (self.is_listening, is_wanted && !self.needs_pause) {
            (false, true) => self.is_listening = poller.add(writes.as_fd()).is_ok(),
            (true, false) => (self.is_listening, ()) = (false, poller.remove(writes.as_fd())),
            _ => {}
        }
        self.is_listening && !self.noticed.is_empty()
    }

    /// Returns the panes that tmux should now be asked about, because they have been written to.
    pub fn noticed(&mut self) -> &[PaneId] {
        if !self.is_listening {
            return &[];
        }
        self.read_notices();
        &self.noticed
    }

    fn read_notices(&mut self) {
        let notices = self.writes.iter().flat_map(Writes::drain);
        let watches: HashSet<_> = notices
            .map(|notice| if let Notice::Wrote(id) = notice { Some(id) } else { None })
            .collect();
        if !watches.is_empty() {
            let has_written = |it: &Watched| watches.contains(&it.watch) || watches.contains(&None);
            self.noticed
                .extend(self.panes.iter().filter(|(_, it)| has_written(it)).map(|it| *it.0));
            self.noticed.sort_unstable_by_key(|id| id.0);
            self.noticed.dedup();
        }
    }

    /// Returns the panes whose writes the next request will cover. Call this just before each
    /// request.
    pub fn begin_request(&mut self) -> Vec<PaneId> {
        self.read_notices();
        self.needs_pause = false;
        std::mem::take(&mut self.noticed)
    }

    /// Removes the pulses from a listing's fields, and returns the panes that have had output.
    ///
    /// This also starts to watch the panes that are new, and forgets those that have gone.
    pub fn take_pulses(
        &mut self,
        listing: &mut Snapshot,
        noticed: &HashSet<PaneId>,
        has_notices: bool,
        is_first: bool,
    ) -> Vec<PaneId> {
        let (mut before, mut written) = (std::mem::take(&mut self.panes), Vec::new());
        for pane in &mut listing.panes {
            let (id, mut has_written) = (pane.row.id, noticed.contains(&pane.row.id));
            let known = before.remove(&id).filter(|it| it.pid == pane.row.pid || pane.is_dead());
            let known = known.unwrap_or_else(|| {
                let pulse = pulse_of(pane);
                let writes = self.writes.as_ref().filter(|_| has_notices && !pane.is_dead());
                let watch = writes.and_then(|writes| writes.watch(&pulse.terminal));
                // Output between the listing and the start of the watch gets no notice, so list
                // again.
                self.needs_pause |= watch.is_some();
                has_written = !is_first && !pulse.is_blank();
                Watched { pid: pane.row.pid, pulse, watch }
            });
            self.panes.insert(id, known);
            written.extend(self.take_pulse(pane, has_written).then_some(id));
        }
        written
    }

    /// Removes the pulse from a pane's fields, and returns whether the pane has had output.
    pub fn take_pulse(&mut self, pane: &mut Pane, has_written: bool) -> bool {
        let pulse = pulse_of(pane);
        pane.row.fields.pop();
        let Some(known) = self.panes.get_mut(&pane.row.id) else { return false };
        let before = std::mem::replace(&mut known.pulse, pulse);
        let has_moved = match known.watch {
            Some(_) => known.pulse.has_moved_from(&before),
            None => known.pulse.may_differ_from(&before),
        };
        self.needs_pause |=
            has_written && (!has_moved || known.pulse.history().abs_diff(before.history()) > BURST);
        has_written || has_moved
    }

    /// Returns whether a listing should follow after [`PAUSE`]. Call this after each request.
    pub fn needs_pause_after(&mut self, has_found_output: bool) -> bool {
        if has_found_output {
            let before = self.last_output.replace(Instant::now());
            let is_flood = before.is_some_and(|before| before.elapsed() < PAUSE / 5);
            self.needs_pause |= is_flood && self.writes.is_some();
        }
        self.needs_pause
    }
}

fn pulse_of(pane: &Pane) -> Pulse {
    pane.row.fields.last().and_then(|text| Pulse::parse(text)).unwrap_or_default()
}
