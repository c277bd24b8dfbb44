//! The rule itself. `Listed::decide` is the table in `docs/reference/followers.md`.

use super::claims::{Claims, Keys, Role};
use super::terminal::{Record, Terminal};

/// A terminal, with an explicit transfer applied if that still holds.
pub(super) struct Listed<'a> {
    terminal: &'a Terminal,
    record: Option<&'a Record>,
    source: Option<&'a str>,
    shown: Option<&'a str>,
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

impl<'a> Listed<'a> {
    pub fn new(terminal: &'a Terminal, record: Option<&'a Record>) -> Self {
        let shown = terminal.shown.as_ref();
        let hold = record.filter(|record| {
            let same_export = terminal.exported.is_none() || terminal.exported == record.source;
            same_export
                && !record.left.is_empty()
                && shown.is_none_or(|shown| record.left.contains(shown))
        });
        let shown = shown.map(|shown| hold.and_then(Record::home).unwrap_or(shown).as_str());
        let source = terminal.exported.as_deref().or_else(|| record?.source.as_deref());
        Self { terminal, record, source, shown, is_held: hold.is_some() }
    }

    /// The terminal as the last inventory had it.
    pub fn stored(record: &'a Record) -> Self {
        Self::new(&record.terminal, Some(record))
    }

    pub fn keys(&self) -> Keys<'a> {
        let if_connected = |key: Option<&'a str>| key.filter(|_| self.terminal.connected);
        let exported = self.terminal.exported.as_deref();
        [if_connected(exported), if_connected(self.shown), self.source, self.shown]
    }

    /// The contest for `key`, if another terminal has it in this role.
    pub fn rival(&self, claims: &'a Claims, role: Role, key: &'a str) -> Option<Decision<'a>> {
        let rival = claims.holders(role, key).find(|id| ***id != self.terminal.id)?;
        Some(Decision::Contested { key, rival })
    }

    pub fn decide(&self, claims: &'a Claims) -> Decision<'a> {
        let rival = |role, key| self.rival(claims, role, key);
        let dormant = |why| {
            let contest = self.source.and_then(|source| rival(Role::Exports, source));
            contest.unwrap_or(Decision::Dormant(why))
        };
        match (self.terminal.exported.as_deref(), self.shown) {
            _ if !self.terminal.connected => dormant("is not connected"),
            (None, _) => dormant("exports no key"),
            (_, None) => dormant("is shown under no key"),
            (Some(exported), Some(shown)) if exported == shown => Decision::Home,
            (Some(exported), Some(shown)) => {
                // A late inventory is wrong about what is shown where, but never about exports.
                let roles = [Some(Role::Exports), (!self.is_held).then_some(Role::Shows)];
                let contest = |role| rival(role, exported).or_else(|| rival(role, shown));
                roles.into_iter().flatten().find_map(contest).unwrap_or(Decision::Alias(shown))
            }
        }
    }

    /// The record that the rule gives the terminal.
    pub fn next_record(&self, claims: &'a Claims) -> Record {
        let old = self.record.filter(|record| record.source.as_deref() == self.source);
        let target = match self.decide(claims) {
            Decision::Home | Decision::Contested { .. } => None,
            Decision::Alias(shown) => Some(shown.into()),
            Decision::Dormant(_) => old.and_then(|old| old.target.clone()),
        };
        let held = old.filter(|old| self.is_held && old.target == target);
        let left = held.map(|old| old.left.clone()).unwrap_or_default();
        Record {
            terminal: self.terminal.clone(),
            source: self.source.map(Into::into),
            target,
            left,
        }
    }
}
