//! The rule for aliases. [`Effective::decide`] is the table in `docs/reference/followers.md`.

use super::key_index::{KeyIndex, Keys, Role};
use super::terminal::{Record, Terminal};

/// A terminal as the rule sees it. An explicit transfer that still holds overrides its shown key.
pub(super) struct Effective<'a> {
    terminal: &'a Terminal,
    record: Option<&'a Record>,
    source: Option<&'a str>,
    shown: Option<&'a str>,
    /// Whether an explicit transfer holds.
    pub is_held: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Decision<'a> {
    /// The terminal is shown under the key that it exports.
    NoAlias,
    /// The terminal gets an alias to this key.
    Alias(&'a str),
    /// The terminal gets no alias, because the terminal `rival` also uses `key`.
    Contested { key: &'a str, rival: &'a str },
    /// Too little is known to change the alias. The text says what is missing.
    Undecided(&'static str),
}

impl<'a> Effective<'a> {
    pub fn new(terminal: &'a Terminal, record: Option<&'a Record>) -> Self {
        let shown = terminal.shown.as_ref();
        let hold = record.filter(|record| {
            let same_export = terminal.exported.is_none() || terminal.exported == record.source;
            same_export
                && !record.places_left.is_empty()
                && shown.is_none_or(|shown| record.places_left.contains(shown))
        });
        let shown = shown.map(|shown| hold.and_then(Record::status_key).unwrap_or(shown).as_str());
        let source = terminal.exported.as_deref().or_else(|| record?.source.as_deref());
        Self { terminal, record, source, shown, is_held: hold.is_some() }
    }

    /// Returns the terminal as the last inventory had it.
    pub fn stored(record: &'a Record) -> Self {
        Self::new(&record.terminal, Some(record))
    }

    pub fn keys(&self) -> Keys<'a> {
        let if_connected = |key: Option<&'a str>| key.filter(|_| self.terminal.connected);
        let exported = self.terminal.exported.as_deref();
        [if_connected(exported), if_connected(self.shown), self.source, self.shown]
    }

    /// Returns [`Decision::Contested`] if another terminal has `key` in this role.
    pub fn rival(&self, index: &'a KeyIndex, role: Role, key: &'a str) -> Option<Decision<'a>> {
        let rival = index.holders(role, key).find(|id| ***id != self.terminal.id)?;
        Some(Decision::Contested { key, rival })
    }

    pub fn decide(&self, index: &'a KeyIndex) -> Decision<'a> {
        let rival = |role, key| self.rival(index, role, key);
        let undecided = |why| {
            let contest = self.source.and_then(|source| rival(Role::Exports, source));
            contest.unwrap_or(Decision::Undecided(why))
        };
        match (self.terminal.exported.as_deref(), self.shown) {
            _ if !self.terminal.connected => undecided("is not connected"),
            (None, _) => undecided("exports no key"),
            (_, None) => undecided("is shown under no key"),
            (Some(exported), Some(shown)) if exported == shown => Decision::NoAlias,
            (Some(exported), Some(shown)) => {
                // While a transfer holds, the inventory's shown keys may be out of date. Its
                // exported keys never are, so only those can make a rival.
                let roles = [Some(Role::Exports), (!self.is_held).then_some(Role::Shows)];
                let contest = |role| rival(role, exported).or_else(|| rival(role, shown));
                roles.into_iter().flatten().find_map(contest).unwrap_or(Decision::Alias(shown))
            }
        }
    }

    /// Returns the record that the rule gives the terminal.
    pub fn next_record(&self, index: &'a KeyIndex) -> Record {
        let old = self.record.filter(|record| record.source.as_deref() == self.source);
        let target = match self.decide(index) {
            Decision::NoAlias | Decision::Contested { .. } => None,
            Decision::Alias(shown) => Some(shown.into()),
            Decision::Undecided(_) => old.and_then(|old| old.target.clone()),
        };
        let held = old.filter(|old| self.is_held && old.target == target);
        let places_left = held.map(|old| old.places_left.clone()).unwrap_or_default();
        Record {
            terminal: self.terminal.clone(),
            source: self.source.map(Into::into),
            target,
            places_left,
        }
    }
}
