//! Recognises the echo of a prompt that an agent has yet to draw, by a digest of its end. Pure.
//!
//! An agent wraps and decorates a prompt in its own way, so only letters and digits count.

use crate::text::digest;

/// How many bytes at the end of a prompt are compared.
const TAIL: usize = 48;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Echo {
    /// The number of bytes that were digested, or 0 if no echo is expected.
    pub length: u32,
    pub digest: u64,
}

fn letters(text: &[u8]) -> Vec<u8> {
    String::from_utf8_lossy(text).replace(|it: char| !it.is_alphanumeric(), "").into_bytes()
}

impl Echo {
    pub fn of(prompt: &str) -> Self {
        let letters = letters(prompt.as_bytes());
        let tail = &letters[letters.len().saturating_sub(TAIL)..];
        Self { length: tail.len() as u32, digest: digest(&[tail]) }
    }

    /// Counts the `lines` up to and including the one in which the echo ends. Returns 0 if the echo
    /// is not among them.
    pub fn lines_in<'a>(self, lines: impl Iterator<Item = &'a [u8]>) -> usize {
        let (length, mut seen, mut starts) = (self.length as usize, Vec::new(), Vec::new());
        let mut lines = lines.take_while(|_| length > 0);
        let last = lines.position(|line| {
            starts.push(seen.len());
            seen.extend(letters(line));
            // A short prompt could be the end of any word, so it must start a line too.
            seen.len().checked_sub(length).is_some_and(|start| {
                digest(&[&seen[start..]]) == self.digest
                    && (length == TAIL || starts.binary_search(&start).is_ok())
            })
        });
        last.map_or(0, |last| last + 1)
    }
}
