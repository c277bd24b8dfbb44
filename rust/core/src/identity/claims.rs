//! The record of an occupant's claims, which says who owns it even after its pane or its server has
//! gone.
//!
//! The record is a file beside the socket. Each claim appends `1 NONCE FROM TO` before it asks
//! tmux, and then `1 NONCE done` or `1 NONCE refused`. A claim whose caller crashed in between
//! counts as done.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::pin::Pin;
use super::side_file::{SideFile, Use};
use crate::text::digest;
use crate::tmux::Address;

/// How long a claim that has asked tmux may take to write down the answer.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct ClaimRecord(SideFile);

fn name_of(owner: Option<&str>) -> String {
    owner.map_or("nobody".into(), |owner| format!("{:x}", digest(&[owner.as_bytes()])))
}

impl ClaimRecord {
    /// Returns the record for a full pin. `directory` is the directory of its server's socket.
    pub fn of(pin: &Pin, directory: &Path) -> Option<Self> {
        SideFile::of(pin, directory, Use::Claims).map(Self)
    }

    /// Records a claim that is about to be sent to the socket at `address`.
    pub fn begin(
        &self,
        nonce: &str,
        from: Option<&str>,
        to: Option<&str>,
        address: &Address,
    ) -> io::Result<()> {
        let is_new = !self.may_exist();
        self.0.append(&format!("1 {nonce} {} {}\n", name_of(from), name_of(to)))?;
        if is_new {
            // If this fails, another user cannot read the record and assumes that the occupant was
            // claimed away, which is safe.
            _ = self.0.share_like(address.path());
        }
        Ok(())
    }

    pub fn finish(&self, nonce: &str, is_done: bool) -> io::Result<()> {
        self.0.append(&format!("1 {nonce} {}\n", if is_done { "done" } else { "refused" }))
    }

    /// Whether the occupant of `pin` was taken from its owner, or that cannot be ruled out.
    ///
    /// The record in the first of `directories` that has one decides.
    pub fn shows_loss_of(pin: &Pin, directories: &[PathBuf]) -> bool {
        let record = directories.iter().filter_map(|it| Self::of(pin, it)).find(Self::may_exist);
        record.is_some_and(|record| record.has_replaced(pin.owner.as_deref()))
    }

    fn may_exist(&self) -> bool {
        !matches!(self.0.path().try_exists(), Ok(false))
    }

    /// Whether the occupant was taken from `owner`, or that cannot be ruled out.
    fn has_replaced(&self, owner: Option<&str>) -> bool {
        let start = Instant::now();
        loop {
            let text = match self.0.read() {
                Ok(text) => text,
                Err(error) => return error.kind() != io::ErrorKind::NotFound,
            };
            match was_taken_from(&text, &name_of(owner), start.elapsed() > PATIENCE) {
                Some(answer) => return answer,
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }
}

/// Whether the record `text` shows that the occupant was taken from `owner`. The last claim that
/// names `owner` and was not refused decides.
///
/// Returns `None` while that claim has no answer. If the answer `is_overdue`, it counts as done.
fn was_taken_from(text: &str, owner: &str, is_overdue: bool) -> Option<bool> {
    let mut answers = Vec::new();
    for line in text.lines().rev() {
        match *line.split(' ').collect::<Vec<_>>() {
            ["1", nonce, answer] => answers.push((nonce, answer)),
            ["1", nonce, from, to] if from == owner || to == owner => {
                match answers.iter().find(|(of, _)| *of == nonce) {
                    Some((_, "refused")) => {}
                    None if !is_overdue => return None,
                    _ => return Some(from == owner),
                }
            }
            ["1", _, _, _] => {}
            _ => return Some(true),
        }
    }
    Some(false)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_claim_that_was_not_refused_decides() {
        for (text, was_taken) in [
            ("", Some(false)),
            ("1 x a b\n", None),
            ("1 x a b\n1 x done\n", Some(true)),
            ("1 x a b\n1 x refused\n", Some(false)),
            ("1 x a b\n1 y a c\n1 x done\n1 y refused\n", Some(true)),
            ("1 x a b\n1 x done\n1 y b a\n1 y done\n", Some(false)),
            ("1 x b c\n", Some(false)),
            ("2 anything\n", Some(true)),
        ] {
            assert_eq!(super::was_taken_from(text, "a", false), was_taken, "{text}");
        }
    }

    #[test]
    fn a_claim_that_never_got_its_answer_counts_as_done() {
        assert_eq!(super::was_taken_from("1 x a b\n", "a", true), Some(true));
        assert_eq!(super::was_taken_from("1 x a b\n", "b", true), Some(false));
    }
}
