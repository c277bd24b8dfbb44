//! Numbers from bytes: strict decimals, and a digest.

/// A decimal number as C prints it: no sign, space or leading zero.
pub(crate) fn number<T: TryFrom<u64>>(digits: &[u8]) -> Option<T> {
    let (b"0" | [b'1'..=b'9', ..]) = digits else { return None };
    let step = |sum: u64, digit: &u8| {
        sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
    };
    digits.iter().try_fold(0, step)?.try_into().ok()
}

/// 64-bit FNV-1a over `parts`. Stored formats hold its results, so it can never change.
pub(crate) fn digest(parts: &[&[u8]]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    parts.iter().copied().flatten().fold(0xcbf2_9ce4_8422_2325, step)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_digest_is_fnv_1a() {
        assert_eq!(super::digest(&[b"foo", b"bar"]), 0x8594_4171_f739_67e8);
    }
}
