//! Functions that the stored formats and the parsers share: decimals, a digest and a checksum.

/// Parses a decimal number strictly, with no sign, space or leading zero.
pub(crate) fn number<T: TryFrom<u64>>(digits: &[u8]) -> Option<T> {
    let (b"0" | [b'1'..=b'9', ..]) = digits else { return None };
    let step = |sum: u64, digit: &u8| {
        sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
    };
    digits.iter().try_fold(0, step)?.try_into().ok()
}

/// Returns the 64-bit FNV-1a hash of `parts`. Stored formats hold its results, so it can never
/// change.
pub(crate) fn digest(parts: &[&[u8]]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    parts.iter().copied().flatten().fold(0xcbf2_9ce4_8422_2325, step)
}

/// Returns `body`, followed by a colon and its checksum.
pub(crate) fn checked(body: &str) -> String {
    format!("{body}:{:08x}", digest(&[body.as_bytes()]) >> 32)
}

/// Returns the body of a text that [`checked`] made, or `None` if the checksum does not match.
pub(crate) fn unchecked(text: &str) -> Option<&str> {
    text.rsplit_once(':').map(|(body, _)| body).filter(|body| checked(body) == text)
}

/// Strips the byte order mark and the white space that a text may gain when it is kept in a file.
pub(crate) fn unwrapped(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_digest_is_fnv_1a() {
        assert_eq!(super::digest(&[b"foo", b"bar"]), 0x8594_4171_f739_67e8);
    }
}
