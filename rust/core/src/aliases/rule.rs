//! The rule itself. `docs/watching.md` has it as a table, and `Board::decide` is that table.

use foldhash::{HashMap, HashMapExt};

use super::terminal::{Record, Terminal};

/// The terminals that claim a key. Two are enough to name one other than any given one.
#[derive(Clone, Copy, Default)]
struct Claimants<'a>([Option<&'a str>; 2]);

#[derive(Default)]
pub(super) struct Claims<'a>(HashMap<&'a str, Claimants<'a>>);

impl<'a> Claims<'a> {
    fn add(&mut self, key: Option<&'a str>, id: &'a str) {
        let Some(key) = key else { return };
        let Claimants([first, second]) = self.0.entry(key).or_default();
        if *first.get_or_insert(id) != id {
            *second = Some(id);
        }
    }

    pub fn rival(&self, key: &'a str, id: &str) -> Option<Decision<'a>> {
        let rival = self.0.get(key)?.0.into_iter().flatten().find(|claimant| *claimant != id)?;
        Some(Decision::Contested { key, rival })
    }
}

/// A terminal, with an explicit transfer applied if that still holds.
pub(super) struct Listed<'a> {
    pub terminal: &'a Terminal,
    pub record: Option<&'a Record>,
    pub shown: Option<&'a str>,
    pub is_held: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Decision<'a> {
    /// It is shown under the key that it exports.
    Home,
    Alias(&'a str),
    Contested {
        key: &'a str,
        rival: &'a str,
    },
    /// Too little is known to change anything.
    Dormant(&'static str),
}

pub(super) struct Board<'a> {
    pub seen: Vec<Listed<'a>>,
    pub exports: Claims<'a>,
    shows: Claims<'a>,
}

impl<'a> Board<'a> {
    pub fn new(
        terminals: impl ExactSizeIterator<Item = (&'a Terminal, Option<&'a Record>)>,
    ) -> Self {
        let claims = || Claims(HashMap::with_capacity(terminals.len()));
        let mut board =
            Self { seen: Vec::with_capacity(terminals.len()), exports: claims(), shows: claims() };
        for (terminal, record) in terminals {
            let shown = terminal.shown.as_ref();
            let hold = record.filter(|record| {
                let same_export = terminal.exported.is_none() || terminal.exported == record.source;
                same_export
                    && !record.left.is_empty()
                    && shown.is_none_or(|shown| record.left.contains(shown))
            });
            let shown = shown.map(|shown| hold.and_then(Record::home).unwrap_or(shown).as_str());
            if terminal.connected {
                board.exports.add(terminal.exported.as_deref(), &terminal.id);
                board.shows.add(shown, &terminal.id);
            }
            board.seen.push(Listed { terminal, record, shown, is_held: hold.is_some() });
        }
        board
    }

    pub fn decide(&self, seen: &Listed<'a>) -> Decision<'a> {
        let Terminal { id, exported, connected, .. } = seen.terminal;
        let dormant = |why| {
            let source =
                exported.as_deref().or(seen.record.and_then(|record| record.source.as_deref()));
            source
                .and_then(|source| self.exports.rival(source, id))
                .unwrap_or(Decision::Dormant(why))
        };
        match (exported.as_deref(), seen.shown) {
            _ if !connected => dormant("is not connected"),
            (None, _) => dormant("exports no key"),
            (_, None) => dormant("is shown under no key"),
            (Some(exported), Some(shown)) if exported == shown => Decision::Home,
            (Some(exported), Some(shown)) => {
                // A late inventory is wrong about what is shown where, but never about exports.
                let claims = [Some(&self.exports), (!seen.is_held).then_some(&self.shows)];
                let rival =
                    |claims: &Claims<'a>| claims.rival(exported, id).or(claims.rival(shown, id));
                claims.into_iter().flatten().find_map(rival).unwrap_or(Decision::Alias(shown))
            }
        }
    }
}
