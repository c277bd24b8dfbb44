//! Sleeping until a file is written.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bell::Bell;
use super::hub::Hub;
use super::waiter::{Waker, lock};
use crate::proof::Result;

/// The longest sleep with the kernel's notices, which miss other hosts' writes; and without them.
const WITH_NOTICES: Duration = Duration::from_secs(1);
const WITHOUT: Duration = Duration::from_millis(20);

/// Says when some files may have changed. All of a process's share the hub's one descriptor.
pub struct FileWatch {
    hub: Arc<Hub>,
    waker: Arc<Waker>,
    due: Instant,
}

impl FileWatch {
    /// An event loop hears of it through `bell`.
    pub fn new(hub: &Arc<Hub>, bell: Option<Arc<Bell>>) -> Self {
        let waker = Arc::new(Waker { id: hub.next_id(), bell, ..Waker::default() });
        Self { hub: hub.clone(), waker, due: Instant::now() }
    }

    /// Listens for the next change of these files, or of the names in these folders, and for the
    /// closing of `terminal`. Call this before each reading of them. Without the kernel's notices
    /// it merely falls due more often.
    pub fn arm(&mut self, paths: &[impl AsRef<Path>], terminal: Option<&Path>) -> Result<()> {
        self.waker.take();
        let has_notices = self.hub.watch_files(&self.waker, paths, terminal)?;
        self.due = Instant::now() + if has_notices { WITH_NOTICES } else { WITHOUT };
        Ok(())
    }

    /// The number by which `Bell::answer` reports that this wait was woken.
    pub fn id(&self) -> u64 {
        self.waker.id
    }

    /// The time until the files should be read again.
    pub fn due_in(&self) -> Duration {
        self.due_in_if(*lock(&self.waker.is_woken))
    }

    fn due_in_if(&self, is_woken: bool) -> Duration {
        if is_woken { Duration::ZERO } else { self.due.saturating_duration_since(Instant::now()) }
    }

    /// Sleeps until then; false if `most` passes first.
    pub fn sleep(&self, most: Duration) -> bool {
        self.waker.sleep(most, |is_woken| Some(self.due_in_if(is_woken)))
    }

    /// Stops listening. Dropping it does the same.
    pub fn leave(&self) {
        self.hub.leave(self.waker.id);
    }
}

impl Drop for FileWatch {
    fn drop(&mut self) {
        self.leave();
    }
}
