//! Works out what a new inventory or an explicit transfer changes. There is no I/O here.
//!
//! A terminal's record depends only on the terminal itself, and on whether it has a rival. So the
//! rule is applied only to the terminals that have changed, and to those whose rivals have.

use std::collections::BTreeSet;
use std::mem::take;

use foldhash::{HashMap, HashSet};

use super::key_index::{Id, KeyIndex, Keys, Role};
use super::rule::{Decision, Effective};
use super::terminal::{Record, Terminal};
use crate::limits;
use crate::proof::{Error, Refusal, Result};

/// A change in the key under which a terminal's status shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    /// `transfer`, `return` or `clear`.
    pub kind: &'static str,
    /// The terminal's id.
    pub terminal: String,
    /// The key under which the status showed before.
    pub source: String,
    /// The key under which the status shows now, or `None` after a `clear`.
    pub target: Option<String>,
}

/// Everything that one sync or transfer changes. The caller stores it in one transaction.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// The moves to report.
    pub moves: Vec<Move>,
    /// The records that are new or have changed.
    pub stored: Vec<Record>,
    /// The ids of terminals that have exited.
    pub exited: Vec<String>,
    /// The posts of those terminals that are to be deleted, by key and origin.
    pub cleared: Vec<(String, &'static str)>,
}

/// Returns the moves that lead from a terminal's `old` record to its `new` one.
fn moves(old: Option<&Record>, new: &Record) -> impl Iterator<Item = Move> {
    let step = |kind, source: &String, target: &String| Move {
        kind,
        terminal: new.terminal.id.clone(),
        source: source.clone(),
        target: Some(target.clone()),
    };
    let alias = old.and_then(|old| old.source.as_ref().zip(old.target.as_ref()));
    let kept =
        alias.filter(|(source, _)| new.source.as_ref() == Some(source) && new.target.is_some());
    let returned =
        alias.filter(|_| kept.is_none()).map(|(source, target)| step("return", target, source));
    let from = kept.map(|(_, target)| target).or(new.source.as_ref());
    let onward = from.zip(new.target.as_ref()).filter(|(from, to)| from != to);
    returned.into_iter().chain(onward.map(|(from, to)| step("transfer", from, to)))
}

/// The record of every terminal. A method that returns a [`Plan`] has already applied it here.
#[derive(Default)]
pub struct Aliases {
    records: HashMap<Id, Record>,
    index: KeyIndex,
    /// The terminals to which the next sync must apply the rule even if they have not changed:
    /// after loading, and after a transfer has begun or has stopped holding.
    to_recheck: BTreeSet<Id>,
}

fn keys(record: Option<&Record>) -> Keys<'_> {
    record.map(|record| Effective::stored(record).keys()).unwrap_or_default()
}

impl Aliases {
    /// Loads stored records. The first sync applies the rule to all of them.
    pub fn new(records: impl IntoIterator<Item = Record>) -> Self {
        let mut aliases = Self::default();
        records.into_iter().for_each(|record| aliases.put(record));
        aliases
    }

    /// Returns the id of each terminal.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.records.keys().map(|id| &**id)
    }

    /// Whether the last inventory had this terminal.
    pub fn has(&self, id: &str) -> bool {
        self.records.contains_key(id)
    }

    /// Whether the last inventory would change nothing if it came again.
    pub fn is_settled(&self) -> bool {
        self.to_recheck.is_empty()
    }

    /// Applies a new inventory, given as the ids `removed` from the last one and the terminals
    /// `added`.
    ///
    /// A terminal that has changed is in both lists. Repeated ids and overlong keys are refused.
    pub fn sync(&mut self, removed: &[&str], added: &[Terminal]) -> Result<Plan> {
        let exited = self.exits(removed, added)?;
        let (mut plan, mut affected) = (Plan::default(), take(&mut self.to_recheck));
        let exited: Vec<_> =
            exited.iter().filter_map(|id| self.records.remove_entry(*id)).collect();
        for (id, record) in &exited {
            self.index.change(id, keys(Some(record)), keys(None), &mut affected);
        }
        let added: Vec<_> = added.iter().map(|it| (Id::from(&*it.id), it)).collect();
        for (id, terminal) in &added {
            let old = self.records.get(id);
            self.index.change(id, keys(old), Effective::new(terminal, old).keys(), &mut affected);
        }
        exited.iter().for_each(|(_, record)| self.clear(record, &mut plan));

        added.iter().for_each(|(id, _)| _ = affected.remove(id));
        let others = affected
            .into_iter()
            .filter_map(|id| self.records.get(&id).map(|it| (id, &it.terminal)));
        let mut stored = Vec::new();
        for (id, terminal) in added.into_iter().chain(others) {
            let old = self.records.get(&id);
            let new = Effective::new(terminal, old).next_record(&self.index);
            if old != Some(&new) {
                plan.moves.extend(moves(old, &new));
                stored.push((id, new));
            }
        }
        // The index had to stay the same while the rule was applied. Only now may the end of a
        // transfer change it.
        for (id, new) in stored {
            let effective = Effective::new(&new.terminal, self.records.get(&id));
            if effective.is_held && new.places_left.is_empty() {
                self.index.change(&id, effective.keys(), keys(Some(&new)), &mut self.to_recheck);
                self.to_recheck.insert(id.clone());
            }
            self.records.insert(id, new.clone());
            plan.stored.push(new);
        }
        Ok(plan)
    }

    /// Validates a change of inventory, and returns the ids of the terminals that have exited.
    fn exits<'a>(&self, removed: &[&'a str], added: &[Terminal]) -> Result<BTreeSet<&'a str>> {
        let (mut exited, mut seen) =
            (BTreeSet::from_iter(removed.iter().copied()), HashSet::default());
        for Terminal { id, exported, shown, .. } in added {
            limits::name("terminal's id", id)?;
            exported.iter().chain(shown).try_for_each(|key| limits::name("key", key))?;
            if !seen.insert(id) || (!exited.remove(id.as_str()) && self.has(id)) {
                return Err(Error::Invalid(format!(
                    "The terminal {id:?} is in the list twice, so nothing was changed. Give each \
                     terminal an id of its own."
                )));
            }
        }
        Ok(exited)
    }

    /// Adds a terminal's exit to `plan`. Its posts are kept if they may belong to another terminal.
    fn clear(&self, record: &Record, plan: &mut Plan) {
        let Record { terminal, source, target, .. } = record;
        plan.exited.push(terminal.id.clone());
        plan.moves.extend(target.iter().map(|target| Move {
            kind: "clear",
            terminal: terminal.id.clone(),
            source: target.clone(),
            target: None,
        }));
        if source.as_ref().is_none_or(|key| !self.index.has(Role::Source, key)) {
            let is_unclaimed = |key: &&String| {
                !self.index.has(Role::Source, key) && !self.index.has(Role::Place, key)
            };
            let shown = target.as_ref().or(terminal.shown.as_ref());
            let places = source.iter().chain(shown).filter(is_unclaimed);
            plan.cleared.extend(source.iter().map(|key| (key.clone(), "hook")));
            plan.cleared.extend(places.map(|key| (key.clone(), "osc")));
        }
    }

    /// Stores a record, and has the next sync apply the rule to it.
    fn put(&mut self, record: Record) {
        let id = Id::from(&*record.terminal.id);
        let old = keys(self.records.get(&id));
        self.index.change(&id, old, keys(Some(&record)), &mut self.to_recheck);
        self.to_recheck.insert(id.clone());
        self.records.insert(id, record);
    }

    /// Shows terminal `id` under `key` at once.
    ///
    /// The transfer *holds* for as long as inventories still show the terminal under a key that it
    /// has left, so that a late inventory cannot undo it.
    pub fn transfer(&mut self, id: &str, key: &str) -> Result<Plan> {
        limits::name("key", key)?;
        let refuse = |refusal, why: String| {
            Error::Refused(refusal, format!("The terminal {id:?} was not transferred. {why}"), None)
        };
        let Some(old @ Record { source: Some(source), .. }) = self.records.get(id) else {
            return Err(refuse(
                Refusal::NotReady,
                "No sync has listed it with an exported key. Call sync first.".into(),
            ));
        };
        let exporter = |key| Effective::stored(old).rival(&self.index, Role::Exports, key);
        let has_alias = |other: &&Id| ***other != *id && self.records[*other].target.is_some();
        let rival = match exporter(source).or(exporter(key)) {
            Some(Decision::Contested { key, rival }) => Some((key, rival)),
            _ => (self.index.holders(Role::Source, source).find(has_alias))
                .map(|rival| (source.as_str(), &**rival)),
        };
        if let Some((key, rival)) = rival.filter(|_| key != source) {
            return Err(refuse(
                Refusal::Ambiguous,
                format!(
                    "The terminal {rival:?} exports {key:?}, so their statuses could be mixed up. \
                     Try again when that terminal has gone."
                ),
            ));
        }
        let mut places_left = old.places_left.clone();
        places_left.extend(old.terminal.shown.iter().chain(old.status_key()).cloned());
        places_left.retain(|place| place != key);
        places_left.sort();
        places_left.dedup();
        let new =
            Record { target: (key != source).then(|| key.into()), places_left, ..old.clone() };
        let moves = moves(Some(old), &new).collect();
        self.put(new.clone());
        Ok(Plan { moves, stored: vec![new], ..Plan::default() })
    }

    /// Returns one sentence that says why terminal `id` did or did not move.
    pub fn explain(&self, id: &str) -> String {
        let Some(record) = self.records.get(id) else {
            return format!("{id:?} was not in the last inventory");
        };
        let (effective, source) =
            (Effective::stored(record), record.source.as_deref().unwrap_or_default());
        match (effective.decide(&self.index), &record.target) {
            (Decision::NoAlias, _) => {
                format!("{id:?} is shown under {source:?}, the key that it exports")
            }
            (Decision::Alias(shown), _) if effective.is_held => {
                format!("{id:?} is held at {shown:?} by an explicit transfer")
            }
            (Decision::Alias(shown), _) => {
                format!("{id:?} has an alias from {source:?} to {shown:?}")
            }
            (Decision::Contested { key, rival }, _) => {
                format!("{id:?} did not move: {rival:?} also claims {key:?}")
            }
            (Decision::Undecided(why), Some(target)) => {
                format!("{id:?} stays at {target:?}: it {why}")
            }
            (Decision::Undecided(why), None) => format!("{id:?} did not move: it {why}"),
        }
    }
}
