//! The row filter: a cheap test of whether a pane that keeps printing is worth a capture.
//!
//! A spinner writes many times a second, and a capture for each write would be wasteful. So the hub
//! reads the screens of all such panes in one request, which is called a sample, and each wait's
//! filter searches only the rows that are new.
//!
//! A filter decides only when a wait captures, and never what the wait finds. It can miss a match,
//! such as one that spans an old row and a new one. The hub's periodic check then wakes the wait.

use std::sync::Arc;

use foldhash::HashMap;

use crate::output::screen::short_digest;
use crate::proof::Client;
use crate::tmux::rows::Scope;
use crate::tmux::{Command, PaneId};

/// The number of panes that one request can sample.
const PANES_PER_REQUEST: usize = 100;

/// Returns whether some new rows may hold what a wait is for. It is called on the hub's thread.
pub type Matcher = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// One wait's matcher, with a digest of each row of the last screen that it has searched.
#[derive(Clone)]
pub(super) struct RowFilter {
    matcher: Matcher,
    rows: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SampleResult {
    Unchanged,
    NoMatch,
    MayMatch,
}

impl RowFilter {
    pub fn new(matcher: Matcher, screen: &[u8]) -> Self {
        Self { matcher, rows: rows(screen).map(short_digest).collect() }
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    /// Searches the rows of `screen` that were not on the previous screen.
    ///
    /// A second copy of an old row counts as new. If most rows are new, a match may have scrolled
    /// off the screen unseen, so the result is `MayMatch` without a search.
    pub fn search(&mut self, screen: &[u8]) -> SampleResult {
        let mut old = std::mem::replace(&mut self.rows, rows(screen).map(short_digest).collect());
        if old == self.rows {
            return SampleResult::Unchanged;
        }
        let mut new = Vec::new();
        for (row, digest) in rows(screen).zip(&self.rows) {
            match old.iter().position(|it| it == digest) {
                Some(at) => drop(old.swap_remove(at)),
                None => new.push(row),
            }
        }
        let may_have_scrolled_past = 2 * new.len() > self.rows.len();
        match may_have_scrolled_past || (self.matcher)(&possible_forms(&new)) {
            true => SampleResult::MayMatch,
            false => SampleResult::NoMatch,
        }
    }
}

/// Returns a text with every form that `rows` could take in a real capture:
///
/// - without their trailing spaces, as ordinary lines;
/// - with all those spaces, or with one, as a prompt has before the cursor;
/// - each joined to the next row, as a wrapped line.
fn possible_forms(rows: &[&[u8]]) -> Vec<u8> {
    let trimmed = rows.iter().flat_map(|row| [row.trim_ascii_end(), b"\n"]);
    let whole = rows.iter().flat_map(|row| [row, &b"\n"[..]]);
    let spaced = rows.iter().flat_map(|row| [row.trim_ascii_end(), b" \n"]);
    let wrapped = rows.windows(2).flat_map(|pair| [pair[0], pair[1].trim_ascii_end(), b"\n"]);
    trimmed.chain(whole).chain(spaced).chain(wrapped).collect::<Vec<_>>().concat()
}

fn rows(screen: &[u8]) -> impl Iterator<Item = &[u8]> {
    screen.split_inclusive(|&byte| byte == b'\n').map(|row| row.strip_suffix(b"\n").unwrap_or(row))
}

/// Reads the screens of the panes whose heights are given, in one request for each hundred panes.
///
/// No pin is proven. A marker between two screens would cost tmux memory, so the reply is split by
/// the heights. If the rows do not add up, or a pane is missing, that request gives no screens.
pub(super) fn sample(
    client: &Client,
    heights: &HashMap<PaneId, usize>,
) -> HashMap<PaneId, Vec<u8>> {
    let (mut screens, panes) = (HashMap::default(), Vec::from_iter(heights));
    for panes in panes.chunks(PANES_PER_REQUEST) {
        let captures =
            panes.iter().map(|(id, _)| Command::new("capture-pane").arg("-pN").target(id));
        let scope = Scope::One(*panes[0].0);
        let Ok(listing) = client.ask_after(&[captures.collect()], scope, &[], client.deadline())
        else {
            continue;
        };
        let mut rows = listing.printed[0].split_inclusive(|&byte| byte == b'\n');
        if rows.clone().count() == panes.iter().map(|pane| pane.1).sum() {
            for (id, height) in panes {
                screens.insert(**id, rows.by_ref().take(**height).collect::<Vec<_>>().concat());
            }
        }
    }
    screens
}

#[cfg(test)]
mod tests {
    use super::SampleResult::*;
    use super::*;

    #[test]
    fn only_new_rows_are_searched() {
        for (wanted, before, after, result) in [
            ("Done", "Done\n|\n\n\n", "Done\n|\n\n\n", Unchanged),
            ("Done", "Done\n|\n\n\n", "Done\n/\n\n\n", NoMatch),
            ("Done", "a\nDone\n|\n\n", "Done\n|\nb\n\n", NoMatch),
            ("Done", "Done\n|\n\n\n", "Done\nDone\n\n\n", MayMatch),
            ("Done\n", "a\n|\n\n\n", "a\nDone  \n\n\n", MayMatch),
            ("> ", "> task\n|\n\n\n", "> task\n> \n\n\n", MayMatch),
            ("Done\n", "a\n|\n\n\n", "a\nxxDo\nne  \n\n", MayMatch),
            ("> ", "a\n|\n\n\n", "a\n>\n\n\n", MayMatch),
            ("a b", "a\n|\n\n\n", "a\nxxa \nb\n\n", MayMatch),
            ("a\nb\nc", "|\n\n\n\n\n\n", "a \nb\nc\n\n\n\n", MayMatch),
            ("Done", "a\n|\n\n\n", "a\nxxDo\n\n\n", NoMatch),
            ("Done", "a\nb\nc\nd\n", "d\ne\nf\ng\n", MayMatch),
        ] {
            let matcher = Arc::new(move |new: &[u8]| str::from_utf8(new).unwrap().contains(wanted));
            let mut filter = RowFilter::new(matcher, before.as_bytes());
            assert_eq!(filter.search(after.as_bytes()), result, "{after:?}");
        }
    }
}
