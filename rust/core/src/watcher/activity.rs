//! Which of a watcher's panes have had output since its last sync.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::identity::Pane;
use crate::os::{Notice, WatchId, Writes};
use crate::output::pulse::Pulse;
use crate::tmux::PaneId;

/// The least time between syncs for a pane that floods, and the time until a burst has been read.
pub(super) const PAUSE: Duration = Duration::from_millis(25);
/// After this many rows at once, tmux may not have read them all.
const BURST: u32 = 64;

struct Watched {
    pid: u32,
    pulse: Pulse,
    watch: Option<WatchId>,
    has_written: bool,
}

pub(super) struct Activity {
    pub writes: Option<Writes>,
    panes: HashMap<PaneId, Watched>,
    last_output: Option<Instant>,
    /// A listing should follow after [`PAUSE`], and notices should wait until then.
    pub needs_pause: bool,
}

impl Activity {
    /// Unless `is_prompt`, output is found only by the listings that are made anyway.
    pub fn new(is_prompt: bool) -> Self {
        let writes = is_prompt.then(Writes::new).and_then(Result::ok);
        Self { writes, panes: HashMap::default(), last_output: None, needs_pause: false }
    }

    /// The panes that the kernel has reported, and that no event has told of yet.
    pub fn noticed(&mut self) -> Vec<PaneId> {
        let notices = self.writes.iter().flat_map(Writes::drain);
        let watches: foldhash::HashSet<_> = notices
            .map(|notice| if let Notice::Wrote(id) = notice { Some(id) } else { None })
            .collect();
        let mut ids = Vec::new();
        for (id, known) in &mut self.panes {
            known.has_written |= watches.contains(&known.watch) || watches.contains(&None);
            ids.extend(known.has_written.then_some(*id));
        }
        self.needs_pause = false;
        ids
    }

    /// Starts to watch the panes that are new, and forgets those that have gone. True if a watch
    /// began, so that output between it and the listing was missed.
    pub fn follow(&mut self, panes: &[Pane], has_notices: bool, is_first: bool) -> bool {
        let (mut before, mut has_begun) = (std::mem::take(&mut self.panes), false);
        for pane in panes {
            let known =
                before.remove(&pane.row.id).filter(|it| it.pid == pane.row.pid || pane.is_dead());
            let known = known.unwrap_or_else(|| {
                let pulse = pulse_of(pane);
                let writes = self.writes.as_ref().filter(|_| has_notices && !pane.is_dead());
                let watch = writes.and_then(|writes| writes.watch(&pulse.terminal));
                has_begun |= watch.is_some();
                Watched {
                    pid: pane.row.pid,
                    has_written: !is_first && !pulse.is_blank(),
                    pulse,
                    watch,
                }
            });
            self.panes.insert(pane.row.id, known);
        }
        has_begun
    }

    /// Takes the pulse out of a pane's fields, and says whether the pane has had output.
    pub fn take(&mut self, pane: &mut Pane) -> bool {
        let pulse = pulse_of(pane);
        pane.row.fields.pop();
        let Some(known) = self.panes.get_mut(&pane.row.id) else { return false };
        let before = std::mem::replace(&mut known.pulse, pulse);
        let has_moved = match known.watch {
            Some(_) => known.pulse.has_moved_from(&before),
            None => known.pulse.may_differ_from(&before),
        };
        let has_written = std::mem::take(&mut known.has_written);
        self.needs_pause |=
            has_written && (!has_moved || known.pulse.history().abs_diff(before.history()) > BURST);
        has_written || has_moved
    }

    /// Whether a listing could find output although the server has not run.
    pub fn is_undecided(&self) -> bool {
        self.needs_pause || self.panes.values().any(|it| it.watch.is_none() && it.pulse.is_fresh)
    }

    /// Call this after a sync that found output.
    pub fn count_output(&mut self) {
        let before = self.last_output.replace(Instant::now());
        let is_flood = before.is_some_and(|before| before.elapsed() < PAUSE / 5);
        self.needs_pause |= is_flood && self.writes.is_some();
    }
}

fn pulse_of(pane: &Pane) -> Pulse {
    pane.row.fields.last().and_then(|text| Pulse::parse(text)).unwrap_or_default()
}
