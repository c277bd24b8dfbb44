//! Seeded property tests of everything that reads bytes from outside.

mod invariants;

use invariants::NONCE;
use paneproof_core::identity::Pin;
use paneproof_core::os::Exit;
use paneproof_core::tmux::rows::{Query, Row, Scope, State};
use paneproof_core::tmux::wire::{self, Conversation};
use paneproof_core::tmux::{Nonce, PaneId, Reply, quote};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![any::<u8>(), prop::sample::select(b"\\ \n<|>()#:%".to_vec())], 0..60)
}

fn message(kind: u32, stream: u32, data: &[u8]) -> Vec<u8> {
    let numbers = [kind, 20 + data.len() as u32, 8, u32::MAX, stream];
    [numbers.map(u32::to_ne_bytes).as_flattened(), data].concat()
}

fn row() -> impl Strategy<Value = (Row, Vec<u8>)> {
    let states = vec![
        (State::Open, "open"),
        (State::Closed, "/"),
        (State::Ended(Exit::Signal(1)), "/hup"),
        (State::Ended(Exit::Signal(9)), "/9"),
        (State::Ended(Exit::Status(7)), "7/"),
    ];
    let parts = (
        any::<[u32; 3]>(),
        1u32..,
        prop::sample::select(states),
        prop::option::of(".{1,9}"),
        bytes(),
    );
    parts
        .prop_filter("no nonce", |parts| {
            !parts.4.contains(&b'N') && !format!("{:?}", parts.3).contains("NN")
        })
        .prop_map(|([id, session, window], pid, (state, word), owner, field)| {
            let tag =
                owner.iter().map(|it| format!("1:%{id}:{pid}:{}", quote::token(it.as_bytes())));
            let facts =
                format!("%{id} {pid} ${session} @{window} {} {word}", tag.collect::<String>());
            let doubled = field.split(|&byte| byte == b'\\').collect::<Vec<_>>().join(&b"\\\\"[..]);
            let text = [b"NN<", &doubled[..], b"NN|", facts.as_bytes(), b"NN>\n"].concat();
            (
                Row {
                    id: PaneId(id),
                    pid,
                    forgot_pid: false,
                    state,
                    session,
                    window,
                    owner,
                    key: None,
                    fields: vec![field],
                },
                text,
            )
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_bytes_break_a_parser(bytes in bytes()) {
        invariants::wire(&bytes);
        invariants::rows(&bytes);
        invariants::stat(&bytes);
        invariants::pin(&bytes);
    }

    #[test]
    fn the_wire_delivers_what_was_written(writes in vec((1u32..3, bytes()), 0..9), flip: (usize, u8)) {
        let mut stream: Vec<u8> = writes.iter().flat_map(|(to, data)| message(304, *to, data)).collect();
        stream.extend(message(203, 0, b""));
        let mut talk = Conversation::new(&[], b"", 1);
        talk.receive(&stream).unwrap();
        let written = |stream| writes.iter().filter(|it| it.0 == stream).flat_map(|it| it.1.clone()).collect();
        prop_assert_eq!(talk.state, wire::Stage::Finished);
        prop_assert_eq!(talk.reply, Reply { output: written(1), errors: written(2) });

        let at = flip.0 % stream.len();
        stream[at] ^= flip.1;
        invariants::wire(&stream);
    }

    #[test]
    fn rows_are_read_exactly_whatever_hooks_print(rows in vec(row(), 1..4), noise in "[^N]*") {
        let (rows, texts): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let output = [&texts.concat()[..], noise.as_bytes(), b"NN<tmux 3.4 1 2 doneNN>\n"].concat();
        invariants::rows(&output);
        let query = Query { nonce: Nonce(NONCE.into()), scope: Scope::All, fields: &[String::new()] };
        prop_assert_eq!(query.parse(&Reply { output, errors: vec![] }).unwrap().rows, rows);
    }

    #[test]
    fn a_full_pin_round_trips(
        body in "%[0-9]{1,3}:[1-9]{1,5}:[a-z+]{0,9}:/[a-z]{1,9}:([1-9a-f]{1,16}-){2}[1-9a-f]{1,16}(\\.[1-9]{1,9}){3}(\\.([1-9]{1,9}-[0-9]{1,9})?){2}"
    ) {
        invariants::pin(body.as_bytes());
        let seal = paneproof_core::identity::Seal::parse(body.rsplit(':').next().unwrap());
        let pin = Pin { pane_id: body, pid: Some(1), seal, ..Pin::default() };
        prop_assert!(seal.is_some());
        prop_assert_eq!(pin.to_string().parse::<Pin>().unwrap(), pin);
    }

    #[test]
    fn tokens_round_trip(bytes in bytes()) {
        prop_assert_eq!(quote::untoken(quote::token(&bytes).as_bytes()), bytes);
    }
}
