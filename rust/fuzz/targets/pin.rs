#![no_main]

#[allow(dead_code, reason = "each target uses one")]
#[path = "../../core/tests/parsers/invariants.rs"]
mod invariants;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| invariants::pin(bytes));
