//! Sharing one capture among the waits on a pane that were woken together.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::waiter::lock;
use crate::identity::Pin;
use crate::output::capture::Capture;
use crate::proof::Result;

/// How long a wait will wait for another's capture, before it makes one under its own deadline.
const PATIENCE: Duration = Duration::from_millis(200);

/// A capture, with the times at which its request started and ended.
#[derive(Clone)]
pub(super) struct TimedCapture {
    pub capture: Arc<Capture>,
    pub started: Instant,
    pub ended: Instant,
}

/// The most recent capture of one pane, which all the waits on that pane can use.
#[derive(Default)]
pub(super) struct SharedCapture {
    state: Mutex<Slot>,
    capture_ended: Condvar,
}

#[derive(Default)]
struct Slot {
    is_capturing: bool,
    /// The last capture, with the pin that it proved. `None` if that capture failed.
    taken: Option<(Pin, TimedCapture)>,
}

impl SharedCapture {
    /// Returns a capture of `pin` that started at `since` or later.
    ///
    /// If another wait has made such a capture, or finishes one soon, that capture is reused.
    /// Otherwise `take` is called to make one.
    pub fn since(
        &self,
        since: Instant,
        pin: &Pin,
        take: impl FnOnce() -> Result<TimedCapture>,
    ) -> Result<TimedCapture> {
        let reusable = |state: &Slot| {
            let taken = state.taken.as_ref().filter(|it| it.0 == *pin && it.1.started >= since);
            taken.map(|it| it.1.clone())
        };
        let must_wait = |state: &mut Slot| state.is_capturing && reusable(state).is_none();
        let woken = self.capture_ended.wait_timeout_while(lock(&self.state), PATIENCE, must_wait);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
        if let Some(taken) = reusable(&state) {
            return Ok(taken);
        }
        state.is_capturing = true;
        drop(state);
        let taken = take();
        let kept = taken.as_ref().ok().map(|it| (pin.clone(), it.clone()));
        *lock(&self.state) = Slot { is_capturing: false, taken: kept };
        self.capture_ended.notify_all();
        taken
    }
}
