//! What must hold of each parser for any bytes. The property tests and the fuzzers share these.

use paneproof_core::identity::Pin;
use paneproof_core::os::{Exit, stat};
use paneproof_core::tmux::rows::{Query, Scope};
use paneproof_core::tmux::wire::Conversation;
use paneproof_core::tmux::{Nonce, PaneId, Reply};

pub const NONCE: &str = "NN";

/// Checks that the result does not depend on how the bytes were split, and holds no more than they
/// did.
pub fn wire(bytes: &[u8]) {
    let hear = |size: usize| {
        let mut talk = Conversation::new(&[b"x".to_vec()], b"input", 1);
        let heard = bytes.chunks(size).try_for_each(|chunk| talk.receive(chunk));
        assert!(talk.reply.output.len() + talk.reply.errors.len() <= bytes.len());
        assert!(talk.outgoing.len() <= 256 + 2 * bytes.len());
        (heard, talk.state, talk.reply)
    };
    assert_eq!(hear(bytes.len().max(1)), hear(1 + bytes.len() % 23));
}

/// Checks that a truncated reply gives an error or the whole answer, and never a shorter list.
pub fn rows(bytes: &[u8]) {
    for (scope, fields) in [(Scope::All, 0), (Scope::All, 1), (Scope::One(PaneId(1)), 0)] {
        let query =
            Query { nonce: Nonce(NONCE.into()), scope, fields: &vec![String::new(); fields] };
        let parse =
            |output: &[u8]| query.parse(&Reply { output: output.into(), errors: vec![] }).ok();
        let Some(whole) = parse(bytes) else { continue };
        assert!(whole.rows.iter().all(|row| row.fields.len() == fields));
        for length in 0..bytes.len() {
            assert!(parse(&bytes[..length]).is_none_or(|part| part == whole));
        }
    }
}

/// Checks that a process's name cannot change how the rest of its line is parsed.
pub fn stat(bytes: &[u8]) {
    let line = |name: &[u8]| {
        let numbers: Vec<_> = (4..=52).map(|field: u32| field.to_string()).collect();
        [b"1 (", name, b") S ", numbers.join(" ").as_bytes(), b"\n"].concat()
    };
    let entry = stat::parse(&line(bytes)).unwrap();
    assert_eq!((entry.pid, entry.parent, entry.session, entry.ticks), (1, 4, 6, 22));
    assert!(!stat::has_no_variables(&line(bytes)));
    assert!(stat::parse(bytes).is_none_or(|entry| entry.ended || entry.exit == Exit::Unknown));
}

/// Checks that any text which parses as a pin survives being written and parsed again.
pub fn pin(bytes: &[u8]) {
    // With the right checksum appended, the parser behind the checksum is reached too.
    let body = format!("pp1:{}", String::from_utf8_lossy(bytes));
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let checked = format!("{body}:{:08x}", body.bytes().fold(0xcbf2_9ce4_8422_2325, step) >> 32);
    for text in [&body[4..], &checked] {
        if let Ok(pin) = text.parse::<Pin>() {
            assert_eq!(pin.to_string().parse::<Pin>().unwrap(), pin);
        }
    }
}
