//! What an inventory or a transfer changes. There is no I/O here.
//!
//! A terminal's record depends only on itself, and on whether it has a rival for its keys. So the
//! rule is applied only to the terminals that changed, and to those whose rivals did.

use std::collections::BTreeSet;
use std::mem::take;

use foldhash::{HashMap, HashSet};

use super::claims::{Claims, Id, Keys, Role};
use super::rule::{Decision, Listed};
use super::terminal::{Record, Terminal};
use crate::limits;
use crate::proof::{Error, Refusal, Result};

/// A status that shows somewhere else now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    /// `transfer`, `return` or `clear`.
    pub kind: &'static str,
    /// The terminal's id.
    pub terminal: String,
    /// Where it showed.
    pub source: String,
    /// Where it shows now; `None` once cleared.
    pub target: Option<String>,
}

/// Everything that one sync changes, to be stored at once.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// For the caller.
    pub moves: Vec<Move>,
    /// Records that are new or different.
    pub stored: Vec<Record>,
    /// The ids of terminals that have exited.
    pub exited: Vec<String>,
    /// Their posts, by key and origin.
    pub cleared: Vec<(String, &'static str)>,
}

/// The moves from a terminal's `old` record to its `new` one.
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

/// The record of every terminal. Each method that returns a [`Plan`] has applied it here.
#[derive(Default)]
pub struct Aliases {
    records: HashMap<Id, Record>,
    claims: Claims,
    /// The terminals that the next sync must judge again, since a transfer began or ceased to hold.
    unsettled: BTreeSet<Id>,
}

fn keys(record: Option<&Record>) -> Keys<'_> {
    record.map(|record| Listed::stored(record).keys()).unwrap_or_default()
}

impl Aliases {
    /// Indexes stored records. The first sync judges them all.
    pub fn new(records: impl IntoIterator<Item = Record>) -> Self {
        let mut aliases = Self::default();
        records.into_iter().for_each(|record| aliases.put(record));
        aliases
    }

    /// The id of each terminal.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.records.keys().map(|id| &**id)
    }

    /// Whether the last inventory had this terminal.
    pub fn has(&self, id: &str) -> bool {
        self.records.contains_key(id)
    }

    /// Whether the last inventory would change nothing if it came again.
    pub fn is_settled(&self) -> bool {
        self.unsettled.is_empty()
    }

    /// Applies the inventory that is the last one without the ids `removed` and with `added`.
    ///
    /// A terminal that has changed is in both. Refuses repeated ids and long keys.
    pub fn sync(&mut self, removed: &[&str], added: &[Terminal]) -> Result<Plan> {
        let exited = self.exits(removed, added)?;
        let (mut plan, mut concerned) = (Plan::default(), take(&mut self.unsettled));
        let exited: Vec<_> =
            exited.iter().filter_map(|id| self.records.remove_entry(*id)).collect();
        for (id, record) in &exited {
            self.claims.change(id, keys(Some(record)), keys(None), &mut concerned);
        }
        let added: Vec<_> = added.iter().map(|it| (Id::from(&*it.id), it)).collect();
        for (id, terminal) in &added {
            let old = self.records.get(id);
            self.claims.change(id, keys(old), Listed::new(terminal, old).keys(), &mut concerned);
        }
        exited.iter().for_each(|(_, record)| self.clear(record, &mut plan));

        added.iter().for_each(|(id, _)| _ = concerned.remove(id));
        let others = concerned
            .into_iter()
            .filter_map(|id| self.records.get(&id).map(|it| (id, &it.terminal)));
        let mut stored = Vec::new();
        for (id, terminal) in added.into_iter().chain(others) {
            let old = self.records.get(&id);
            let new = Listed::new(terminal, old).next_record(&self.claims);
            if old != Some(&new) {
                plan.moves.extend(moves(old, &new));
                stored.push((id, new));
            }
        }
        // Every terminal was judged by the same claims. Only now may a transfer's end change them.
        for (id, new) in stored {
            let judged = Listed::new(&new.terminal, self.records.get(&id));
            if judged.is_held && new.left.is_empty() {
                self.claims.change(&id, judged.keys(), keys(Some(&new)), &mut self.unsettled);
                self.unsettled.insert(id.clone());
            }
            self.records.insert(id, new.clone());
            plan.stored.push(new);
        }
        Ok(plan)
    }

    /// Checks a change of inventory, and returns the ids that it removes for good, in order.
    fn exits<'a>(&self, removed: &[&'a str], added: &[Terminal]) -> Result<BTreeSet<&'a str>> {
        let (mut exited, mut seen) =
            (BTreeSet::from_iter(removed.iter().copied()), HashSet::default());
        for Terminal { id, exported, shown, .. } in added {
            limits::name("terminal's id", id)?;
            exported.iter().chain(shown).try_for_each(|key| limits::name("key", key))?;
            if !seen.insert(id) || (!exited.remove(id.as_str()) && self.has(id)) {
                return Err(Error::Invalid(format!(
                    "the terminal {id:?} is in the inventory twice"
                )));
            }
        }
        Ok(exited)
    }

    /// Plans the exit of a terminal. Its posts stay if they may be another's.
    fn clear(&self, record: &Record, plan: &mut Plan) {
        let Record { terminal, source, target, .. } = record;
        plan.exited.push(terminal.id.clone());
        plan.moves.extend(target.iter().map(|target| Move {
            kind: "clear",
            terminal: terminal.id.clone(),
            source: target.clone(),
            target: None,
        }));
        if source.as_ref().is_none_or(|key| !self.claims.has(Role::Source, key)) {
            let is_unclaimed = |key: &&String| {
                !self.claims.has(Role::Source, key) && !self.claims.has(Role::Place, key)
            };
            let shown = target.as_ref().or(terminal.shown.as_ref());
            let places = source.iter().chain(shown).filter(is_unclaimed);
            plan.cleared.extend(source.iter().map(|key| (key.clone(), "hook")));
            plan.cleared.extend(places.map(|key| (key.clone(), "osc")));
        }
    }

    /// Takes a record that no sync has judged.
    fn put(&mut self, record: Record) {
        let id = Id::from(&*record.terminal.id);
        let old = keys(self.records.get(&id));
        self.claims.change(&id, old, keys(Some(&record)), &mut self.unsettled);
        self.unsettled.insert(id.clone());
        self.records.insert(id, record);
    }

    /// Shows terminal `id` under `key` at once, and holds it there against late inventories.
    pub fn transfer(&mut self, id: &str, key: &str) -> Result<Plan> {
        limits::name("key", key)?;
        let refuse = |refusal, why: String| {
            Error::Refused(refusal, format!("cannot transfer {id:?}: {why}"), None)
        };
        let Some(old @ Record { source: Some(source), .. }) = self.records.get(id) else {
            return Err(refuse(
                Refusal::NotReady,
                "no sync has shown it with an exported key; sync first".into(),
            ));
        };
        let exporter = |key| Listed::stored(old).rival(&self.claims, Role::Exports, key);
        let has_alias = |other: &&Id| ***other != *id && self.records[*other].target.is_some();
        let rival = match exporter(source).or(exporter(key)) {
            Some(Decision::Contested { key, rival }) => Some((key, rival)),
            _ => (self.claims.holders(Role::Source, source).find(has_alias))
                .map(|rival| (source.as_str(), &**rival)),
        };
        if let Some((key, rival)) = rival.filter(|_| key != source) {
            return Err(refuse(
                Refusal::Ambiguous,
                format!("{rival:?} exports {key:?}; nothing was moved"),
            ));
        }
        let mut left = old.left.clone();
        left.extend(old.terminal.shown.iter().chain(old.home()).cloned());
        left.retain(|place| place != key);
        left.sort();
        left.dedup();
        let new = Record { target: (key != source).then(|| key.into()), left, ..old.clone() };
        let moves = moves(Some(old), &new).collect();
        self.put(new.clone());
        Ok(Plan { moves, stored: vec![new], ..Plan::default() })
    }

    /// Why terminal `id` did or did not move, in one sentence.
    pub fn explain(&self, id: &str) -> String {
        let Some(record) = self.records.get(id) else {
            return format!("{id:?} was not in the last inventory");
        };
        let (seen, source) = (Listed::stored(record), record.source.as_deref().unwrap_or_default());
        match (seen.decide(&self.claims), &record.target) {
            (Decision::Home, _) => {
                format!("{id:?} is shown under {source:?}, the key that it exports")
            }
            (Decision::Alias(shown), _) if seen.is_held => {
                format!("{id:?} is held at {shown:?} by an explicit transfer")
            }
            (Decision::Alias(shown), _) => format!("{id:?} follows from {source:?} to {shown:?}"),
            (Decision::Contested { key, rival }, _) => {
                format!("{id:?} did not move: {rival:?} also claims {key:?}")
            }
            (Decision::Dormant(why), Some(target)) => {
                format!("{id:?} stays at {target:?}: it {why}")
            }
            (Decision::Dormant(why), None) => format!("{id:?} did not move: it {why}"),
        }
    }
}
