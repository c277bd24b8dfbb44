//! Knowing, without waking it, that a server has changed nothing since it was last listed.
//!
//! A process that has not run has changed nothing, and the kernel counts each time that one stops
//! running. A listing makes the server run too, so the count is taken once it sleeps again. Others
//! who follow the same server would take that for news and list it in turn, for ever. So each leaves
//! in a file the span of counts in which there were only listings.

use std::time::{Duration, Instant};

use super::client::Client;
use crate::identity::Server;
use crate::identity::side_file::SideFile;
use crate::os;

/// A change that falls between a listing and the server's next sleep is taken for a part of that
/// listing. That needs a client to come and go in that instant, and nothing at all to follow. It
/// is found after this long.
const LONGEST: Duration = Duration::from_secs(60);
/// How long a server may take to tidy up after a listing.
const TIDYING: Duration = Duration::from_millis(30);

/// The count before a listing.
#[derive(Clone, Copy)]
pub(crate) struct Before(Option<u64>);

#[derive(Default)]
pub(crate) struct Rest {
    server: Option<Server>,
    /// The count after the last listing if that found no change, and its time.
    since: Option<(u64, Instant)>,
}

impl Rest {
    /// Whether a listing would find just what the last one did.
    pub fn holds(&self, client: &Client) -> bool {
        let Some((server, (then, at))) = self.server.zip(self.since) else { return false };
        let were_only_listings = |now| {
            span_in(&file_of(client, &server)).is_some_and(|(from, to)| from <= then && to == now)
        };
        at.elapsed() < LONGEST
            && self.count().is_some_and(|it| it == then || were_only_listings(it))
    }

    /// Call this just before each listing. It ends the rest.
    pub fn interrupt(&mut self) -> Before {
        self.since = None;
        Before(self.count())
    }

    /// Call this just after a listing of `server` that found no change.
    pub fn resume(&mut self, client: &Client, server: Server, Before(before): Before) {
        if self.server.replace(server) != Some(server) {
            return;
        }
        let Some(before) = before else { return };
        let mut after = None;
        _ = os::Deadline::after(TIDYING, || Ok(())).until(|| {
            after = self.count();
            after.is_some()
        });
        // Some sandboxes give the same count for ever.
        let Some(after) = after.filter(|after| *after > before) else { return };
        self.since = Some((after, Instant::now()));
        let file = file_of(client, &server);
        let from = span_in(&file).filter(|(_, to)| *to == before).map_or(before, |(from, _)| from);
        _ = file.overwrite(&format!("1 {from:020} {after:020}\n"));
    }

    fn count(&self) -> Option<u64> {
        let own = self.server?.visible()?.own;
        os::sleeps_after(own.pid).filter(|_| own.surely_runs())
    }
}

fn file_of(client: &Client, server: &Server) -> SideFile {
    SideFile::of_rest(server, client.settings.address.folder())
}

fn span_in(file: &SideFile) -> Option<(u64, u64)> {
    let text = file.read().ok()?;
    let (from, to) = text.lines().nth(1)?.strip_prefix("1 ")?.split_once(' ')?;
    from.parse().ok().zip(to.parse().ok())
}
