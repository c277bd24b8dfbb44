//! A wait that sleeps until a file is written.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::hub::Hub;
use super::waiter::{Waker, lock};
use super::wakeup_pipe::WakeupPipe;
use crate::proof::Result;

/// The longest sleep when the kernel reports writes. It does not report those of other hosts.
const WITH_NOTICES: Duration = Duration::from_secs(1);
/// The longest sleep when the kernel does not report writes.
const WITHOUT_NOTICES: Duration = Duration::from_millis(20);

/// Tells its caller when to read a set of files again.
///
/// All the file watches of a process share the hub's one descriptor.
pub struct FileWatch {
    hub: Arc<Hub>,
    waker: Arc<Waker>,
    due: Instant,
}

impl FileWatch {
    /// Makes a watch that is due at once. An event loop passes its `wakeup_pipe`.
    pub fn new(hub: &Arc<Hub>, wakeup_pipe: Option<Arc<WakeupPipe>>) -> Self {
        let waker = Arc::new(Waker { id: hub.next_id(), wakeup_pipe, ..Waker::default() });
        Self { hub: hub.clone(), waker, due: Instant::now() }
    }

    /// Listens for the next change to any of `paths`, and for the closing of `terminal`.
    ///
    /// Call this before each reading of the files. For a directory, a change is one to the names in
    /// it. If the kernel cannot watch every path, the watch falls back on polling.
    pub fn arm(&mut self, paths: &[impl AsRef<Path>], terminal: Option<&Path>) -> Result<()> {
        self.waker.take();
        let has_notices = self.hub.watch_files(&self.waker, paths, terminal)?;
        self.due = Instant::now() + if has_notices { WITH_NOTICES } else { WITHOUT_NOTICES };
        Ok(())
    }

    /// Returns the id under which [`WakeupPipe::drain`] reports this wait.
    pub fn id(&self) -> u64 {
        self.waker.id
    }

    /// Returns the time until the files should be read again.
    pub fn due_in(&self) -> Duration {
        self.due_in_if(*lock(&self.waker.is_woken))
    }

    fn due_in_if(&self, is_woken: bool) -> Duration {
        if is_woken { Duration::ZERO } else { self.due.saturating_duration_since(Instant::now()) }
    }

    /// Sleeps until the files should be read again. Returns false if `most` passes first.
    pub fn sleep(&self, most: Duration) -> bool {
        self.waker.sleep(most, |is_woken| Some(self.due_in_if(is_woken)))
    }

    /// Stops listening for changes, as dropping the watch does.
    pub fn unregister(&self) {
        self.hub.unregister(self.waker.id);
    }
}

impl Drop for FileWatch {
    fn drop(&mut self) {
        self.unregister();
    }
}
