//! Checking the structures and constants that are declared here against Apple's headers.
//!
//! With the feature `apple-headers`, each check becomes a line of C in the assembly, which holds
//! the value that Rust has. `.ci/macos` compiles those lines with the headers.

/// Takes pairs of a C expression and the Rust constant that must equal it.
macro_rules! in_headers {
    ($($theirs:literal => $ours:expr,)*) => {$(
        #[cfg(feature = "apple-headers")]
        std::arch::global_asm!(
            concat!(".ascii \"_Static_assert(", $theirs, " == {});\""),
            const $ours as usize,
        );
    )*};
}
