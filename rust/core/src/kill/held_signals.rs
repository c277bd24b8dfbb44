//! Keeps the killer alive between its STOP and its KILL, so that no family is left stopped.
//!
//! While any thread is between the two, the signals that ask a process to end are only recorded.
//! They are raised again afterwards, and then have their usual effect. Blocking them would not
//! work, since the kernel would deliver them to another thread. The host program's own handlers are
//! delayed too, because a handler may exit.
#![allow(unsafe_code, reason = "no safe crate can put a signal's default action back")]

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Duration;
use std::{process, ptr};

const HELD: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// The pid of the process in which a thread has the lock, or 0. Unlike a mutex, a forked child can
/// tell that its copy is stale.
static LOCK: AtomicU32 = AtomicU32::new(0);
/// The process that `HOLDERS` and `ARRIVED` are about.
static PROCESS: AtomicU32 = AtomicU32::new(0);
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
/// A bit for each index in `HELD` whose signal has arrived.
static ARRIVED: AtomicU32 = AtomicU32::new(0);
static FORMER: [FormerAction; HELD.len()] =
    [const { FormerAction(UnsafeCell::new(MaybeUninit::zeroed())) }; HELD.len()];

struct FormerAction(UnsafeCell<MaybeUninit<libc::sigaction>>);

// SAFETY: it is written only under `LOCK`, and only while `note` is not that signal's handler.
unsafe impl Sync for FormerAction {}

/// Holds the signals back for as long as any value of this type lives.
pub(super) struct HeldSignals(());

impl HeldSignals {
    /// Starts holding the signals. If one has already arrived, this first waits until it has been
    /// raised, so that overlapping kills cannot delay it for ever.
    pub fn begin() -> Self {
        while !locked(join) {
            std::thread::sleep(Duration::from_millis(1));
        }
        Self(())
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        locked(|| {
            if HOLDERS.fetch_sub(1, SeqCst) == 1 {
                (0..HELD.len()).for_each(restore);
                raise_arrived();
            }
        });
    }
}

fn locked<T>(work: impl FnOnce() -> T) -> T {
    let this = process::id();
    while LOCK.swap(this, SeqCst) == this {
        std::thread::yield_now();
    }
    let result = work();
    LOCK.store(0, SeqCst);
    result
}

/// Counts one more holder. Returns false if a signal is waiting for the present ones to finish.
fn join() -> bool {
    if PROCESS.swap(process::id(), SeqCst) != process::id() {
        HOLDERS.store(0, SeqCst);
        ARRIVED.store(0, SeqCst);
    }
    if HOLDERS.load(SeqCst) > 0 && ARRIVED.load(SeqCst) != 0 {
        return false;
    }
    if HOLDERS.fetch_add(1, SeqCst) == 0 {
        (0..HELD.len()).for_each(intercept);
    }
    true
}

fn our_handler() -> libc::sighandler_t {
    note as extern "C" fn(c_int) as libc::sighandler_t
}

fn action_of(index: usize) -> libc::sigaction {
    let mut action = MaybeUninit::zeroed();
    // SAFETY: the call only fills `action`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(HELD[index], ptr::null(), action.as_mut_ptr());
        action.assume_init()
    }
}

fn intercept(index: usize) {
    let former = action_of(index);
    // A program that is started meanwhile must still inherit an ignored signal.
    if [libc::SIG_IGN, our_handler()].contains(&former.sa_sigaction) {
        return;
    }
    let mut ours = former;
    (ours.sa_sigaction, ours.sa_flags) = (our_handler(), libc::SA_RESTART | libc::SA_ONSTACK);
    // SAFETY: the caller has the lock, and `note` is not yet the handler. It is safe as one.
    unsafe {
        (*FORMER[index].0.get()).write(former);
        libc::sigaction(HELD[index], &ours, ptr::null_mut());
    }
}

/// Puts the former action back, unless the host has set another meanwhile.
fn restore(index: usize) {
    if action_of(index).sa_sigaction == our_handler() {
        // SAFETY: `intercept` stored this action before it installed `note`.
        unsafe { libc::sigaction(HELD[index], FORMER[index].0.get().cast(), ptr::null_mut()) };
    }
}

fn raise_arrived() {
    let arrived = ARRIVED.swap(0, SeqCst);
    (0..HELD.len()).filter(|index| arrived & (1 << index) != 0).for_each(raise);
}

fn raise(index: usize) {
    // SAFETY: the call takes no pointer, and signals only this process.
    unsafe { libc::kill(process::id().cast_signed(), HELD[index]) };
}

/// The signal handler. It uses only atomics and async-signal-safe calls.
extern "C" fn note(signal: c_int) {
    let Some(index) = HELD.iter().position(|it| *it == signal) else { return };
    if PROCESS.load(SeqCst) != process::id() {
        // This is a forked child, in which no kill is under way.
        restore(index);
        return raise(index);
    }
    ARRIVED.fetch_or(1 << index, SeqCst);
    // The last holder may have just finished, and not seen this signal.
    if HOLDERS.load(SeqCst) == 0 {
        restore(index);
        raise_arrived();
    }
}
