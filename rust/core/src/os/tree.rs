//! Relations in the process table: the caller's ancestors, and a pane's descendants.

use std::io;

use super::entry::Entry;
use super::pid;
use super::platform::{self, inspect, table};

/// Returns the caller and its ancestors, nearest first. It stops at the first that started before
/// the tick `since`.
pub(crate) fn lineage(since: u64) -> io::Result<Vec<Entry>> {
    let (mut line, mut next) = (Vec::<Entry>::new(), std::process::id());
    while next != 0 && !line.iter().any(|entry| entry.pid == next) {
        let entry = match inspect(next) {
            Ok(Some((entry, _))) => entry,
            Err(error) if error.kind() != io::ErrorKind::PermissionDenied => return Err(error),
            // It has just ended, or it is another user's and hidden.
            _ => break,
        };
        line.push(entry);
        next = if entry.surely_started_before(since) { 0 } else { entry.parent };
    }
    Ok(line)
}

/// Returns the foreground processes among `pid` and its descendants. There are none if the
/// foreground cannot be determined.
pub(crate) fn foreground(pid: u32) -> io::Result<Vec<Entry>> {
    let Some((own, _)) = inspect(pid)? else { return Ok(Vec::new()) };
    let (mut session, mut next) = (vec![own], 0);
    while let Some(parent) = session.get(next) {
        let Some(pids) = platform::children(parent.pid) else {
            session = table(|other| pid::session(other) == Some(pid))?;
            break;
        };
        let found = pids.into_iter().filter_map(|child| Some(inspect(child).ok()??.0));
        session.extend(found.filter(|child| child.session == pid));
        next += 1;
    }
    session.retain(|entry| !entry.ended);
    if platform::shows_foreground() {
        session.retain(|entry| entry.foreground);
    } else if !(own.has_terminal && is_one_group(session.iter().map(|it| pid::group(it.pid)))) {
        session.clear();
    }
    Ok(session)
}

/// Whether the processes of a session are all in one group, which then has the foreground.
///
/// With several groups the foreground cannot be guessed, since a job may run in the background.
fn is_one_group(groups: impl Iterator<Item = Option<u32>>) -> bool {
    // A process that has just ended has no group.
    let mut groups = groups.flatten();
    groups.next().is_some_and(|first| groups.all(|group| group == first))
}

/// The pids of the children of `pid`, roughly from the oldest to the newest.
pub(crate) fn children(pid: u32) -> Vec<u32> {
    platform::children(pid).unwrap_or_else(|| {
        let all = table(|_| true).unwrap_or_default();
        all.iter().filter(|entry| entry.parent == pid).map(|entry| entry.pid).collect()
    })
}

/// Whether `parent` has a child that has yet to `exec`, and so may hold all of its descriptors.
///
/// `after` is a pid that was given out before any such child was born, if one is known.
pub(crate) fn has_fresh_fork(parent: u32, after: Option<u32>) -> bool {
    let is_fresh = |it: &Entry| it.parent == parent && !it.has_exec && !it.ended;
    let candidates = match after.zip(platform::newest_pid()) {
        Some((after, newest)) if (after..after + 256).contains(&newest) => {
            Vec::from_iter(after + 1..=newest)
        }
        Some((after, newest)) if after < newest => {
            children(parent).into_iter().filter(|pid| *pid > after).collect()
        }
        _ => children(parent),
    };
    let mut entries = candidates.into_iter().map(platform::entry);
    entries.any(|entry| entry.map_or(true, |it| it.as_ref().is_some_and(is_fresh)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_sessions_sole_group_is_sure_to_have_the_foreground() {
        for (groups, expected) in [
            (&[Some(5)][..], true),
            (&[Some(5), None, Some(5)], true),
            (&[Some(5), Some(8)], false),
            (&[None], false),
        ] {
            assert_eq!(super::is_one_group(groups.iter().copied()), expected, "{groups:?}");
        }
    }
}
