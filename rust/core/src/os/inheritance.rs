//! Controlling what a child inherits from this process.
#![allow(unsafe_code, reason = "these calls come between fork and exec, or have no safe form")]

use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Once;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

/// Makes `command` start in the root directory, with no descriptor of ours and no signal blocked.
pub(crate) fn inherit_nothing(command: &mut Command) {
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = listed.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    let reset = move || {
        // SAFETY: each of these calls is safe in a signal handler, and so after a fork.
        unsafe {
            for &descriptor in open.iter().filter(|descriptor| **descriptor > 2) {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            for signal in 1..=64 {
                libc::signal(signal, libc::SIG_DFL);
            }
            let mut none = std::mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
        }
        Ok(())
    };
    // SAFETY: `reset` neither allocates nor locks.
    unsafe { command.current_dir("/").pre_exec(reset) };
}

/// Returns the limit of `execve` on the bytes of arguments and environment variables together.
pub(crate) fn exec_limit() -> usize {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_ARG_MAX) }.unsigned_abs() as usize
}

static CLOSED_ON_FORK: [AtomicI32; 256] = [const { AtomicI32::new(-1) }; 256];

/// While this lives, a descriptor is closed in each forked child. The descriptor must outlive it.
pub(crate) struct ClosedOnFork(Option<&'static AtomicI32>);

impl ClosedOnFork {
    pub fn new(descriptor: RawFd) -> Self {
        extern "C" fn close_all() {
            for descriptor in CLOSED_ON_FORK.iter().map(|slot| slot.swap(-1, SeqCst)) {
                // SAFETY: the descriptor's owner is a thread that the child does not have.
                _ = descriptor >= 0 && unsafe { libc::close(descriptor) } == 0;
            }
        }
        static HANDLER: Once = Once::new();
        // SAFETY: the handler only closes descriptors.
        HANDLER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(close_all)) });
        let is_taken =
            |slot: &&AtomicI32| slot.compare_exchange(-1, descriptor, SeqCst, SeqCst).is_ok();
        Self(CLOSED_ON_FORK.iter().find(is_taken))
    }
}

impl Drop for ClosedOnFork {
    fn drop(&mut self) {
        self.0.iter().for_each(|slot| slot.store(-1, SeqCst));
    }
}
