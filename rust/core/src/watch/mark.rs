//! A place in one occupant's output, and its text. `docs/formats.md` has the details.
//!
//! tmux counts no lines: once the history is full it drops the oldest, and every number shifts. So
//! a mark holds digests of the rows around it, by which [`super::matching`] finds it again.

use std::fmt;
use std::str::FromStr;

use super::echo::Echo;
use crate::fault::Fault;
use crate::limits;
use crate::text::{checked, unchecked, unwrapped};

/// A place in one occupant's output.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub(super) occupant: u64,
    pub(super) width: u32,
    pub(super) is_alternate: bool,
    /// The history's length and limit at the time.
    pub(super) history: u32,
    pub(super) limit: u32,
    /// The place itself if it is in the history, and otherwise the top of the screen. Only rows
    /// from here on can be redrawn.
    pub(super) base: u32,
    /// A digest of the few rows before the base.
    pub(super) anchor: u64,
    /// The rows from the base to the place, and a digest of the anchor's rows and these.
    pub(super) span: u32,
    pub(super) signature: u64,
    /// A digest of the oldest row that tmux held, or 0 if that was not seen.
    pub(super) oldest: u32,
    /// The length and digest of the part of the unfinished line that comes before the place.
    pub(super) begun: (u32, u32),
    /// A digest of each line from the base to the place.
    pub(super) finished: Vec<u32>,
    /// The same for the lines that were on the screen below it.
    pub(super) below: Vec<u32>,
    /// A wait searches only behind this.
    pub(super) echo: Echo,
}

impl Mark {
    /// This place, or the end of `prompt` once that has been drawn after it.
    pub(crate) fn behind(self, prompt: &str) -> Self {
        Self { echo: Echo::of(prompt), ..self }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { occupant, width, history, limit, base, anchor, span, signature, .. } = self;
        let Self { is_alternate, oldest, begun: (length, begun), .. } = self;
        let [finished, below] = [&self.finished, &self.below]
            .map(|lines| lines.iter().map(|line| format!("{line:08x}")).collect::<String>());
        let alternate = u8::from(*is_alternate);
        let (version, echo) = match self.echo {
            Echo { length: 0, .. } => (1, String::new()),
            Echo { length, digest } => (2, format!(":{length:x}.{digest:x}")),
        };
        f.write_str(&checked(&format!(
            "ppm{version}:{occupant:x}.{width:x}.{alternate}.{history:x}.{limit:x}.{base:x}.{anchor:x}.\
             {span:x}.{signature:x}.{oldest:x}.{length:x}.{begun:x}:{finished}:{below}{echo}"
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
    let (numbers, finished, below, echo) = match *body.split(':').collect::<Vec<_>>() {
        ["ppm1", numbers, finished, below] => (numbers, finished, below, ("0", "0")),
        ["ppm2", numbers, finished, below, echo] => {
            (numbers, finished, below, echo.split_once('.')?)
        }
        _ => return None,
    };
    let numbers = numbers.split('.').map(|number| u64::from_str_radix(number, 16).ok());
    let [
        occupant,
        width,
        alternate,
        history,
        limit,
        base,
        anchor,
        span,
        signature,
        oldest,
        length,
        begun,
    ] = *numbers.collect::<Option<Vec<_>>>()?
    else {
        return None;
    };
    // No grid has 2^31 rows, so sums of these cannot overflow.
    let small = |number| i32::try_from(number).ok().map(i32::unsigned_abs);
    let lines = |text: &str| {
        let digest = |hex| u32::from_str_radix(str::from_utf8(hex).ok()?, 16).ok();
        text.as_bytes().chunks(8).map(digest).collect::<Option<Vec<_>>>()
    };
    Some(Mark {
        occupant,
        width: small(width)?,
        is_alternate: alternate != 0,
        history: small(history)?,
        limit: small(limit)?,
        base: small(base)?,
        anchor,
        span: small(span)?,
        signature,
        oldest: oldest.try_into().ok()?,
        begun: (small(length)?, begun.try_into().ok()?),
        finished: lines(finished)?,
        below: lines(below)?,
        echo: Echo {
            length: u32::from_str_radix(echo.0, 16).ok()?,
            digest: u64::from_str_radix(echo.1, 16).ok()?,
        },
    })
}
