//! An index from each key to the terminals that export it or are shown under it.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

/// A terminal's id.
pub(super) type Id = Arc<str>;

/// A way in which a terminal can use a key.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// The terminal is connected, and exports the key.
    Exports,
    /// The terminal is connected, and is shown under the key.
    Shows,
    /// The key is the last that the terminal exported, whether or not it is connected.
    Source,
    /// The terminal is shown under the key, whether or not it is connected.
    Place,
}

/// One terminal's key for each [`Role`], in that order.
pub(super) type Keys<'a> = [Option<&'a str>; 4];

#[derive(Default)]
pub(super) struct KeyIndex(HashMap<Box<str>, [BTreeSet<Id>; 4]>);

impl KeyIndex {
    /// Returns the terminals that have `key` in this role, in the order of their ids.
    pub fn holders(&self, role: Role, key: &str) -> impl Iterator<Item = &Id> + use<'_> {
        self.0.get(key).into_iter().flat_map(move |roles| &roles[role as usize])
    }

    pub fn has(&self, role: Role, key: &str) -> bool {
        self.holders(role, key).next().is_some()
    }

    /// Changes the keys of terminal `id` from `old` to `new`.
    ///
    /// Adds to `affected` each terminal that may have gained its first rival, or lost its last.
    pub fn change(&mut self, id: &Id, old: Keys<'_>, new: Keys<'_>, affected: &mut BTreeSet<Id>) {
        for role in [Role::Exports, Role::Shows, Role::Source, Role::Place] {
            let (old, new) = (old[role as usize], new[role as usize]);
            for (key, is_new) in [(old, false), (new, true)] {
                let Some(key) = key.filter(|_| old != new) else { continue };
                let roles = self.0.entry(key.into()).or_default();
                let holders = &mut roles[role as usize];
                _ = if is_new { holders.insert(id.clone()) } else { holders.remove(id) };
                // If two other terminals hold the key, each has a rival whatever this one does.
                let others = holders.len() - usize::from(is_new);
                if others < 2 && matches!(role, Role::Exports | Role::Shows) {
                    let users = [Role::Source, Role::Place].map(|role| &roles[role as usize]);
                    affected.extend(users.into_iter().flatten().cloned());
                }
                if roles.iter().all(BTreeSet::is_empty) {
                    self.0.remove(key);
                }
            }
        }
    }
}
