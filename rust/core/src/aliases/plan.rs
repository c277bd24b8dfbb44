//! What an inventory or a transfer changes. Pure and linear.

use foldhash::{HashMap, HashMapExt};

use super::rule::{Board, Decision, Listed};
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

/// What changes when the whole inventory is `terminals`. Refuses repeated ids and long keys.
pub fn plan(records: &[Record], terminals: &[Terminal]) -> Result<Plan> {
    let mut unseen: HashMap<&str, Option<&Record>> =
        HashMap::with_capacity(records.len().max(terminals.len()));
    unseen.extend(records.iter().map(|record| (&*record.terminal.id, Some(record))));
    let mut paired = Vec::with_capacity(terminals.len());
    for terminal in terminals {
        limits::name("terminal's id", &terminal.id)?;
        terminal
            .exported
            .iter()
            .chain(&terminal.shown)
            .try_for_each(|key| limits::name("key", key))?;
        match unseen.insert(&terminal.id, None) {
            Some(None) => {
                return Err(Error::Invalid(format!(
                    "the terminal {:?} is in the inventory twice",
                    terminal.id
                )));
            }
            record => paired.push((terminal, record.flatten())),
        }
    }

    let (board, mut plan) = (Board::new(paired.into_iter()), Plan::default());
    let source =
        |seen: &Listed<'_>| seen.terminal.exported.clone().or_else(|| seen.record?.source.clone());
    let exited: Vec<_> =
        records.iter().filter(|record| unseen[&*record.terminal.id].is_some()).collect();
    if !exited.is_empty() {
        let sources: foldhash::HashSet<_> = board.seen.iter().filter_map(source).collect();
        let places: foldhash::HashSet<_> =
            board.seen.iter().filter_map(|seen| seen.shown).collect();
        for record in exited {
            let (id, shown) =
                (&record.terminal.id, record.target.as_ref().or(record.terminal.shown.as_ref()));
            plan.exited.push(id.clone());
            let clear = |target: &String| Move {
                kind: "clear",
                terminal: id.clone(),
                source: target.clone(),
                target: None,
            };
            plan.moves.extend(record.target.iter().map(clear));
            if record.source.as_ref().is_none_or(|key| !sources.contains(key)) {
                let unclaimed =
                    |key: &&String| !sources.contains(*key) && !places.contains(key.as_str());
                plan.cleared.extend(record.source.iter().map(|key| (key.clone(), "hook")));
                plan.cleared.extend(
                    record
                        .source
                        .iter()
                        .chain(shown)
                        .filter(unclaimed)
                        .map(|key| (key.clone(), "osc")),
                );
            }
        }
    }

    for seen in &board.seen {
        let source = source(seen);
        let (old, decision) =
            (seen.record.filter(|record| record.source == source), board.decide(seen));
        let target = match decision {
            Decision::Home | Decision::Contested { .. } => None,
            Decision::Alias(shown) => Some(shown.into()),
            Decision::Dormant(_) => old.and_then(|old| old.target.clone()),
        };
        let is_held = seen.is_held && old.is_some_and(|old| old.target == target);
        let left = old.filter(|_| is_held).map(|old| old.left.clone()).unwrap_or_default();
        let new = Record { terminal: seen.terminal.clone(), source, target, left };
        if seen.record != Some(&new) {
            plan.moves.extend(moves(seen.record, &new));
            plan.stored.push(new);
        }
    }
    Ok(plan)
}

fn board_of(records: &[Record]) -> Board<'_> {
    Board::new(records.iter().map(|record| (&record.terminal, Some(record))))
}

/// Shows terminal `id` under `key` at once, and holds it there against late inventories.
pub fn transfer(records: &[Record], id: &str, key: &str) -> Result<Plan> {
    limits::name("key", key)?;
    let refuse = |refusal, why: String| {
        Error::Refused(refusal, format!("cannot transfer {id:?}: {why}"), None)
    };
    let found = records.iter().find_map(|record| {
        Some((record, record.source.as_ref().filter(|_| record.terminal.id == id)?))
    });
    let Some((old, source)) = found else {
        return Err(refuse(
            Refusal::NotReady,
            "no sync has shown it with an exported key; sync first".into(),
        ));
    };
    let exports = board_of(records).exports;
    let is_aliased_by_another = |record: &&Record| {
        record.terminal.id != id && record.source == old.source && record.target.is_some()
    };
    let rival = match exports.rival(source, id).or(exports.rival(key, id)) {
        Some(Decision::Contested { key, rival }) => Some((key, rival)),
        _ => records
            .iter()
            .find(is_aliased_by_another)
            .map(|rival| (source.as_str(), rival.terminal.id.as_str())),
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
    Ok(Plan { moves: moves(Some(old), &new).collect(), stored: vec![new], ..Plan::default() })
}

/// Why terminal `id` did or did not move, in one sentence.
pub fn explain(records: &[Record], id: &str) -> String {
    let board = board_of(records);
    let Some(seen) = board.seen.iter().find(|seen| seen.terminal.id == id) else {
        return format!("{id:?} was not in the last inventory");
    };
    let Record { source, target, .. } = seen.record.expect("the board is made of records");
    let source = source.as_deref().unwrap_or_default();
    match (board.decide(seen), target) {
        (Decision::Home, _) => format!("{id:?} is shown under {source:?}, the key that it exports"),
        (Decision::Alias(shown), _) if seen.is_held => {
            format!("{id:?} is held at {shown:?} by an explicit transfer")
        }
        (Decision::Alias(shown), _) => format!("{id:?} follows from {source:?} to {shown:?}"),
        (Decision::Contested { key, rival }, _) => {
            format!("{id:?} did not move: {rival:?} also claims {key:?}")
        }
        (Decision::Dormant(why), Some(target)) => format!("{id:?} stays at {target:?}: it {why}"),
        (Decision::Dormant(why), None) => format!("{id:?} did not move: it {why}"),
    }
}
