//! One look for all the waits on a pane that were woken together.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::waiter::lock;
use crate::identity::Pin;
use crate::output::capture::Capture;
use crate::proof::Result;

/// How long a wait lets another's look take, before it takes one within its own deadline.
const PATIENCE: Duration = Duration::from_millis(200);

/// A look, and its times.
#[derive(Clone)]
pub(super) struct Taken {
    pub look: Arc<Capture>,
    pub started: Instant,
    pub ended: Instant,
}

/// The latest look at one pane.
#[derive(Default)]
pub(super) struct Latest {
    state: Mutex<Slot>,
    is_over: Condvar,
}

#[derive(Default)]
struct Slot {
    is_looking: bool,
    /// With the pin that it proved.
    taken: Option<(Pin, Taken)>,
}

impl Latest {
    /// A look at `pin` that started at `since` or later, or else the one that `take` takes.
    pub fn since(
        &self,
        since: Instant,
        pin: &Pin,
        take: impl FnOnce() -> Result<Taken>,
    ) -> Result<Taken> {
        let serving = |state: &Slot| {
            let taken = state.taken.as_ref().filter(|it| it.0 == *pin && it.1.started >= since);
            taken.map(|it| it.1.clone())
        };
        let must_wait = |state: &mut Slot| state.is_looking && serving(state).is_none();
        let woken = self.is_over.wait_timeout_while(lock(&self.state), PATIENCE, must_wait);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
        if let Some(taken) = serving(&state) {
            return Ok(taken);
        }
        state.is_looking = true;
        drop(state);
        let taken = take();
        let kept = taken.as_ref().ok().map(|it| (pin.clone(), it.clone()));
        *lock(&self.state) = Slot { is_looking: false, taken: kept };
        self.is_over.notify_all();
        taken
    }
}
