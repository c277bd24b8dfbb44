//! Digests of all the lines before a mark. Their size grows with the logarithm of the number of
//! lines. Pure.
//!
//! The lines are cut into stretches, each at most a quarter as long as all the later ones together.
//! So when tmux has dropped the oldest lines, four fifths of those that are left can still be
//! checked in full.

use super::screen::short_digest;

const PRIME: u64 = (1 << 32) - 5;
const RADIX: u64 = 0x9e37_79b1;

/// A digest of some consecutive lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    pub lines: u32,
    /// A polynomial hash of the lines' digests, so that two stretches can be joined without having
    /// their lines.
    pub digest: u32,
    /// A Bloom filter with two bits for each line. A line with a bit outside it is not in the
    /// stretch.
    pub mask: u32,
    /// The radix to the power of `lines`.
    scale: u64,
}

pub(crate) fn mask_of(line: u32) -> u32 {
    1 << (line & 31) | 1 << (line >> 5 & 31)
}

impl Stretch {
    pub fn new(lines: u32, digest: u32, mask: u32) -> Self {
        let square =
            |scale: u64, bit| scale * scale % PRIME * [1, RADIX][lines as usize >> bit & 1] % PRIME;
        Self { lines, digest, mask, scale: (0..u32::BITS).rev().fold(1, square) }
    }

    pub fn of(line: u32) -> Self {
        let digest = (u64::from(line) % PRIME) as u32;
        Self { lines: 1, digest, mask: mask_of(line), scale: RADIX }
    }

    fn then(self, later: Self) -> Self {
        let digest = (u64::from(self.digest) * later.scale + u64::from(later.digest)) % PRIME;
        Self {
            lines: self.lines + later.lines,
            digest: digest as u32,
            mask: self.mask | later.mask,
            scale: self.scale * later.scale % PRIME,
        }
    }
}

/// Appends `lines` to the stretches `past`, and joins short stretches. The oldest comes first.
pub(crate) fn extended(past: &[Stretch], lines: &[u32]) -> Vec<Stretch> {
    let (mut joined, mut later) = (Vec::<Stretch>::new(), 0);
    for older in past.iter().copied().chain(lines.iter().map(|it| Stretch::of(*it))).rev() {
        match joined.last_mut() {
            Some(last) if 4 * (last.lines + older.lines) <= later => *last = older.then(*last),
            last => {
                later += last.map_or(0, |it| it.lines);
                joined.push(older);
            }
        }
    }
    joined.reverse();
    joined
}

/// Running hashes of the lines that tmux holds, so that a stretch can be compared with them at any
/// position in one step.
pub(crate) struct RollingHashes {
    sums: Vec<u64>,
    masks: Vec<u32>,
    oldest: u32,
}

impl RollingHashes {
    pub fn new(lines: &[u32]) -> Self {
        let (mut sums, mut masks) = (vec![0], vec![0]);
        for (index, &line) in lines.iter().enumerate() {
            sums.push((sums[index] * RADIX + u64::from(line)) % PRIME);
            // The oldest may be only the end of a line whose first rows were dropped.
            masks.push(if index == 0 { 0 } else { masks[index] | mask_of(line) });
        }
        Self { sums, masks, oldest: lines.first().map_or(0, |line| mask_of(*line)) }
    }

    /// Whether the lines from `start` on match `stretch`.
    pub fn has(&self, start: usize, stretch: &Stretch) -> bool {
        self.sums.get(start + stretch.lines as usize).is_some_and(|&sum| {
            (self.sums[start] * stretch.scale + u64::from(stretch.digest)) % PRIME == sum
        })
    }

    pub fn may_have_oldest(&self, stretch: &Stretch) -> bool {
        self.oldest & !stretch.mask == 0
    }

    /// Whether the oldest `count` lines may be what is left of `stretch`. The oldest line may be a
    /// fragment and so is not compared, unless the stretch is blank and can have left no fragment.
    pub fn may_begin_in(&self, count: usize, stretch: &Stretch) -> bool {
        let is_blank = stretch.mask == mask_of(short_digest(b""));
        self.masks.get(count).is_some_and(|mask| mask & !stretch.mask == 0)
            && (!is_blank || self.may_have_oldest(stretch))
    }
}
