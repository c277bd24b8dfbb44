//! One reading of the process table, which all the families of a teardown share.

use std::cell::OnceCell;
use std::io;

use crate::identity::Marker;
use crate::os::{self, Entry, Process, Tree};
use crate::tmux::MARKER;

pub(crate) struct Census {
    pub(super) tree: Tree,
    /// The caller and its ancestors.
    callers: Vec<Entry>,
    marked: OnceCell<Vec<(Entry, Marker)>>,
}

impl Census {
    pub fn take() -> io::Result<Self> {
        Ok(Self { tree: Tree::read()?, callers: os::lineage(0)?, marked: OnceCell::new() })
    }

    /// For a look that signals nothing, and so need not set the caller apart.
    pub fn without_callers(self) -> Self {
        Self { callers: Vec::new(), ..self }
    }

    pub(super) fn is_caller(&self, pid: u32) -> bool {
        self.callers.iter().any(|caller| caller.pid == pid)
    }

    /// Every process that carries a marker. This reads all environments, so only `daemons` asks.
    pub(super) fn marked(&self) -> &[(Entry, Marker)] {
        self.marked.get_or_init(|| {
            let others = self.tree.entries().filter(|entry| !self.is_caller(entry.pid));
            others.filter_map(|entry| Some((*entry, marker_of(entry)?))).collect()
        })
    }
}

/// The process that `listed` described, as it is now, if it still runs.
pub(super) fn identify(listed: &Entry) -> io::Result<Option<(Entry, Process)>> {
    let is_listed = |now: &Entry| {
        now.ticks == listed.ticks && (now.parent == listed.parent || now.session == listed.session)
    };
    match os::inspect(listed.pid) {
        Ok(Some((entry, birth))) if !entry.ended && is_listed(&entry) => {
            Ok(Some((entry, Process { pid: entry.pid, birth })))
        }
        Err(error) if error.kind() != io::ErrorKind::PermissionDenied => Err(error),
        _ => Ok(None),
    }
}

pub(super) fn marker_of(listed: &Entry) -> Option<Marker> {
    let (_, process) = identify(listed).ok()??;
    Marker::parse(&process.variable(MARKER)?)
}
