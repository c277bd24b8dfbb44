//! The realm in which a pid is valid: one pid namespace, in one boot of one host.

use std::cell::Cell;
use std::fmt;

use super::platform;

/// Digests of a host, a boot and a pid namespace; 0 for what could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Realm {
    pub(crate) host: u64,
    pub(crate) boot: u64,
    pub(crate) namespace: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Distance {
    Here,
    EarlierBoot,
    Elsewhere,
}

impl Realm {
    /// A realm that counts as elsewhere, wherever it is seen from.
    pub(crate) const UNKNOWN: Self = Self { host: 0, boot: 0, namespace: 0 };

    pub(crate) fn here() -> Self {
        thread_local! {
            // Cached for each thread, so that no lock is held across a fork. The pid is checked
            // too, because a forked child may be in a new namespace.
            static KNOWN: Cell<Option<(u32, Realm)>> = const { Cell::new(None) };
        }
        let pid = std::process::id();
        match KNOWN.get() {
            Some((owner, realm)) if owner == pid && realm.has_table() => realm,
            _ => {
                let [host, boot, namespace] = platform::realm();
                let realm = Self { host, boot, namespace };
                KNOWN.set(Some((pid, realm)));
                realm
            }
        }
    }

    /// Whether processes can be identified here at all.
    pub(crate) fn has_table(self) -> bool {
        self.boot != 0 && self.namespace != 0
    }

    pub(crate) fn distance(self, here: Self) -> Distance {
        let known = self.has_table() && here.has_table();
        if known && self.boot == here.boot && self.namespace == here.namespace {
            Distance::Here
        } else if known && self.boot != here.boot && self.host == here.host && self.host != 0 {
            Distance::EarlierBoot
        } else {
            Distance::Elsewhere
        }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '-').map(|part| u64::from_str_radix(part, 16).ok());
        Some(Self { host: parts.next()??, boot: parts.next()??, namespace: parts.next()?? })
    }
}

impl fmt::Display for Realm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{:x}-{:x}", self.host, self.boot, self.namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::{Distance::*, *};

    #[test]
    fn only_another_boot_of_this_host_is_known_to_be_over() {
        let realm = |host, boot, namespace| Realm { host, boot, namespace };
        for (stored, here, expected) in [
            (realm(1, 2, 3), realm(1, 2, 3), Here),
            (realm(9, 2, 3), realm(1, 2, 3), Here),
            (realm(1, 9, 3), realm(1, 2, 3), EarlierBoot),
            (realm(1, 9, 9), realm(1, 2, 3), EarlierBoot),
            (realm(9, 9, 3), realm(1, 2, 3), Elsewhere),
            (realm(1, 2, 9), realm(1, 2, 3), Elsewhere),
            (realm(0, 9, 3), realm(0, 2, 3), Elsewhere),
            (realm(1, 2, 3), realm(1, 0, 3), Elsewhere),
            (realm(1, 2, 0), realm(1, 2, 0), Elsewhere),
        ] {
            assert_eq!(stored.distance(here), expected, "{stored} from {here}");
        }
    }
}
