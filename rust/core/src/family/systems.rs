//! Readings of process tables that lack some of what Linux shows. The founder is that of `cases`.

use std::io;
use std::time::Instant;

use super::cases::{row, unread};
use super::table::Observed;
use super::{InheritedVariables, Kernel, Reach, Reader, Search};
use crate::os::{Birth, Entry, Process, Sockets};

/// A table that does not change, and has no serial numbers and no newest pid.
struct Still(Vec<Observed>);

impl Still {
    fn find(&self, pid: u32) -> Option<&Observed> {
        self.0.iter().find(|it| it.process.pid == pid)
    }
}

impl Kernel for Still {
    fn now(&mut self) -> (Instant, u64) {
        (Instant::now(), 1000)
    }

    fn newest_pid(&mut self) -> Option<u32> {
        None
    }

    fn list(&mut self) -> io::Result<Vec<(u32, u64)>> {
        Ok(self.0.iter().map(|it| (it.process.pid, 0)).collect())
    }

    fn has_session(&mut self, _: u32) -> bool {
        true
    }

    fn entry(&mut self, pid: u32) -> io::Result<Option<Entry>> {
        Ok(self.find(pid).map(|it| it.entry))
    }

    fn inspect(&mut self, pid: u32) -> io::Result<Option<(Entry, Birth)>> {
        Ok(self.find(pid).map(|it| (it.entry, it.process.birth)))
    }

    fn inherited(&mut self, pid: u32) -> Option<InheritedVariables> {
        self.find(pid).map(|it| it.inherited.clone())
    }

    fn sockets(&mut self, _: u32) -> Option<Sockets> {
        Some(Sockets::default())
    }

    fn is_in_other_namespace(&mut self, _: u32) -> bool {
        false
    }

    fn is_interactive_shell(&mut self, _: u32) -> bool {
        false
    }

    fn runs_in(&mut self, process: Process, _: u32) -> bool {
        self.find(process.pid).is_some()
    }

    fn callers(&mut self) -> io::Result<Vec<u32>> {
        Ok(Vec::new())
    }
}

#[test]
fn a_reading_is_whole_and_has_each_orphan_whatever_the_system_hides() {
    for (processes, expected) in [
        ("1 0 1 1, 10 2 10 100, 11 1 11 150 marked", &[10, 11][..]),
        // A start time of 0 is hidden, as another user's is on macOS.
        ("1 0 1 0, 10 2 10 100, 11 1 11 150 marked", &[10, 11]),
        ("1 0 1 0, 10 2 10 100, 11 1 11 150 heir, 12 11 11 160", &[10, 11, 12]),
        ("1 0 1 0, 10 2 10 100, 11 1 11 150, 12 1 12 0", &[10]),
        ("1 0 1 1, 10 2 10 100, 11 10 10 150 zombie, 12 1 12 50 zombie", &[10]),
    ] {
        let observe = |text: &str| {
            let mut observed = row(text);
            observed.entry.ended = text.ends_with("zombie");
            observed
        };
        let mut search = Search::default();
        unread(10, Reach::Family).widen(&mut search);
        let kernel = Still(processes.split(", ").map(observe).collect());
        let table = Reader::new(kernel).read(&search).unwrap();
        let mut pids = Vec::from_iter(table.rows.iter().map(|it| it.process.pid));
        pids.sort_unstable();
        assert_eq!((table.is_whole, &pids[..]), (true, expected), "{processes}");
    }
}
