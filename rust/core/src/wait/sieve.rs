//! Telling cheaply whether a pane that keeps printing, as under a spinner, is worth a look.
//!
//! A sieve only ever decides when a wait looks, and never what it finds. What it misses, such as a
//! match across an old line and a new one, the hub's slow check still wakes the wait for.

use std::sync::Arc;

use foldhash::HashMap;

use crate::output::screen::short_digest;
use crate::proof::Client;
use crate::tmux::rows::Scope;
use crate::tmux::{Command, PaneId};

/// The captures that fit in one request.
const MOST_AT_ONCE: usize = 100;

/// Says whether some new rows may hold what a wait is looking for. It is called on the hub's thread.
pub type Matcher = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// One wait's matcher, and the screen that it has been given already.
#[derive(Clone)]
pub(super) struct Sieve {
    matcher: Matcher,
    rows: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finding {
    Unchanged,
    NothingWanted,
    WorthALook,
}

impl Sieve {
    pub fn new(matcher: Matcher, screen: &[u8]) -> Self {
        Self { matcher, rows: rows(screen).map(short_digest).collect() }
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    /// Gives the matcher the rows of `screen` that were not on the one before, counting repeats.
    pub fn sift(&mut self, screen: &[u8]) -> Finding {
        let mut old = std::mem::replace(&mut self.rows, rows(screen).map(short_digest).collect());
        if old == self.rows {
            return Finding::Unchanged;
        }
        let mut new = Vec::new();
        for (row, digest) in rows(screen).zip(&self.rows) {
            match old.iter().position(|it| it == digest) {
                Some(at) => drop(old.swap_remove(at)),
                None => new.push(row),
            }
        }
        let may_have_scrolled_past = 2 * new.len() > self.rows.len();
        match may_have_scrolled_past || (self.matcher)(&readings(&new)) {
            true => Finding::WorthALook,
            false => Finding::NothingWanted,
        }
    }
}

/// The ways in which a wait might see `rows`: as lines; with the spaces at their ends, or one, which
/// it sees before the cursor, as after a prompt; and each as the wrapped start of the next.
fn readings(rows: &[&[u8]]) -> Vec<u8> {
    let trimmed = rows.iter().flat_map(|row| [row.trim_ascii_end(), b"\n"]);
    let whole = rows.iter().flat_map(|row| [row, &b"\n"[..]]);
    let spaced = rows.iter().flat_map(|row| [row.trim_ascii_end(), b" \n"]);
    let wrapped = rows.windows(2).flat_map(|pair| [pair[0], pair[1].trim_ascii_end(), b"\n"]);
    trimmed.chain(whole).chain(spaced).chain(wrapped).collect::<Vec<_>>().concat()
}

fn rows(screen: &[u8]) -> impl Iterator<Item = &[u8]> {
    screen.split_inclusive(|&byte| byte == b'\n').map(|row| row.strip_suffix(b"\n").unwrap_or(row))
}

/// The screens of panes with these heights, in one request for each hundred. Nothing is proven.
///
/// A frame between two captures would cost tmux memory, so they are told apart by their heights.
/// If those do not add up, or a pane is missing, that request gives no screen.
pub(super) fn sample(
    client: &Client,
    heights: &HashMap<PaneId, usize>,
) -> HashMap<PaneId, Vec<u8>> {
    let (mut screens, panes) = (HashMap::default(), Vec::from_iter(heights));
    for panes in panes.chunks(MOST_AT_ONCE) {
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
    use super::Finding::*;
    use super::*;

    #[test]
    fn only_new_rows_are_searched() {
        for (wanted, before, after, finding) in [
            ("Done", "Done\n|\n\n\n", "Done\n|\n\n\n", Unchanged),
            ("Done", "Done\n|\n\n\n", "Done\n/\n\n\n", NothingWanted),
            ("Done", "a\nDone\n|\n\n", "Done\n|\nb\n\n", NothingWanted),
            ("Done", "Done\n|\n\n\n", "Done\nDone\n\n\n", WorthALook),
            ("Done\n", "a\n|\n\n\n", "a\nDone  \n\n\n", WorthALook),
            ("> ", "> task\n|\n\n\n", "> task\n> \n\n\n", WorthALook),
            ("Done\n", "a\n|\n\n\n", "a\nxxDo\nne  \n\n", WorthALook),
            ("> ", "a\n|\n\n\n", "a\n>\n\n\n", WorthALook),
            ("a b", "a\n|\n\n\n", "a\nxxa \nb\n\n", WorthALook),
            ("a\nb\nc", "|\n\n\n\n\n\n", "a \nb\nc\n\n\n\n", WorthALook),
            ("Done", "a\n|\n\n\n", "a\nxxDo\n\n\n", NothingWanted),
            ("Done", "a\nb\nc\nd\n", "d\ne\nf\ng\n", WorthALook),
        ] {
            let matcher = Arc::new(move |new: &[u8]| str::from_utf8(new).unwrap().contains(wanted));
            let mut sieve = Sieve::new(matcher, before.as_bytes());
            assert_eq!(sieve.sift(after.as_bytes()), finding, "{after:?}");
        }
    }
}
