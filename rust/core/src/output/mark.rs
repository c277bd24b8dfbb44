//! A place in one occupant's output, and its stored form. `docs/formats.md` has the details.
//!
//! tmux gives lines no lasting numbers: once the history is full it drops the oldest rows, and
//! every number shifts. So a mark holds digests of the lines around it, by which
//! [`super::matching`] finds it again.

use std::fmt;
use std::str::FromStr;

use super::echo::Echo;
use super::past::Stretch;
use crate::fault::Fault;
use crate::limits;
use crate::text::{checked, unchecked, unwrapped};

/// A place in one occupant's output.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub(crate) occupant: u64,
    pub(crate) width: u32,
    pub(crate) is_alternate: bool,
    /// The history's length and limit when the mark was made.
    pub(crate) history: u32,
    pub(crate) limit: u32,
    /// The row where the screen's first line starts, or the mark's own row if that is earlier. A
    /// program cannot redraw the rows before this one.
    pub(crate) base: u32,
    /// A digest of the few rows before the base.
    pub(crate) anchor: u64,
    /// A digest of the history's oldest rows, or 0 if they are unknown or also occur further down.
    pub(crate) top: u64,
    /// Digests of the lines before the base. `is_whole` says whether they are all that tmux held.
    pub(crate) past: Vec<Stretch>,
    pub(crate) is_whole: bool,
    /// A digest of each line from the base to the mark.
    pub(crate) finished: Vec<u32>,
    /// The length and digest of the unfinished line at the mark. `is_behind_begun` says whether the
    /// mark comes after that text.
    pub(crate) begun: (u32, u32),
    pub(crate) is_behind_begun: bool,
    /// A digest of each line that was on the screen below the mark, except blank lines.
    pub(crate) below: Vec<u32>,
    /// The echo of a prompt. A wait searches only the text after it.
    pub(crate) echo: Echo,
}

impl Mark {
    /// Returns a mark that moves to the end of `prompt`, once that has been drawn after this place.
    pub(crate) fn behind(self, prompt: &str) -> Self {
        Self { echo: Echo::of(prompt), ..self }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { occupant, width, history, limit, base, anchor, top, .. } = self;
        let Self { begun: (length, begun), echo: Echo { length: letters, digest }, .. } = self;
        let flags = u8::from(self.is_alternate)
            | u8::from(self.is_whole) << 1
            | u8::from(self.is_behind_begun) << 2;
        let past = self.past.iter().flat_map(|it| [it.lines, it.digest, it.mask]).collect();
        let [finished, below, past] = [&self.finished, &self.below, &past]
            .map(|words| words.iter().map(|word| format!("{word:08x}")).collect::<String>());
        f.write_str(&checked(&format!(
            "ppm2:{occupant:x}.{width:x}.{flags}.{history:x}.{limit:x}.{base:x}.{anchor:x}.\
             {top:x}.{letters:x}.{digest:x}.{length:x}.{begun:x}:{finished}:{below}:{past}"
        )))
    }
}

impl FromStr for Mark {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        limits::within("the size in bytes of the mark", text.len(), limits::MARK_TEXT)?;
        let text = unwrapped(text);
        let version = text.split(':').next().and_then(|it| it.strip_prefix("ppm")?.parse().ok());
        unchecked(text).and_then(parse).ok_or_else(|| {
            let why = match version {
                Some(1u32 | 2) => "it is cut short or altered",
                Some(3..) => "it is in a newer format; upgrade paneproof",
                _ => "a mark starts with ppm1: or ppm2:",
            };
            let start: String = text.chars().take(40).collect();
            Fault::Invalid(format!("cannot read the mark {start:?}: {why}"))
        })
    }
}

fn parse(body: &str) -> Option<Mark> {
    let (numbers, finished, below, past) = match *body.split(':').collect::<Vec<_>>() {
        ["ppm1", numbers, finished, below] => (numbers, finished, below, None),
        ["ppm2", numbers, finished, below, past] => (numbers, finished, below, Some(past)),
        _ => return None,
    };
    let numbers = numbers.split('.').map(|number| u64::from_str_radix(number, 16).ok());
    let mut numbers: [u64; 12] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    if past.is_none() {
        // Version 1 stores no past, and an empty past is whole only if the base is row 0. Three of
        // its numbers are no longer used.
        numbers[2] |= u64::from(numbers[5] == 0) << 1 | 4;
        numbers[7..10].fill(0);
    }
    let [occupant, width, flags, history, limit, base, anchor, top, letters, echo, length, begun] =
        numbers;
    // No grid has 2^31 rows, so sums of these cannot overflow.
    let small = |number| i32::try_from(number).ok().map(i32::unsigned_abs);
    let words = |text: &str| {
        let word = |hex| u32::from_str_radix(str::from_utf8(hex).ok()?, 16).ok();
        text.as_bytes().chunks(8).map(word).collect::<Option<Vec<_>>>()
    };
    let past = words(past.unwrap_or_default())?;
    let (past, []) = past.as_chunks() else { return None };
    small(past.iter().map(|[lines, _, _]| u64::from(*lines)).sum())?;
    Some(Mark {
        occupant,
        width: small(width)?.max(1),
        is_alternate: flags & 1 != 0,
        history: small(history)?,
        limit: small(limit)?,
        base: small(base)?,
        anchor,
        top,
        past: past.iter().map(|&[lines, digest, mask]| Stretch::new(lines, digest, mask)).collect(),
        is_whole: flags & 2 != 0,
        finished: words(finished)?,
        begun: (small(length)?, begun.try_into().ok()?),
        is_behind_begun: flags & 4 != 0,
        below: words(below)?,
        echo: Echo { length: small(letters)?, digest: echo },
    })
}
