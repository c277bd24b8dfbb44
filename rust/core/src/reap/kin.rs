//! Who descends from whom. Pure, over one reading of the process table.

use foldhash::HashSet;

use crate::os::{Entry, Tree};

/// The descendants of `roots`, each a pid and a start time. A parent comes before its children.
pub(super) fn descendants(tree: &Tree, roots: &[(u32, u64)]) -> Vec<Entry> {
    let mut seen: HashSet<u32> = roots.iter().map(|root| root.0).collect();
    let (mut parents, mut found) = (roots.to_vec(), Vec::new());
    while let Some((pid, ticks)) = parents.pop() {
        for child in tree.children(pid, ticks).filter(|child| seen.insert(child.pid)) {
            parents.push((child.pid, child.ticks));
            found.push(*child);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::stat;

    #[test]
    fn only_a_child_that_is_known_to_be_older_than_its_parent_had_another() {
        let entry = |(pid, parent, ticks): (u32, u32, u64)| {
            let zeros = |count| "0 ".repeat(count);
            let line = format!("{pid} (x) S {parent} {}{ticks} {}", zeros(17), zeros(30));
            stat::parse(line.as_bytes()).unwrap()
        };
        let table = [(2, 1, 5), (3, 2, 5), (4, 3, 6), (5, 2, 4), (6, 5, 9), (7, 1, 9), (8, 4, 0)];
        let found = descendants(&Tree::of(table.map(entry).into()), &[(2, 5)]);
        assert_eq!(found.iter().map(|entry| entry.pid).collect::<Vec<_>>(), [3, 4, 8]);
    }
}
